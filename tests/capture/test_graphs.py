"""Notes on CUDA graphs: from a patched server on a stand-in for the driver, to the report."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from live_server import LIVE, serving
from patch_executor_runtime import libcuda
from support import needs_torch, patched, read_trace, report, reverted, run, write

HERE = Path(__file__).parent
GRAPHS = "--set=graphs=true"
needs_header = pytest.mark.skipif("CUDA_INCLUDE" not in os.environ, reason="no cuda.h")

# PyTorch is imported after the first patched file, and before the second.
SERVER = """
import os, select, sys

def step(n):
    work()

if __name__ == "__main__":
    assert "torch" not in sys.modules
    import torch, graph_model, second
    (noter,) = [it.NOTER for name, it in sys.modules.items() if name.endswith(".live_graphs")]
    work = lambda: None
    while True:
        if select.select([0], [], [], 0.005)[0]:
            exec(os.read(0, 4096) or "sys.exit()")
            print("ok", flush=True)
        step(1)
"""
ON_ONE_STREAM = ["one_stream", "piecewise", "lazy", "made_again", "after_a_failed_capture"]


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    path = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    flags = "-shared -fPIC -Wall -Wextra -Wmissing-prototypes -Werror -isystem".split()
    command = ["cc", *flags, os.environ["CUDA_INCLUDE"], HERE / "libcuda.c", "-o", path]
    subprocess.run(command, check=True)
    return path


@pytest.fixture(scope="module")
def shared_server(driver):
    folder = driver.parent
    for name in "fake_cuda.py", "graph_model.py":
        shutil.copy(HERE / name, folder)
    write(folder / "second.py", patched("def step(n): ...\n", *LIVE, GRAPHS))
    before = ["env", f"LD_LIBRARY_PATH={folder}"]
    with serving(folder, source=SERVER, before=before, settings=[GRAPHS]) as server:
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.log_start = len(shared_server.log.read_text())
    yield shared_server
    shared_server.do("work = lambda: None; noter.why_off = torch.version.hip = None")
    shared_server.do("graph_model.cuda['set_driver'](); assert not sys.gettrace()")
    shared_server.do("assert sys.version_info < (3, 12) or not sys.monitoring.get_tool(3)")


def on_server(test):
    return pytest.mark.recording(needs_torch(needs_header(test)))


def logged(server):
    lines = server.log.read_text()[server.log_start :].splitlines()
    assert not any("Traceback" in line for line in lines), lines
    return [line for line in lines if "CUDA graphs" in line]


class Recorded:
    """A real capture of the scenario, and the truth about each replay in it."""

    def __init__(self, server, scenario, *options, arguments=()):
        server.do(f"work = graph_model.{scenario}(*{arguments})")
        (trace,) = server.capture("--steps=2", *options)["traces"]
        server.do("work = lambda: None")
        self.events = read_trace(trace["path"])
        self.added = json.loads(subprocess.check_output(["zcat", trace["path"]]))["patchExecutor"]
        ranges = [event for event in self.events if event.get("cat") == "user_annotation"]
        marks = [event for event in ranges if event["name"].startswith("graph ")]
        graphs = {f"graph {graph['id']}": graph["nodes"] for graph in self.added["graphs"]}
        assert set(graphs) == {mark["name"] for mark in marks}
        self.replays = []  # Each has its event, its true nodes and the noted ones.
        for event in ranges:
            if event["name"].startswith("truth "):
                truth = json.loads(event["name"].removeprefix("truth ").replace("'", '"'))
                around = [mark for mark in marks if 0 <= event["ts"] - mark["ts"] <= mark["dur"]]
                assert len(around) <= 1
                self.replays.append((event, truth, graphs[around[0]["name"]] if around else None))
        assert len(self.replays) >= 2

    def stack(self, node):
        levels, index = [], node["level"]
        while index is not None:
            levels.insert(0, self.added["levels"][index])
            index = levels[0]["outer"]
        return levels

    def line(self, node):
        return next((it["line"] for it in reversed(self.stack(node)) if "line" in it), None)

    def check_notes(self):
        for _, truth, nodes in self.replays:
            noted = [(node["name"] or node["kind"], self.line(node)) for node in nodes]
            assert noted == [(node["name"], node["line"]) for node in truth]

    def with_device_events(self, has_ids):
        """The trace as a device would have it. A kernel's nanoseconds are its true line."""
        events = [event for event in self.events if not event.get("name", "").startswith("truth ")]
        for number, (event, truth, _) in enumerate(self.replays, start=10**6):
            launch = {"cat": "cuda_runtime", "name": "cudaGraphLaunch"}
            events.append({**event, **launch, "args": {"correlation": number}})
            # The last stream's nodes run as early as they can, so not in the order of capture.
            order, now = list(enumerate(truth)), event["ts"]
            if branch := [item for item in order if item[1]["stream"] == 2]:
                order = order[:1] + branch + [item for item in order[1:] if item not in branch]
            for index, node in order:
                category, name = {
                    "memcpy": ("gpu_memcpy", "Memcpy DtoD (Device -> Device)"),
                    "memset": ("gpu_memset", "Memset (Device)"),
                }.get(node["name"], ("kernel", node["name"]))
                args = {"device": 0, "stream": node["stream"], "correlation": number}
                if has_ids:
                    args.update({"graph id": number, "graph node id": number << 32 | index})
                times = {"ts": now, "dur": node["line"] / 1000}
                place = {"ph": "X", "pid": 0, "tid": node["stream"]}
                events.append({**place, **times, "cat": category, "name": name, "args": args})
                now += 0.25
        trace = {"traceEvents": events, "patchExecutor": self.added}
        return write("device.json", json.dumps(trace))


