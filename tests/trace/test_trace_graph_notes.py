"""The notes on a CUDA graph give its kernels their code, and never another node's."""

import gzip
import json
import random
import re

import pytest
from kineto import Recording
from support import ROOT, report, run

H200 = ROOT / "tests/trace/cases/h200"
COPIES = {"Memcpy": "memcpy", "Memset": "memset"}


def frame(line, outer=None, **more):
    place = {"file": "/app/model.py", "def": 1, "function": "forward", "line": line}
    return {"outer": outer, **place, "source": f"call_{line}()", **more}


def node(name, level, after):
    kind = COPIES.get(name[:6], "kernel")
    name = name if kind == "kernel" else None
    return {"kind": kind, "name": name, "level": level, "after": after}


def chain(*names):
    return [node(name, n, [n - 1] if n else []) for n, name in enumerate(names)]


def replay(recording, graph, events):
    """Each event is its name, its start after the launch, its duration, its stream and its id."""
    with recording.range(f"step {graph} decode"), recording.frames("engine.py(3): step"):
        with recording.range(f"graph {graph}"):
            recording.launch(call="cudaGraphLaunch")
        for name, start, duration, stream, number in events:
            args = {"correlation": recording.correlation, "graph node id": number}
            category = f"gpu_{COPIES[name[:6]]}" if name[:6] in COPIES else "kernel"
            place = {"pid": 0, "tid": stream, "args": args}
            recording.add(recording.now + start, duration, cat=category, name=name, **place)
    recording.now += 10**7


def write(tmp_path, nodes, names=None, levels=None, **more):
    """Node N is at line N + 1, and its event takes as many nanoseconds."""
    recording = Recording()
    names = names or [each["name"] for each in nodes]
    replay(recording, 7, [(name, 1000 * n, n + 1, 7, 0) for n, name in enumerate(names)])
    levels = levels or [frame(n + 1) for n in range(len(nodes))]
    notes = {"format": 1, "graph_notes": "on", "levels": levels, **more}
    return recording.write(tmp_path / "t.json", {"graphs": [{"id": 7, "nodes": nodes}], **notes})


def read(path, *arguments):
    return report("trace", "report", path, *arguments)["traces"][0]


def lines_by_duration(trace):
    return {row["ns"]: row["line"] for row in trace["calls"] if row["line"]}


def random_graph(rng, streams, first_line, id_of):
    """Streams that wait for each other, and one way in which they can run."""
    nodes, events, last = [], [], {}
    for n in range(rng.randint(1, 40)):
        stream = rng.randrange(streams)
        waits = {stream, *(other for other in last if rng.random() < 0.3)}
        after = sorted(last[other] for other in waits if other in last)
        name = rng.choice(["gemm", "gemm", "norm", "Memcpy DtoD", "Memset", f"rare_{n}"])
        start = max((events[i][1] for i in after), default=0) + rng.randint(1, 3000)
        nodes.append(node(name, first_line + n - 1, after))
        events.append((name, start, first_line + n, stream, id_of(n)))
        last[stream] = n
    return nodes, events


@pytest.mark.parametrize("ids", ["none", "of capture", "of no use"])
@pytest.mark.parametrize("streams", [1, 2, 5])
@pytest.mark.parametrize("loses", [False, True])
def test_no_random_graph_gets_a_wrong_line(tmp_path, streams, ids, loses):
    rng, recording, graphs, count, recorded = random.Random(streams), Recording(), [], 0, 0
    id_of = {
        "none": lambda n: 0,
        "of capture": lambda n: 5 << 32 | n,
        "of no use": lambda n: 5 << 32 | n + 100,
    }[ids]
    for graph in range(150):
        nodes, events = random_graph(rng, streams, count + 1, id_of)
        count += len(nodes)
        events = [event for event in events if not loses or rng.random() < 0.95]
        recorded += len(events)
        replay(recording, graph, events)
        graphs.append({"id": graph, "nodes": nodes})
    notes = {"format": 1, "levels": [frame(n + 1) for n in range(count)], "graphs": graphs}
    lines = lines_by_duration(read(recording.write(tmp_path / "t.json", notes)))
    assert all(line == duration for duration, line in lines.items())
    if ids == "of capture" or (streams == 1 and not loses):
        assert len(lines) == recorded
    else:
        assert recorded / 8 < len(lines) < recorded


def test_a_named_graph_needs_no_note_and_is_not_lent(tmp_path):
    nodes = chain("void k<a<b> >(int)", "norm")
    path = write(tmp_path, nodes, ["void k<a<b>>(int)", "norm"])
    trace = read(path)
    assert [(row["line"], row["source"]) for row in trace["calls"]] == [
        (2, "call_2()"),
        (1, "call_1()"),
    ]
    assert not any("CUDA graphs" in note for note in trace["notes"]) and trace["lent_ns"] == 0
    assert [row["name"] for row in trace["ranges"]] == ["(no range)"]
    assert re.search(r"model.py:2\s+call_2\(\)", run("trace", "report", path).out)


@pytest.mark.parametrize(
    ("names", "named"), [(["a", "other", "c"], {1: 1, 3: 3}), (["c", "b", "a"], {})]
)
def test_names_and_order_are_checked(tmp_path, names, named):
    trace = read(write(tmp_path, chain("a", "b", "c"), names))
    assert lines_by_duration(trace) == named
    assert any("lead only to the replay" in note for note in trace["notes"])


