"""The whole path on a GPU: patch, capture and report. What needs no device also runs on a CPU."""

import gzip
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import time
from collections import Counter
from pathlib import Path

import pytest
from engines import ENVIRONMENT, STEPS, read_report, started
from support import SAMPLE, needs_torch, run

pytestmark = needs_torch

CPU = pytest.param("cpu", marks=pytest.mark.recording)
GPU = pytest.param("cuda", marks=pytest.mark.gpu)
on_both = pytest.mark.parametrize("device", [CPU, GPU], scope="module")
on_gpu = pytest.mark.parametrize("device", [GPU], scope="module")

LAYERS = 4
IDLE_SECONDS = 15
# The bytes of a number, and the model's width, inner width and vocabulary.
SIZES = {"cuda": (2, 4096, 12288, 32000), "cpu": (4, 128, 512, 512)}
ON_THE_HOST = {"host-work", "launch-bound", "sync"}
GATE, UP = "gate = functional.silu(self.gate(x))", "up = self.up(x)"
LINEAR_LINES = {
    "q, k, v = self.qkv(x).view(BATCH, 1, 3, HEADS, -1).permute(2, 0, 3, 1, 4)",
    "return self.out(seen.transpose(1, 2).reshape(x.shape))",
    GATE,
    UP,
    "return self.down(gate * up)",
    "return self.head(x[:, -1])",
}


@pytest.fixture
def say(capsys):
    def show(text):
        with capsys.disabled():
            print(f"\n{text}")

    return show


def check_work(trace, device):
    """Every step has its kernels, or on a CPU its operators."""
    assert trace["has_device"] == (device == "cuda")
    assert len(trace["steps"]) == STEPS
    assert all(step["device_ns"] > 0 for step in trace["steps"]), trace["steps"]
    products = sum(row["count"] for row in trace["calls"] if row["category"] == "gemm")
    assert products >= STEPS * (5 * LAYERS + 1)


def lines_of_model(trace, engine):
    """How often each kernel ran at each line. That line of the engine's file must have its text."""
    text = engine.script.read_text().splitlines()
    counts = Counter()
    for row in trace["calls"]:
        if row["module"] and row["line"]:
            assert text[row["line"] - 1].strip() == row["source"], row
            # In a graph, a copy's name may not say which kinds of memory it was between.
            name = re.sub(r"^(Memcpy|Memset) .*", r"\1", row["name"])
            counts[row["source"], row["module"], name] += row["count"]
    return counts


@pytest.fixture(scope="module")
def eager_lines(device, tmp_path_factory):
    with started(tmp_path_factory.mktemp("eager"), device, "eager") as engine:
        # A busy CPU interrupts operators, and then only their shapes show that they are alike.
        trace = engine.report("--lines", *["--shapes"] * (device == "cpu"))
    assert [row for row in trace["calls"] if row["module"] and not row["line"]] == []
    return lines_of_model(trace, engine)


@on_both
def test_the_default_edits_give_kernels_with_frames(device):
    run("--source", SAMPLE, "--output", "py_executor.py")
    program = (
        "import torch, py_executor\n"
        f"with torch.device({device!r}): py_executor.PyExecutor(rank=0).run(iterations=8)"
    )
    wish = {"TLLM_TORCH_PROFILE_TRACE": "trace.json", "TLLM_PROFILE_START_STOP": "2-5"}
    env = {**os.environ, **ENVIRONMENT, **wish}
    subprocess.run([sys.executable, "-c", program], env=env, check=True, timeout=120)
    trace = read_report("trace.json")
    assert (trace["has_device"], trace["has_frames"]) == (device == "cuda", True)
    assert trace["unattributed_ns"] == 0
    in_model = [row for row in trace["calls"] if row["module"]]
    assert {row["module"] for row in in_model} == {"Linear", "ReLU"}
    assert all(row["code"].endswith(": _forward_step") for row in in_model), in_model


@on_both
def test_ten_captures_in_a_row_all_have_kernels(device, tmp_path):
    with started(tmp_path, device, "graph") as engine:
        for _ in range(10):
            check_work(engine.report(), device)