@on_server
@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("scenario", [*ON_ONE_STREAM, "branches"])
def test_each_node_is_noted_with_its_own_line(server, scenario, newest_first):
    server.do(f"graph_model.cuda['set_driver']({newest_first})")
    recorded = Recorded(server, scenario, *(["--no-stacks"] if newest_first else []))
    recorded.check_notes()
    assert recorded.added["graph_notes"] == "on" and not logged(server)
    if scenario == "branches":
        after = [node["after"] for node in recorded.replays[0][2]]
        assert after == [[], [0], [0], [2], [1], [3, 4], [5]]


@on_server
@pytest.mark.parametrize("scenario", [*ON_ONE_STREAM, "branches"])
def test_the_report_gives_no_kernel_a_wrong_line(server, scenario):
    recorded = Recorded(server, scenario)
    for has_ids in True, False:
        path = recorded.with_device_events(has_ids)
        (found,) = report("trace", "report", path, "--top=1000")["traces"]
        placed = [call for call in found["calls"] if call["line"] is not None]
        assert all(call["ns"] == call["count"] * call["line"] for call in placed), placed
        count = sum(call["count"] for call in placed)
        total = sum(len(truth) for _, truth, _ in recorded.replays)
        assert count == total if has_ids or scenario != "branches" else 0 < count < total


@on_server
def test_a_stack_has_modules_with_their_shapes_and_starts_at_the_capture(server):
    recorded = Recorded(server, "one_stream")
    stacks = [recorded.stack(node) for node in recorded.replays[0][2]]
    stack = next(it for it in stacks if "k_proj" in it[-2].get("source", ""))
    names = [level.get("function") or level["module"] for level in stack]
    assert names == ["one_stream", "Sequential", "Block", "forward", "Linear"]
    assert stack[0]["source"] == "model(x).relu()" and stack[0]["line"] == stack[0]["def"] + 3
    assert stack[-1]["inputs"] == [[[4, 8], "float32"]]
    assert stack[-1]["parameters"] == [[[8, 8], "float32"], [[8], "float32"]]
    linear = {it[-1]["instance"] for it in stacks if it[-1].get("module") == "Linear"}
    assert len(linear) == 8


@on_server
def test_generated_code_shows_its_source_nodes(server):
    recorded = Recorded(server, "generated")
    levels = [recorded.stack(node)[-1] for node in recorded.replays[0][2]]
    nodes = f"..., {'mul, ' * 39}up"
    assert [(it["compiled"], it["source"]) for it in levels] == [(True, nodes), (True, None)]


@on_server
@pytest.mark.parametrize("scenario", ["compiled_pieces", "breakable"])
def test_each_product_of_a_piece_has_its_line_its_layer_and_its_rate(server, scenario):
    recorded = Recorded(server, scenario)
    (found,) = report("trace", "report", recorded.with_device_events(has_ids=True))["traces"]
    products = [row for row in found["calls"] if "gemm" in row["name"]]
    assert {(row["source"], row["module"], row["outer_module"]) for row in products} == {
        ("wide = self.up(x)", "Linear", "Layer"),
        ("return self.down(wide)", "Linear", "Layer"),
    }
    assert all(row["flops"] == row["count"] * 2 * 4 * 8 * 16 for row in products)
    (layer,) = [row for row in found["layers"] if row["name"] == "Layer"]
    assert (layer["instances"], layer["inclusive_ns"]) == (2, found["device_ns"])
    assert layer["least_ns"] == layer["most_ns"] and not logged(server)


@on_server
def test_the_report_says_that_a_replay_has_no_notes(server):
    recorded = Recorded(server, "one_stream")
    recorded.events = [it for it in recorded.events if not it.get("name", "").startswith("graph ")]
    (found,) = report("trace", "report", recorded.with_device_events(has_ids=True))["traces"]
    assert "was not replayed through CUDAGraph.replay" in found["notes"][0]


@on_server
def test_compiled_code_is_not_compiled_again_and_gets_no_wrong_line(server):
    recorded = Recorded(server, "compiled", "--no-stacks")
    _, truth, nodes = recorded.replays[0]
    assert [recorded.line(node) for node in nodes] == [truth[0]["line"], None, truth[2]["line"]]
    assert not logged(server)


