"""The events that the reader of Chrome traces gives, through tools/print_events.c."""

import json
import os
import random
from decimal import ROUND_HALF_UP, Decimal

import pytest
from chrome_traces import (
    FAULTY,
    KINDS,
    kineto_events,
    kineto_text,
    random_event,
    random_value,
    spell,
)
from support import ROOT, run

PRINT_EVENTS = os.environ.get("PRINT_EVENTS", ROOT / "build-test/tests/print-events")
CHUNKS = (1, 2, 7, 100, 1 << 20)


def read(content):
    """The events, and the warnings and errors, which must be the same for any chunks."""
    content = content if isinstance(content, bytes) else content.encode()
    outputs = {run(str(chunk), program=PRINT_EVENTS, stdin=content).stdout for chunk in CHUNKS}
    assert len(outputs) == 1
    lines = [json.loads(line) for line in outputs.pop().splitlines()]
    events = [line for line in lines if isinstance(line, list)]
    return events, lines[len(events) :]


def nanoseconds(time):
    return int((Decimal(time) * 1000).to_integral_value(ROUND_HALF_UP))


def expected(event):
    return [
        KINDS[event["cat"]],
        event["name"],
        nanoseconds(event["ts"]),
        nanoseconds(event["dur"]),
        event["pid"],
        event["tid"],
        event["args"].get("correlation", -1),
        event["args"].get("kernel", ""),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_it_equals_pythons_json(seed):
    rng = random.Random(seed)
    events = [random_event(rng) for _ in range(rng.choice([60, 600]))]
    whole = {"a": random_value(rng), "traceEvents": events, "z": random_value(rng)}
    text = spell(rng, whole if seed % 3 else events)
    parsed = json.loads(text, parse_float=Decimal)
    events = parsed["traceEvents"] if seed % 3 else parsed
    assert read(text) == ([expected(event) for event in events], [])


@pytest.mark.parametrize(
    "text, time",
    [
        ("1736408883733616.141", 1736408883733616141),
        ('"1736408883733616.141"', 1736408883733616141),
        ("0.0005", 1),
        ("0.00049999", 0),
        ("-2.5", -2500),
        ("1e-400", 0),
        ("0e999999999", 0),
        ("12E+2", 1200000),
        ("1e16", None),
        ("1e999999999", None),
        ("18446744073709551.616", None),
        ('"soon"', None),
        ("null", None),
    ],
)
def test_times(text, time):
    assert read('[{"ph": "X", "ts": %s}]' % text)[0][0][2] == time


def test_torch_npu():
    tasks = {
        "AI_CORE": "kernel",
        "MIX_AIV": "kernel",
        "DSA_SQE": "kernel",
        "SDMA": "memcpy",
        "PCIE_DMA_SQE": "memcpy",
        "Notify Wait": "other",
        "Write Value": "other",
        "EVENT_RECORD_SQE": "other",
        "PLACE_HOLDER_SQE": "other",
    }
    events = [{"args": {"Task Type": task}, "ph": "X"} for task in tasks]
    assert [event[0] for event in read(json.dumps(events))[0]] == list(tasks.values())
    flows = [
        {"ph": phase, "id": 1736408883735032161, "cat": category}
        for category in ("async_npu", "fwdbwd")
        for phase in "sf"
    ]
    flows.append({"ph": "X", "cat": "cpu_op", "name": "ProfilerStep#3"})
    assert [(event[0], event[6]) for event in read(json.dumps(flows))[0]] == [
        ("start", 1736408883735032161),
        ("end", 1736408883735032161),
        ("other", -1),
        ("other", -1),
        ("range", -1),
    ]


def test_named_threads_differ():
    events = [{"ph": "X", "tid": name} for name in ("stream 7", "stream 8", "stream 7", "7", 7)]
    a, b, c, d, e = (event[5] for event in read(json.dumps(events))[0])
    assert a == c != b and d == e == 7


@pytest.mark.parametrize(
    "case, name",
    [
        ("quote-in-frame", 'opts = {"mode": "fast"}(7): tick'),
        ("backslash-in-frame", r"srv\core\loop.py(7): tick"),
        ("backslash-u-in-frame", r"srv\utils\loop.py(7): tick"),
    ],
)
def test_a_faulty_name_is_read_as_it_was_meant(case, name):
    events, _ = read((FAULTY / f"{case}.json").read_bytes())
    assert [event[1] for event in events] == ["srv/loop.py(7): tick", name, "aten::mm"]


def test_a_trace_that_ends_anywhere_is_cut_short():
    rng = random.Random(0)
    events = kineto_events(rng, 2)
    events[0]["args"]["all"] = [-1.5e-30, True, None, 'é"\\']
    text, spans = kineto_text(rng, events)
    for size in range(1, len(text)):
        done = run("3", program=PRINT_EVENTS, stdin=text[:size].encode())
        *found, message = done.out.splitlines()
        assert message == '"the trace is cut short"', text[:size]
        assert len(found) == sum(end <= size for _, end in spans)
