"""What a trace lacks or has wrong is said by every command, and stays out of the figures."""

import json
import random
import sqlite3
from pathlib import Path

import pytest
from kineto import LABELS, Recording
from nsight import START_END, Export
from support import run

LOST = "have no kernel: the profiler lost device work"
NOT_RECORDED = "the trace has launches but no kernels: the device was not recorded"
FRAME = "net.py(10): forward"


def report(path="a.json"):
    (trace,) = json.loads(run("trace", "report", path, "--format=json").out)["traces"]
    return trace


def warnings(path="a.json"):
    """Those of `check`, with which those of `report` must start."""
    (checked,) = json.loads(run("trace", "check", path, "--format=json").out)["traces"]
    assert report(path)["warnings"][: len(checked["warnings"])] == checked["warnings"]
    return checked["warnings"]


def stacks(path="a.json"):
    return sorted(run("trace", "report", path, "--format=folded").out.splitlines())


def event(category, name, start, duration, pid=500, tid=7, **args):
    place = dict(ts=start, dur=duration, pid=pid, tid=tid)
    return dict(ph="X", cat=category, name=name, **place, args=args)


def write(events, path="a.json", **members):
    frame = event("python_function", FRAME, -10, 1, tid=1)
    Path(path).write_text(json.dumps({**members, "traceEvents": [frame, *events]}))


def steps(lost, call="cudaLaunchKernel", count=10, launches=1):
    recording = Recording()
    for number in range(count):
        with recording.range(LABELS["vllm"](number, 0, 4)), recording.frames(FRAME):
            for _ in range(launches):
                recording.launch(*[] if number in lost else [("gemm", 900)], call=call)
        recording.now += 10_000
    return recording


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "call, noun", [("cuLaunchKernelEx", "launches"), ("hipGraphLaunch", "graph replays")]
)
def test_steps_that_lost_kernels_are_left_out(seed, call, noun):
    rng = random.Random(seed)
    lost = rng.sample(range(10), 8)
    recording = steps(lost, call, launches=3)
    rng.shuffle(recording.events)
    recording.write(Path("a.json"))
    assert warnings() == [f"24 of 30 {noun} {LOST}"]
    assert [step["device_ns"] for step in report()["steps"]] == [2700, 2700]
    assert "8 of 10 steps lost kernels, and are left out" in report()["warnings"][1]
    steps([], call, launches=3).write(Path("whole.json"))
    diff = run("trace", "diff", "whole.json", "a.json")
    assert LOST in diff.err and "-80" not in diff.out
    run("trace", "diff", "a.json", "whole.json", "--fail-above", "1")


def test_steps_stay_if_none_is_whole():
    recording = steps(range(10))
    with recording.range(LABELS["vllm"](10, 1, 0)):
        recording.launch(("gemm", 900))
    recording.write(Path("a.json"))
    assert len(report()["steps"]) == 11
    assert "10 of 11 steps lost kernels but still count" in report()["warnings"][1]


@pytest.mark.parametrize(
    "lost, is_said", [([0, 1, 99], False), ([50], True), (range(90, 100), True)]
)
def test_only_a_few_launches_at_the_edges_are_no_loss(lost, is_said):
    steps(lost, count=100).write(Path("a.json"))
    assert bool(warnings()) == is_said


def test_captured_launches_and_host_functions_are_no_loss():
    recording = steps([])
    for call in ["cudaStreamBeginCapture", *["cudaLaunchKernel"] * 30, "cudaStreamEndCapture"]:
        recording.launch(call=call)
    for _ in range(30):
        recording.launch(call="cudaLaunchHostFunc")
    recording.launch(("gemm", 900), call="cudaGraphLaunch")
    recording.write(Path("a.json"))
    assert warnings() == []


@pytest.mark.parametrize(
    "condition, warning", [("correlationId > 2", f"8 of 10 launches {LOST}"), ("1", NOT_RECORDED)]
)
def test_an_export_that_lost_kernels(condition, warning):
    export = Export(Path("a.sqlite"))
    for number in range(10):
        export.iteration(LABELS["tensorrt-llm"](number, 0, 4), [(None, ["k"])], 100)
    export.close(
        f"UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET nameId = {export.string('cudaLaunchKernel_v7')};"
        f"DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE {condition}"
    )
    assert report("a.sqlite")["warnings"][0] == warning


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "duration, next_id, counted",
    [(50_000, 2, 100), (103, 2, 103), (490, 2, 490), (900, 1, 900)],
    ids=["overrun", "small overlap", "dependent launch", "branches of a graph"],
)
def test_a_kernel_that_overruns_its_stream_is_cut(order, duration, next_id, counted):
    kernels = [
        event("kernel", "attn", 0, duration, pid=0, correlation=1),
        event("kernel", "gemm", 100, 400, pid=0, correlation=next_id),
        event("kernel", "other_stream", 10, 5, pid=0, tid=8, correlation=3),
    ]
    write(kernels[::order])
    assert ["'attn' overruns" in text for text in warnings()] == [True] * (counted != duration)
    assert report()["device_ns"] == (counted + 405) * 1000


def merged(prefixes):
    for rank, prefix in enumerate(prefixes):
        host, device = f"{prefix}{500 + rank}", f"{prefix}{rank}"
        yield event("python_function", f"rank{rank}.py(1): f", 0, 9, pid=host)
        yield event("cuda_runtime", "cudaLaunchKernel", 1 + rank, 1, pid=host, correlation=101)
        yield event("kernel", f"k{rank}", 20, 1, pid=device, correlation=101)


