import gzip
import json
import os
import random
import zlib
from pathlib import Path

import pytest
from chrome_traces import FAULTY, kineto_events, kineto_text, random_event, spell, strict_json
from support import fault, report, run, write

SEEDS = range(12)
UNESCAPED = [
    'say "hi"',
    '"',
    'a", b',
    'split(", ")',
    'opts = {"mode": "fast"}',
    '{"a": "b", "c": "d"}',
    '{"a": {"b": "c"}, "d": ["e", "f"]}',
    '["x", "y"]',
    'f("}")',
    r"srv\core\new.py",
    r"srv\utils\b.py",
    r'C:\dir\"quoted"',
    "C:\\dir\\",
]


def repaired(content):
    """The valid trace that repair makes of the content, and its report."""
    content = content if isinstance(content, bytes) else content.encode()
    Path("in.json").write_bytes(content)
    result = report("trace", "repair", "in.json", "-o", "out.json")
    assert Path("in.json").read_bytes() == content
    return strict_json(Path("out.json").read_bytes()), result


@pytest.mark.parametrize("path", sorted(FAULTY.iterdir()), ids=lambda path: path.stem)
def test_each_faulty_trace(path):
    trace, result = repaired(path.read_bytes())
    assert len(trace["traceEvents"]) == result["events"] == path.read_text().count('"ph"')
    assert trace["schemaVersion"] == 1 and not result["partial"]
    assert "valid JSON" not in run("trace", "check", "out.json", code=None).err


@pytest.mark.parametrize("seed", SEEDS)
def test_a_valid_trace_keeps_all_its_values(seed):
    rng = random.Random(seed)
    events = [random_event(rng) for _ in range(50)]
    whole = {"a": events[0], "b": [], "traceEvents": events, "c": events[:2], "d": "e"}
    text = spell(rng, whole if seed % 3 else events)
    assert repaired(text)[0] == json.loads(text)


@pytest.mark.parametrize("seed", SEEDS)
def test_unescaped_quotes_and_backslashes(seed):
    rng = random.Random(seed)
    events = kineto_events(rng)
    places = [(event, "name") for event in events] + [(event["args"], "note") for event in events]
    meant = {f"@{number}@": text for number, text in enumerate(UNESCAPED)}
    for mark, (owner, key) in zip(meant, rng.sample(places, len(meant))):
        owner[key] = mark
    text, _ = kineto_text(rng, events)
    valid = text
    for mark, name in meant.items():
        text, valid = text.replace(mark, name), valid.replace(f'"{mark}"', json.dumps(name))
    trace, result = repaired(text)
    assert trace == json.loads(valid) and not result["partial"]


@pytest.mark.parametrize("seed", SEEDS)
def test_bare_words_missing_values_and_odd_bytes(seed):
    rng = random.Random(seed)
    mends = {word: f'"{word}"' for word in ("inf", "-inf", "nan", "NaN", "-Infinity", "N/A")}
    mends |= {"": "null", "[1, ]": "[1]", '{"a": 1,}': '{"a": 1}', '"\x01\\n"': '"\\u0001\\n"'}
    events = kineto_events(rng)
    for number, event in enumerate(rng.sample(events, len(mends))):
        event["args"][rng.choice(["note", "last"])] = f"@{number}@"
    text, _ = kineto_text(rng, events)
    valid = text
    for number, (wrong, right) in enumerate(mends.items()):
        text, valid = text.replace(f'"@{number}@"', wrong), valid.replace(f'"@{number}@"', right)
    assert repaired(text.replace("\n],", ",\n],"))[0] == json.loads(valid)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_trace_that_is_cut_short(seed):
    rng = random.Random(seed)
    events = kineto_events(rng, rng.choice([400, 20000]))
    text, spans = kineto_text(rng, events)
    size = rng.randrange(spans[0][1], len(text))
    packed = gzip.compress(text.encode())
    packed = packed[: rng.randrange(len(packed) // 2, len(packed))]
    unpacked_size = len(zlib.decompressobj(31).decompress(packed))
    for content, kept in ((text[:size], size), (packed, unpacked_size)):
        trace, result = repaired(content)
        assert trace["traceEvents"] == events[: sum(end <= kept for _, end in spans)]
        assert trace["deviceProperties"] == [{"id": 0}]
        assert result["partial"] and result["warnings"] == ["the trace is cut short"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_hole(seed):
    rng = random.Random(seed)
    events = kineto_events(rng)
    text, spans = kineto_text(rng, events)
    start = rng.randrange(spans[0][0], len(text) // 2) if seed else 0
    end = start + rng.randrange(16, 2000)
    trace, result = repaired(text[:start] + "\0" * (end - start) + text[end:])
    whole = [event for event, span in zip(events, spans) if span[1] <= start or span[0] >= end]
    assert trace["traceEvents"] == whole and trace["traceName"] == "t.json"
    assert result["partial"] and "hole" in result["warnings"][-1]


def test_a_hole_in_a_name_that_is_larger_than_any_event():
    events = kineto_events(random.Random(0), 3)
    text = json.dumps(events).replace("(1)", "\0" * (5 << 20))
    assert repaired(text)[0] == [events[0], events[2]]


@pytest.mark.parametrize("seed", SEEDS)
def test_two_writers(seed):
    rng = random.Random(seed)
    few, many = kineto_events(rng, 10), kineto_events(rng, 50)
    (short, _), (long, spans) = kineto_text(rng, few), kineto_text(rng, many)
    left = [event for event, (start, _) in zip(many, spans) if start >= len(short)]
    for content, events in ((short + long, few + many), (short + long[len(short) :], few + left)):
        trace, result = repaired(content)
        assert trace["traceEvents"] == events and "several ranks" in result["warnings"][-1]


def test_outputs():
    source = FAULTY / "bare-inf.json"
    plain = run("trace", "repair", "-", "-o", "-", stdin=source.read_bytes()).stdout
    assert strict_json(plain)["traceEvents"][1]["args"] == {"ratio": "inf"}
    assert "2 events" in run("trace", "repair", source, "-o", "out.json.gz").err
    assert gzip.decompress(Path("out.json.gz").read_bytes()) == plain
    Path("link.json").symlink_to(write("real.json", "old"))
    os.chmod("real.json", 0o640)
    run("trace", "repair", source, "-o", "link.json")
    assert Path("real.json").read_bytes() == plain and os.stat("real.json").st_mode & 0o777 == 0o640
    assert "No space" in run("trace", "repair", source, "-o", "/dev/full", code=1).err


def test_a_failure_leaves_the_output_as_it_was():
    write("out.json", "old")
    for content, words in (
        ("[1]", "not a Chrome trace"),
        ('{"traceEvents": [{"p', "no whole event"),
        ('[{"a": 1}, {"ph": "X", "n', "no whole event"),
    ):
        done = run("trace", "repair", write("in.json", content), "-o", "out.json", code=1)
        assert words in done.err
    source = FAULTY / "bare-inf.json"
    run("trace", "repair", source, "-o", "out.json", code=1, before=fault("write", "error=ENOSPC"))
    assert not report("trace", "repair", "absent", "-o", "out.json", code=1)["ok"]
    assert Path("out.json").read_text() == "old" and not list(Path().glob(".patch*"))


def test_usage():
    write("in.json", "[]")
    assert "needs --output" in run("trace", "repair", "in.json", code=2).err
    assert "is the input" in run("trace", "repair", "in.json", "-o", "./in.json", code=2).err
    run("trace", "repair", "in.json", "-o", "-", "--format", "json", code=2)
