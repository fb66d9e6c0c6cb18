"""Random Chrome traces for the tests of the reader and of repair."""

import json
from decimal import Decimal

from support import ROOT

FAULTY = ROOT / "tests/trace/faulty_traces"
KINDS = {
    "python_function": "frame",
    "cpu_op": "operator",
    "Operator": "operator",
    "cuda_runtime": "call",
    "cuda_driver": "call",
    "Runtime": "call",
    "kernel": "kernel",
    "Kernel": "kernel",
    "gpu_memcpy": "memcpy",
    "Memcpy": "memcpy",
    "gpu_memset": "memset",
    "Memset": "memset",
    "user_annotation": "range",
    "gpu_user_annotation": "other",
    "cuda_sync": "other",
}
WORDS = ["a.py(3): f", "aten::mm", "x" * 40, *'"\\/{}[],: \n\t\0\x7fé\u2028😀', '", "pid": 1}']


def random_text(rng):
    return "".join(rng.choices(WORDS, k=rng.randrange(6)))


def random_value(rng, depth=0):
    kind = rng.randrange(5 if depth < 4 else 3)
    if kind == 0:
        return random_text(rng)
    if kind == 1:
        return rng.choice([None, True, False, 0, -1, 1.5e-30, 2.5e30, 10**25])
    if kind == 2:
        return rng.randrange(10**6)
    items = [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    if kind == 3:
        return items
    return {rng.choice(["ph", "name", "traceEvents", random_text(rng)]): item for item in items}


def random_time(rng):
    """Microseconds, with more digits than a double holds."""
    digits = rng.randrange(10 ** rng.randrange(1, 16) * 2)
    return Decimal(f"{digits}.{rng.randrange(10**5):05}") / rng.choice([1, 10**9])


def random_event(rng):
    arguments = {
        "correlation": rng.randrange(10**18),
        "kernel": random_text(rng),
        "more": random_value(rng),
    }
    event = {
        "ph": "X",
        "cat": rng.choice(list(KINDS)),
        "name": random_text(rng),
        "pid": rng.randrange(10**7),
        "tid": rng.randrange(-5, 10**15),
        "ts": random_time(rng),
        "dur": rng.choice([random_time(rng), rng.randrange(1000), str(random_time(rng))]),
        "args": dict(rng.sample(list(arguments.items()), rng.randrange(4))),
        "other": random_value(rng),
    }
    return dict(rng.sample(list(event.items()), len(event)))


def spell(rng, value):
    """Valid JSON for the value, with random space and escapes."""

    def space():
        return rng.choice(["", "", " ", "\n" + " " * rng.randrange(40), "\r\n\t"])

    if isinstance(value, dict):
        items = [f"{spell(rng, key)}:{spell(rng, item)}" for key, item in value.items()]
        text = "{" + ",".join(items) + space() + "}"
    elif isinstance(value, list):
        text = "[" + ",".join(spell(rng, item) for item in value) + space() + "]"
    elif isinstance(value, Decimal):
        text = format(value, rng.choice("ffeE"))
    else:
        text = json.dumps(value, ensure_ascii=rng.random() < 0.5)
        if isinstance(value, str) and value.isalpha() and rng.random() < 0.1:
            text = f'"\\u{ord(value[0]):04X}{json.dumps(value[1:])[1:]}'
    return space() + text + space()


def kineto_events(rng, count=40):
    return [
        {
            "ph": "X",
            "cat": rng.choice(["python_function", "cpu_op", "kernel"]),
            "name": f"srv/loop.py({number}): tick",
            "pid": 5,
            "tid": 5,
            "ts": 1700000000000000 + number,
            "dur": rng.randrange(100),
            "args": {"Ev Idx": number, "Input Dims": [[2, 3], []], "note": "n", "last": 1},
        }
        for number in range(count)
    ]


def kineto_text(rng, events):
    """The trace, and where each event starts and ends in it."""
    indent = rng.choice([None, 2])
    text = '{\n"schemaVersion": 1, "deviceProperties": [{"id": 0}],\n"traceEvents": ['
    spans = []
    for event in events:
        text += rng.choice([",\n  ", ","]) if spans else "\n  "
        start = len(text)
        text += json.dumps(event, indent=indent)
        spans.append((start, len(text)))
    return text + '\n],\n"traceName": "t.json"\n}', spans


def strict_json(content):
    def refuse(word):
        raise ValueError(word)

    return json.loads(content.decode(), parse_constant=refuse)
