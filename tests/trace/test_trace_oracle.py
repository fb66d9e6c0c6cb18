"""`trace report` against the oracle, and against traces whose answer is known."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from kineto import LABELS, Recording, random_recording
from support import PROGRAM, ROOT, needs_torch, report, run, write
from trace_agreement import compare

TORCH_PROGRAM = """
import sys, torch
from torch.profiler import profile, record_function, schedule

model = torch.nn.TransformerEncoder(
    torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), 2, enable_nested_tensor=False
)
labelled = sys.argv[1] == "labelled"
with profile(with_stack=True, schedule=schedule(wait=0, warmup=1, active=3, repeat=1)) as profiler:
    for number, stage in enumerate(["decode", "prefill", "decode", "decode"]):
        with record_function(f"step {number} {stage}" if labelled else "forward"):
            loss = model(torch.randn(2, 8, 16)).sum()
        loss.backward()
        profiler.step()
profiler.export_chrome_trace("trace.json")
"""


def agreed(path):
    answer, faults = compare(PROGRAM, Path(path))
    assert faults == []
    return answer


def times(rows):
    return {row["name"]: row["ns"] for row in rows}


@needs_torch
@pytest.mark.parametrize(
    "mode, stages", [("labelled", ["prefill", "decode", "decode"]), ("plain", ["unknown"] * 3)]
)
def test_traces_that_pytorch_writes(mode, stages):
    subprocess.run([sys.executable, write("main.py", TORCH_PROGRAM), mode], check=True)
    answer = agreed("trace.json")
    assert [step.stage for step in answer.steps] == stages
    assert sum(len(piece.stack) > 5 for piece in answer.work) > 500


@pytest.mark.parametrize("writer", LABELS)
@pytest.mark.parametrize("npu", [False, True])
def test_generated_traces(writer, npu):
    first_seed = 100 * list(LABELS).index(writer)
    for seed in range(first_seed, first_seed + 4):
        name = f"{seed}.json.gz" if seed % 2 else f"{seed}.json"
        answer = agreed(random_recording(seed, writer, npu).write(Path(name)))
        assert answer.steps and any(piece.stack for piece in answer.work)


@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests/trace/cases").rglob("*.json*")), ids=lambda path: path.name
)
def test_our_own_cases(path):
    assert agreed(path).work


def lying_program(edit):
    """The program, given a slightly different trace than the oracle."""
    liar = Path("liar").resolve()
    write(liar, f'#!/bin/sh\nsed "{edit}" "$3" >lie.json\nexec {PROGRAM} $1 $2 lie.json $4\n')
    liar.chmod(0o755)
    return liar


def test_the_comparison_sees_each_table_of_the_hosts_time():
    recording = Recording()
    with recording.range("step 0 decode"), recording.range("sampling"):
        with recording.frames("a.py(1): f"):
            recording.launch(("ncclDevKernel_AllReduce", 1234))
            recording.launch(call="cudaStreamSynchronize")
            recording.now += 50_000
            recording.launch(("gemm", 9876))
    path = recording.write(Path("trace.json"))
    agreed(path)
    liar = lying_program(r"s/1\.234/1.235/; s/9\.876/9.877/; s/a\.py/b.py/")
    found = {fault.split()[1] for fault in compare(liar, path)[1] if fault.startswith("all:")}
    assert found >= {"idle", "waits", "host", "ranges", "median", "exposed:"}


def test_the_comparison_sees_one_nanosecond_and_one_frame():
    recording = Recording()
    with recording.frames("a.py(1): f"):
        recording.launch(("gemm", 1234))
    path = recording.write(Path("trace.json"))
    liar = lying_program(r"s/1\.234/1.235/; s/a\.py/b.py/")
    faults = "\n".join(compare(liar, path)[1])
    assert "device_ns: 1235, not 1234" in faults and "b.py(1): f" in faults


def linear(recording, module, ns):
    plumbing = "torch/nn/modules/module.py(1778): _call_impl"
    with recording.frames(f"nn.Module: {module}", plumbing, "engine/linear.py(7): apply"):
        with recording.frames("<built-in function linear>"):
            with recording.operator("aten::linear", "aten::mm"):
                recording.launch(("gemm", ns))


def test_modules_and_layers():
    recording = Recording()
    for number, ns in enumerate([100, 700, 200]):
        with recording.frames(f"nn.Module: DecoderLayer_{number}", "engine/model.py(40): forward"):
            linear(recording, f"QKVParallelLinear_{number}", ns)
            linear(recording, f"RowParallelLinear_{number}", 10)
            recording.launch(("norm", 1))
    (found,) = report("trace", "report", recording.write(Path("trace.json")))["traces"]
    assert times(found["ops"])["aten::mm"] == 1030
    assert [(row["name"], row["code"], row["module"], row["ns"]) for row in found["sites"]] == [
        ("gemm", "engine/linear.py(7): apply", "QKVParallelLinear", 1000),
        ("gemm", "engine/linear.py(7): apply", "RowParallelLinear", 30),
        ("norm", "engine/model.py(40): forward", "DecoderLayer", 3),
    ]
    layer = found["layers"][0]
    assert (layer["name"], layer["ns"], layer["instances"]) == ("QKVParallelLinear", 1000, 3)
    assert (layer["least_ns"], layer["median_ns"], layer["most_ns"]) == (100, 200, 700)


@pytest.mark.parametrize(
    "inner",
    [
        "torch/nn/functional.py(2900): layer_norm",
        "/usr/local/lib/python3.12/dist-packages/torch/_ops.py(1243): __call__",
        "triton/runtime/jit.py(390): <lambda>",
        "/tmp/torchinductor_root/ab/cabc4xyz.py(88): call",
        "<eval_with_key>.7(4): forward",
        "<string>(1): <lambda>",
        "contextlib.py(78): inner",
        "/usr/lib/python3.12/functools.py(900): wrapper",
        "<built-in method mm of type object at 0x7f17c92d5f40>",
        "<patch-executor>(12): wrapper",
    ],
)
@pytest.mark.parametrize(
    "own", ["engine/model.py(40): forward", "vllm/attention/ops/triton/decode.py(9): attend"]
)
def test_the_code_shown_is_the_innermost_that_is_no_plumbing(own, inner):
    recording = Recording()
    with recording.frames("engine/loop.py(3): run", own, inner):
        recording.launch(("gemm", 5))
    (found,) = report("trace", "report", recording.write(Path("trace.json")))["traces"]
    assert times(found["frames"]) == {own: 5}


def test_the_straggler_is_the_rank_that_waits_least():
    for rank, wait in enumerate([9000, 8000, 50, 9500]):
        recording = Recording(rank)
        with recording.range("step 0 decode"):
            recording.launch(("gemm", 10_000 - wait))
            recording.launch(("ncclDevKernel_AllReduce_Sum_bf16_RING_LL", wait))
        agreed(recording.write(Path(f"traces/{9 - rank}.pt.trace.json")))
    found = report("trace", "report", "traces")["traces"]
    waits = {each["rank"]: each["collective_ns"] for each in found}
    assert waits == {0: 9000, 1: 8000, 2: 50, 3: 9500}
    lines = run("trace", "report", "traces").out.lower().splitlines()
    assert any("straggler" in line and "rank 2" in line for line in lines)


def test_a_last_step_without_a_device_ends_with_its_last_operator():
    recording = Recording()
    with recording.range("step 0 decode"):
        pass
    with recording.operator("aten::linear", "aten::mm"):
        pass
    path = recording.write(Path("trace.json"))
    agreed(path)
    assert report("trace", "report", path)["traces"][0]["steps"][0]["wall_ns"] == 6 * 1001


def test_a_collective_of_torch_npu_stands_for_its_tasks():
    recording = Recording(npu=True)
    for number in range(2):
        with recording.frames("model.py(4): reduce"):
            start = recording.now
            flow = {"cat": "async_npu", "name": "torch_to_npu", "id": start}
            recording.add(start, None, ph="s", **flow)
            recording.add(start + 5, None, ph="f", pid=9, **flow)
            recording.add(start + 5, 900, name=f"hcom_allReduce__868_{number}_1", pid=9)
            recording.add(start, 70, name="hcom_allReduce_", pid=8)  # On the host: it has no flow.
            for offset, task in [(5, "SDMA"), (100, "Notify Wait"), (905, "SDMA")]:
                recording.add(start + offset, 20, name=task, pid=0, args={"Task Type": task})
    path = recording.write(Path("trace_view.json"))
    agreed(path)
    (found,) = report("trace", "report", path)["traces"]
    assert times(found["kernels"]) == {"hcom_allReduce": 1800, "SDMA": 40}
    assert times(found["frames"])["model.py(4): reduce"] == found["collective_ns"] == 1800
    assert found["devices"] == 1


@pytest.mark.parametrize("times", [{"ts": 1}, {"ts": None, "dur": 1}, {"ts": 1, "dur": 9e17}])
def test_a_kernel_that_cannot_be_timed_is_not_dropped_in_silence(times):
    kernel = {"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7}
    events = [{**kernel, "ts": 5, "dur": 2}, {**kernel, **times}]
    path = write("t.json", json.dumps({"traceEvents": events}))
    (trace,) = report("trace", "report", path)["traces"]
    assert trace["device_ns"] == 2000 and "is in no sum: 1 event" in trace["warnings"][0]