@on_gpu
def test_a_healthy_graph_has_no_finding_about_the_host(device, tmp_path):
    with started(tmp_path, device, "graph") as engine:
        true_ns = engine.step_ns()
        trace = engine.report()
    (stage,) = trace["stages"]
    assert trace["graph_ns"] > 0.9 * trace["device_ns"]
    assert [each for each in trace["findings"] if each["kind"] in ON_THE_HOST] == []
    assert stage["bound"] == "device"
    assert stage["unrecorded_wall_ns"] == pytest.approx(true_ns, rel=0.1)


@on_gpu
def test_an_eager_engine_is_bound_by_launching(device, tmp_path):
    with started(tmp_path, device, "eager") as engine:
        trace = engine.report()
    (stage,) = trace["stages"]
    busy_ns = stage["busy_ns"] / stage["steps"]
    assert stage["unrecorded_wall_ns"] > 1.25 * busy_ns, "the engine is too large for this GPU"
    assert (stage["bound"], trace["findings"][0]["kind"]) == ("host", "launch-bound")
    assert trace["findings"][0]["ns"] <= stage["unrecorded_wall_ns"] < stage["median_wall_ns"]


@on_both
def test_planted_host_work_is_the_first_finding(device, tmp_path):
    with started(tmp_path, device, "graph", "host") as engine:
        trace = engine.report()
    first, (stage,) = trace["findings"][0], trace["stages"]
    assert first["kind"] == "host-work" and first["code"].endswith(": update_statistics"), first
    assert stage["bound"] == "host" and stage["unrecorded_wall_ns"] > 0


@on_gpu  # On a busy CPU, any layer may be the slow one.
def test_a_planted_slow_layer_is_the_first_finding(device, tmp_path):
    with started(tmp_path, device, "graph", "slow-layer", graphs=True) as engine:
        first = engine.report()["findings"][0]
    assert first["kind"] == "slow-layer" and "Layer_2 takes" in first["summary"], first


@on_both
def test_each_linear_layer_has_its_own_line(eager_lines):
    assert {source for source, module, _ in eager_lines if module == "Linear"} == LINEAR_LINES
    at_up = {count for (source, _, _), count in eager_lines.items() if source == UP}
    assert min(at_up) == STEPS * LAYERS


@on_gpu
def test_graph_kernels_have_the_lines_of_the_eager_run(device, eager_lines, tmp_path):
    with started(tmp_path, device, "graph", graphs=True) as engine:
        trace = engine.report()
    assert trace["graph_ns"] > 0.9 * trace["device_ns"]
    assert lines_of_model(trace, engine) == eager_lines


@on_gpu
def test_on_two_streams_no_line_is_wrong_and_only_branches_lack_one(device, eager_lines, tmp_path):
    with started(tmp_path, device, "streams", graphs=True) as engine:
        trace = engine.report()
    assert trace["graph_ns"] > 0.9 * trace["device_ns"]
    lines = lines_of_model(trace, engine)
    assert lines - eager_lines == Counter()
    assert {source for source, _, _ in eager_lines - lines} <= {GATE, UP}


def can_run_inductor():
    """Triton builds an extension module as it starts."""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    header = Path(sysconfig.get_path("include"), "Python.h")
    return bool(importlib.util.find_spec("triton") and compiler and header.exists())


@on_both
def test_a_compiled_engine_is_captured_without_a_recompile(device, tmp_path, say):
    backend = "inductor" if device == "cuda" and can_run_inductor() else "aot_eager"
    if device == "cuda" and backend != "inductor":
        say("Inductor is NOT tested: it needs Triton, a C compiler and Python.h. Using aot_eager.")
    with started(tmp_path, device, backend, graphs=True) as engine:  # A recompile would end it.
        path = engine.capture("--steps", STEPS, "--lines")["path"]
    trace = read_report(path)
    assert sum(row["count"] for row in trace["calls"] if row["category"] == "gemm") > 0
    if device == "cuda":
        notes = json.loads(gzip.decompress(Path(path).read_bytes()))["patchExecutor"]
        assert notes["graph_notes"] == "on" and len(notes["graphs"]) == 1
        assert trace["graph_ns"] > 0.9 * trace["device_ns"]
    if backend == "inductor":
        fused = [row for row in trace["calls"] if row["name"].startswith("triton_")]
        assert all(row["is_compiled"] for row in fused), fused
        assert any(row["operator"] for row in fused), fused  # Inductor's source nodes.