def test_merged_ranks_are_told_apart_by_their_prefixes():
    write(merged(["[TP00] ", "[TP01] "]))
    assert warnings() == []
    assert stacks() == ["rank0.py(1): f;k0 1000", "rank1.py(1): f;k1 1000"]


def test_merged_ranks_without_prefixes_are_unattributed():
    write(merged(["", ""]))
    (warning,) = warnings()
    assert "per-rank files" in warning
    assert report()["unattributed_ns"] == 2000


@pytest.mark.parametrize("named, is_found", [("expert", True), ("another", False)])
def test_a_rocm_kernel_with_the_id_of_another_launch(named, is_found):
    events = []
    for start in range(0, 1000, 100):
        for offset, name in [(0, "norm"), (10, named)]:
            at = start + offset
            events += [
                event("python_function", f"{name}.py(1): f", at, 5),
                event("cuda_runtime", "hipLaunchKernel", at + 1, 1, correlation=at, kernel=name),
            ]
        events += [
            event("kernel", "norm", start + 20, 1, pid=0, correlation=start),
            event("kernel", "expert", start + 30, 5, pid=0, correlation=start),
        ]
    write(events)
    assert warnings() == []
    assert "norm.py(1): f;norm 10000" in stacks()
    assert ("expert.py(1): f;expert 50000" in stacks()) == is_found
    assert report()["unattributed_ns"] == (0 if is_found else 50_000)


@pytest.mark.parametrize(
    "runtime, call, work",
    [
        ("xpu_runtime", "urEnqueueKernelLaunch", "kernel"),
        ("mtia_runtime", "runFunction", "mtia_ccp_events"),
    ],
)
def test_other_devices(runtime, call, work):
    write(
        [
            event("python_function", FRAME, 0, 9),
            event(runtime, call, 1, 1, correlation=1),
            event(work, "gemm", 20, 300, pid=0, correlation=1),
            event("mtia_ccp_events", "event_wait", 400, 50, pid=0, correlation=2),
        ]
    )
    assert stacks() == [f"{FRAME};gemm 300000"]


def test_a_device_without_events():
    write([event("xpu_runtime", "urEnqueueKernelLaunch", 1, 1, correlation=1)])
    assert warnings() == [NOT_RECORDED]
    operators = [event("cpu_op", "aten::mm", 1, 1)]
    write(operators, deviceProperties=[{"id": 0, "name": "NVIDIA H200"}])
    (warning,) = warnings()
    assert "lists a device but has no events of it" in warning
    write(operators, deviceProperties=[])
    assert warnings() == []


@pytest.mark.parametrize("pid, is_said", [(500, False), (501, True)])
def test_a_rank_comes_twice_only_from_another_process(pid, is_said):
    write([event("cpu_op", "aten::mm", 0, 5)], "a-rank0.json")
    write([event("cpu_op", "aten::mm", 100, 5, pid=pid)], "b-rank0.json")
    assert ("rank 0 comes twice" in run("trace", "check", ".").err) == is_said
    assert run("trace", "check", ".", "--ranks=0").err.count("rank 0 comes twice") == 1


def test_start_end_ranges_are_read_where_they_nest():
    export = Export(Path("a.sqlite"))
    for number in range(8):
        export.iteration(LABELS["tensorrt-llm"](number, 0, 4), [(0, ["gemm"])], 100)
    export.mark(2, "crosses the steps")
    export.mark(export.cpu, "ends elsewhere")
    export.close(
        f"UPDATE NVTX_EVENTS SET eventType = {START_END};"
        "ALTER TABLE NVTX_EVENTS ADD endGlobalTid;"
        "UPDATE NVTX_EVENTS SET endGlobalTid = globalTid + (text = 'ends elsewhere')"
    )
    trace = report("a.sqlite")
    assert [step["stage"] for step in trace["steps"]] == ["decode"] * 8
    (warning,) = trace["warnings"]
    assert warning.endswith("are passed over: 2")
    layers = run("trace", "layers", "--eager-trace=a.sqlite", "--layer-indices=0", "-o", "o.json")
    assert warning in layers.err and "gemm" in Path("o.json").read_text()


def test_an_execution_trace_is_passed_over_in_a_folder():
    steps([]).write(Path("run/rank0.pt.trace.json"))
    other = Path("run/execution_trace_rank0.json")
    other.write_text('{"schema": "1.1.1-chakra.0.0.4", "pid": 1, "nodes": [{"id": 2}]}')
    assert len(report("run")["steps"]) == 10 and warnings("run") == []
    assert "this is an execution trace" in run("trace", "report", other, code=1).err


def test_rocprofv3_files_are_refused_as_such():
    records = {"buffer_records": {"kernel_dispatch": [{"start_timestamp": 1}] * 300_000}}
    Path("1_results.json").write_text(json.dumps({"rocprofiler-sdk-tool": [records]}))
    database = sqlite3.connect("1_results.db")
    database.execute("CREATE TABLE rocpd_kernel_dispatch_0a (id)")
    database.close()
    for path in ["1_results.json", "1_results.db"]:
        assert "rocprofv3" in run("trace", "report", path, code=1).err