@pytest.mark.parametrize(
    ("nodes", "levels"),
    [
        ([node("a", 0, [0])], None),
        ([node("a", 0, [])], [frame(1, outer=0)]),
        ([node("a", 0, [])], [{"outer": None}]),
    ],
)
def test_malformed_notes_are_a_warning(tmp_path, nodes, levels):
    trace = read(write(tmp_path, nodes, levels=levels))
    assert lines_by_duration(trace) == {} and "malformed" in trace["warnings"][0]


@pytest.mark.parametrize(
    ("state", "said"),
    [(None, "--patch live --set graphs=true"), ("no libcuda", "off: no libcuda.")],
)
def test_the_note_says_how_to_get_the_code(tmp_path, state, said):
    trace = read(write(tmp_path, chain("a"), graphs=[], graph_notes=state))
    assert any(said in note and "--stacks-from" in note for note in trace["notes"])


def test_compiled_code_shows_its_source_nodes(tmp_path):
    generated = frame(90, 0, file="/cache/cabc.py", compiled=True, source="add, rsqrt")
    [row] = read(write(tmp_path, [node("fused", 1, [])], levels=[frame(5), generated]))["calls"]
    assert (row["is_compiled"], row["operator"]) == (True, "add, rsqrt")


K, N = 4096, 8192
SCALES = [[K // 128, N], "float16"]


@pytest.mark.parametrize(
    ("parameters", "weight_bytes"),
    [
        ([[[N, K], "bfloat16"]], 2 * N * K),
        ([[[K, N], "float8_e4m3fn"], [[], "float32"]], N * K + 4),
        ([[[N, K // 2], "uint8"]], N * K // 2),
        ([[[K // 8, N], "int32"], SCALES], N * K // 2 + N * K // 64),
        ([[[K, N // 8], "int32"], SCALES], N * K // 2 + N * K // 64),
        ([[[K // 4, N], "int32"], SCALES], N * K + N * K // 64),
        ([[[K // 8, N], "int32"]], None),
        ([[[N, 100], "bfloat16"]], None),
    ],
)
def test_a_linear_layers_product_gets_its_rate(tmp_path, parameters, weight_bytes):
    linear = {"outer": 0, "module": "Linear", "instance": 3, "parameters": parameters}
    linear["inputs"] = [[[16, 1, K], "bfloat16"]]
    nodes = [node("gemm_kernel", 1, []), node("all_reduce", 1, [0])]
    other, product = read(write(tmp_path, nodes, levels=[frame(5), linear]))["calls"]
    assert (product["module"], product["line"], other["flops"]) == ("Linear", 5, None)
    expected = (2 * 16 * K * N, weight_bytes + 32 * (K + N)) if weight_bytes else (None, None)
    assert (product["flops"], product["bytes"]) == expected


def noted_h200(tmp_path, is_noted):
    """The real graph, with notes made of the kernels that the same model's eager run launches."""
    trace, eager = (json.load(gzip.open(H200 / f"{name}.json.gz")) for name in ("graph", "eager"))
    launches = [event for event in trace["traceEvents"] if event["name"] == "cudaGraphLaunch"]

    def kernels(events):
        found = [event for event in events if event.get("cat") == "kernel"]
        return sorted(found, key=lambda event: event["ts"])

    replays = [
        [
            event
            for event in kernels(trace["traceEvents"])
            if event["args"]["correlation"] == launch["args"]["correlation"]
        ]
        for launch in launches
    ]
    wanted = [event["name"] for event in replays[-1]]
    names = [event["name"] for event in kernels(eager["traceEvents"])]
    start = next(n for n in range(len(names)) if names[n:][: len(wanted)] == wanted)
    nodes = chain(*names[start:][: len(wanted)])
    for each in nodes:
        each["level"] = each["level"] if is_noted(each["level"]) else None
    for launch in launches:
        trace["traceEvents"].append(
            {**launch, "cat": "user_annotation", "name": "graph 1", "args": {}}
        )
    levels = [frame(n + 1) for n in range(len(nodes))]
    trace["patchExecutor"] = {"format": 1, "levels": levels, "graphs": [{"id": 1, "nodes": nodes}]}
    (tmp_path / "t.json").write_text(json.dumps(trace))
    times = [sum(round(event["dur"] * 1000) for event in same) for same in zip(*replays)]
    return tmp_path / "t.json", dict(enumerate(times, 1))


def test_every_kernel_of_a_real_graph_gets_its_line(tmp_path):
    path, times = noted_h200(tmp_path, lambda n: True)
    assert len(times) > 50
    assert {row["line"]: row["ns"] for row in read(path)["calls"] if row["line"]} == times


def test_a_reference_fills_only_what_is_left(tmp_path):
    path, times = noted_h200(tmp_path, lambda n: n % 2 == 0)
    trace = read(path, "--stacks-from", H200 / "eager.json.gz")
    noted = {row["line"]: row["ns"] for row in trace["calls"] if row["line"] and not row["lent_ns"]}
    assert noted == {line: ns for line, ns in times.items() if line % 2}
    assert trace["lent_ns"] >= sum(times.values()) - sum(noted.values()) > 0