@on_gpu
def test_a_compiled_model_in_a_graph_has_its_lines_layers_and_rates(device, tmp_path):
    assert can_run_inductor(), "this needs Triton, a C compiler and Python.h"
    with started(tmp_path, device, "inductor", graphs=True) as engine:
        trace = engine.report()
    lines = lines_of_model(trace, engine)
    assert {source for source, module, _ in lines if module == "Linear"} >= LINEAR_LINES
    assert {row["source"] for row in trace["calls"] if row["flops"]} == LINEAR_LINES
    (layers,) = [row for row in trace["layers"] if row["name"] == "Layer"]
    assert layers["instances"] == LAYERS and layers["most_ns"] < 1.2 * layers["least_ns"]


@on_both
def test_the_floor_is_under_the_step_and_near_its_products(device, tmp_path, say):
    with started(tmp_path, device, "graph") as engine:
        trace = engine.report()
    (stage,) = trace["stages"]
    size, width, inner, vocabulary = SIZES[device]
    assert stage["read_bytes"] == size * width * (LAYERS * (4 * width + 3 * inner + 2) + vocabulary)
    if device == "cuda":
        products_ns = sum(row["ns"] for row in trace["calls"] if row["category"] == "gemm") / STEPS
        say(f"the floor is {stage['floor_ns']} ns, and the products take {products_ns:.0f}")
        assert 0.5 * products_ns < stage["floor_ns"] < products_ns


@on_both
def test_a_watch_finds_planted_host_work_and_knows_the_floor(device, tmp_path):
    with started(tmp_path, device, "graph", "host") as engine:
        trace = engine.watch()
    found = [it["code"] for it in trace["findings"] if it["kind"] == "host-work"]
    assert found[0].endswith(": update_statistics"), trace["findings"]
    (stage,) = trace["stages"]
    assert stage["read_bytes"] and bool(stage["floor_ns"]) == (device == "cuda")


@on_gpu
def test_a_watch_of_a_healthy_graph_accuses_nothing_and_costs_little(device, tmp_path):
    with started(tmp_path, device, "graph") as engine:
        true_ns = engine.step_ns()
        trace = engine.watch()
    assert trace["findings"] == [] and trace["gpu_busy_percent"] > 70
    assert trace["stages"][0]["median_wall_ns"] == pytest.approx(true_ns, rel=0.05)


@on_gpu
def test_captures_with_idle_time_between_them_count_only_whole_steps(device, tmp_path, say):
    """After an idle time, PyTorch can lose the first kernels of a profile, and more in each."""
    with started(tmp_path, device, "eager") as engine:
        least_ns = []
        for _ in range(4):
            trace = engine.report()
            kernels = sum(row["count"] for row in trace["kernels"])
            say(f"{len(trace['steps'])} steps, {kernels} kernels; warnings: {trace['warnings']}")
            assert len(trace["steps"]) == STEPS or trace["warnings"]
            least_ns.append(min(step["device_ns"] for step in trace["steps"]))
            with engine.stopped():
                time.sleep(IDLE_SECONDS)
    assert min(least_ns) > 0.95 * max(least_ns)


@on_both
def test_a_limit_inside_the_capture_of_a_graph_harms_nothing(device, tmp_path):
    with started(tmp_path, device, "graph", "slow-capture", graphs=True) as engine:
        cut = engine.capture("--steps", 100, "--seconds", 1, "--max-memory", 65536)
        notes = "\n".join(cut["notes"])
        assert "only 1 of 100 steps were recorded, as the limit of 1 seconds was reached" in notes
        # On a device, stopping must wait for the step. On a CPU it need not.
        assert ("the last step had not returned" in notes) == (device == "cpu")
        trace = engine.report()
    check_work(trace, device)
    assert "Linear" in {row["module"] for row in trace["calls"]}  # The new graph was noted too.


@on_gpu
@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_detach_brings_the_step_back_within_five_percent(device, mode, tmp_path, say):
    with started(tmp_path, device, mode) as engine:

        def quietest_ns():  # Other load on the machine only ever adds time.
            return min(engine.step_ns() for _ in range(5))

        before = quietest_ns()
        engine.capture()
        attached = quietest_ns()
        check_work(engine.report("--detach"), device)
        detached = quietest_ns()
        say(
            f"{mode}: a step takes {before / 1e6:.3f} ms before a capture, "
            f"{attached / 1e6:.3f} after it, and {detached / 1e6:.3f} after one with --detach"
        )
        check_work(engine.report(), device)  # CUPTI comes back.
    assert detached <= 1.05 * before
