"""What real traces were once told by mistake, each on the smallest trace that shows it."""

from pathlib import Path

import pytest
from kineto import Recording
from support import ROOT, report

US, MS = 10**3, 10**6
H200 = ROOT / "tests/trace/cases/h200"
GENERATED = "wk/cwk" + "a" * 49 + ".py(501): call"


def read(recording):
    return report("trace", "report", recording.write(Path("a.json")))["traces"][0]


def host_work(trace):
    return {it["code"]: it["ns"] for it in trace["findings"] if it["kind"] == "host-work"}


def steps_on_a_cpu(frame, calls_by_step):
    """In each step, the frame makes calls of the given lengths before one operator."""
    recording = Recording()
    for number, calls in enumerate(calls_by_step):
        with recording.range(f"step {number} decode"), recording.frames("a.py(1): step"):
            with recording.frames(frame):
                for ns in calls:
                    with recording.frames("<built-in function sum>"):
                        recording.now += ns
            with recording.operator("aten::mm"):
                recording.now += 10 * MS
    return read(recording)


@pytest.mark.parametrize(
    "quick, slow, ms",
    [([20 * US], [4 * MS], 0), ([MS], [8 * MS], 1), ([20 * US], [200 * US] * 20, 4 / 3)],
)
def test_pauses_on_a_cpu_are_no_functions_cost_but_more_calls_are(quick, slow, ms):
    found = host_work(steps_on_a_cpu("a.py(9): commit", [quick, quick, slow] * 3))
    assert found == ({"a.py(9): commit": pytest.approx(ms * MS, rel=0.05)} if ms else {})


@pytest.mark.parametrize("folder", ["/tmp/torchinductor_root", "/cache"])
def test_no_one_is_told_to_make_generated_code_cheaper(folder):
    assert host_work(steps_on_a_cpu(f"{folder}/{GENERATED}", [[2 * MS]] * 5)) == {}


def test_a_small_model_before_a_large_one_is_launching():
    recording = Recording()
    with recording.range("step 0 decode"), recording.frames("a.py(1): run"):
        with recording.frames("a.py(5): encode"):
            for _ in range(400):
                recording.launch(("add", 2 * US))
                recording.now += 30 * US
        recording.launch(("gemm", 50 * MS))
    trace = read(recording)
    assert trace["findings"][0]["kind"] == "launch-bound" and host_work(trace) == {}


def test_a_wait_for_work_from_before_the_recording_is_no_sync():
    recording = Recording()
    recording.launch(("gemm", 10 * MS), call=None)
    with recording.range("step 0 decode"), recording.frames("a.py(1): run"):
        with recording.frames("a.py(5): wait"):
            recording.add(recording.now, 11 * MS, cat="cuda_runtime", name="cudaDeviceSynchronize")
            recording.now += 11 * MS
        recording.now += MS
        recording.launch(("gemm", 20 * MS))
        recording.add(recording.now, 21 * MS, cat="cuda_runtime", name="cudaDeviceSynchronize")
        recording.now += 21 * MS
    assert not read(recording)["account"]["sync"]


@pytest.mark.parametrize("name", ["nsight-eager.sqlite", "eager-shapes.json.gz"])
def test_an_eager_engine_has_no_fault_on_the_host_but_launching(name):
    (trace,) = report("trace", "report", H200 / name)["traces"]
    assert [it["kind"] for it in trace["findings"]] == ["launch-bound", "small-kernels"]


def test_a_graph_server_is_not_judged_by_the_step_that_warms_it_up():
    (trace,) = report("trace", "report", H200 / "nsight-graph.sqlite")["traces"]
    assert trace["stages"][0]["bound"] == "device"