@on_server
def test_what_another_thread_may_have_added_has_no_line(server):
    recorded = Recorded(server, "two_threads")
    _, truth, nodes = recorded.replays[0]
    assert [recorded.line(node) for node in nodes] == [truth[0]["line"], None]


@on_server
@pytest.mark.parametrize("signal", ["event", "barrier", "queue", "lock"])
def test_the_driver_is_not_called_while_another_thread_may_add_nodes(server, signal):
    recorded = Recorded(server, "dual_batch", "--no-stacks", arguments=[signal])
    _, truth, nodes = recorded.replays[0]
    assert [node["name"] for node in nodes] == [node["name"] for node in truth]
    assert [recorded.line(node) for node in nodes] == [truth[0]["line"], None, None]
    assert not logged(server)


@on_server
def test_a_capture_inside_the_step_of_lines_is_right_or_not_noted(server):
    recorded = Recorded(server, "lazy", "--lines")
    if sys.version_info < (3, 12):  # A thread has one trace function.
        assert recorded.replays.pop()[2] is None
    recorded.check_notes()
    assert recorded.added["lines"] and recorded.added["graph_notes"] == "on"


@on_server
def test_nothing_of_the_program_or_of_a_freed_graph_is_kept(server):
    server.do("graph_model.check_nothing_is_kept()")
    server.do("kept = graph_model.one_stream(); assert noter.node_count; del kept")
    server.do("assert not (noter.node_count or noter.notes or noter.followers)")


@on_server
@pytest.mark.parametrize("function", libcuda.DRIVER_FUNCTIONS)
def test_a_failing_driver_turns_the_noting_off(server, function):
    why = f"{function} gave CUDA error 1"
    server.do("earlier = graph_model.captured(graph_model.model)")
    calls = range(2) if "Edges" in function else [*range(12), 17]
    for after in calls:
        server.do(f"noter.why_off = None; graph_model.cuda['set_driver'](0, {function!r}, {after})")
        server.do("graphs = [graph_model.captured(graph_model.model) for _ in range(2)]")
        server.do("assert all(it.truth == earlier.truth for it in graphs)")
        server.do("assert list(noter.notes) == [earlier]")
    assert [line.split("because ")[1] for line in logged(server)] == [why] * len(calls)
    server.do("del graphs, earlier")
    if "Edges" in function:
        recorded = Recorded(server, "one_stream")
        assert recorded.added["graph_notes"] == why and not recorded.added["graphs"]


@on_server
def test_on_rocm_it_is_off(server):
    server.do("torch.version.hip = '6.4'; graph_model.piecewise(); assert not noter.notes")
    (line,) = logged(server)
    assert "ROCm" in line


@on_server
def test_the_driver_gives_the_bandwidth_of_a_device_that_it_has(server):
    server.do("import importlib; floor = importlib.import_module('..floor', noter.__module__)")
    server.do("assert floor.bandwidth_of(torch.device('cuda:0')) == 4_814_304_000_000")
    server.do("assert floor.bandwidth_of(torch.device('cuda:1')) == 273_056_000_000")
    server.do("assert floor.bandwidth_of(torch.device('cuda:2')) is None")
    server.do("assert floor.bandwidth_of(torch.device('cuda:3')) is None")
    server.do("assert floor.bandwidth_of(torch.device('cpu')) is None")
    server.do("torch.version.hip = '6.4'; assert not floor.bandwidth_of(torch.device('cuda:0'))")


@needs_header
def test_the_layouts_are_those_of_the_header(driver):
    params, size = libcuda.KernelNodeParams, ctypes.sizeof
    ours = [size(params), params.func.offset, params.kern.offset, size(libcuda.EdgeData)]
    ours += [size(ctypes.c_int)] * 2
    assert list((ctypes.c_size_t * 6).in_dll(ctypes.CDLL(driver), "LAYOUT")) == ours


def test_the_option_alone_brings_the_code_and_can_be_changed():
    source = b"def step(n): ...\n"
    plain, noting = patched(source, *LIVE), patched(source, *LIVE, GRAPHS)
    assert b'("live_graphs")' in noting and b'("live_graphs")' not in plain
    assert patched(plain, *LIVE, GRAPHS) == noting == patched(noting, *LIVE, GRAPHS)
    assert patched(noting, *LIVE) == plain
    assert b'("live_graphs")' not in patched(noting, *LIVE, "--set=graphs=false")
    assert reverted(noting) == source


def test_the_option_reaches_a_known_step_function():
    write("site/sglang/__init__.py", "")
    source = "class Scheduler:\n    def run_batch(self, batch): ...\n"
    path = write("site/sglang/srt/managers/scheduler.py", source)
    options = "--package=sglang", "--in-place", "--patch=live", GRAPHS
    run(*options, env={"PYTHONPATH": str(Path("site").resolve())})
    assert "libcuda" in path.read_text()
