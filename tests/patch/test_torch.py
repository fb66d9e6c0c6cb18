"""The samples under real PyTorch."""

import ast
import json
from pathlib import Path

import pytest
from support import SAMPLE, SAMPLES, needs_torch, run, run_ranks

pytestmark = needs_torch
CAPTURE = {"TLLM_TORCH_PROFILE_TRACE": "trace.json", "TLLM_PROFILE_START_STOP": "2-5"}


def frames(path):
    events = json.loads(Path(path).read_text())["traceEvents"]
    assert any(event.get("cat") == "cpu_op" for event in events)
    return [event["name"] for event in events if event.get("cat") == "python_function"]


def test_unpatched_both_ranks_export_and_there_are_no_frames():
    # One after the other, so that the shared file can be read.
    for rank in (0, 1):
        assert f"rank {rank} saved trace.json" in run_ranks(SAMPLE, [rank], CAPTURE)[0]
        assert frames("trace.json") == []


def test_patched_rank_0_alone_exports_frames_with_the_original_line_numbers():
    run("--source", SAMPLE, "--output", "py_executor.py")
    first, second = run_ranks("py_executor.py", env=CAPTURE)
    assert "saved" in first and "saved" not in second
    (line,) = [
        node.lineno
        for node in ast.walk(ast.parse(SAMPLE.read_text()))
        if getattr(node, "name", "") == "_forward_step"
    ]
    steps = [name for name in frames("trace.json") if name.endswith(": _forward_step")]
    assert len(steps) == 3
    assert all(name.endswith(f"py_executor.py({line}): _forward_step") for name in steps)


def test_two_ranks_are_refused_on_one_path():
    assert "corrupt" in run("--source", SAMPLE, "--dry-run", "--ranks", "0,1", code=1).err


@pytest.mark.parametrize(
    "shape, option, ranks",
    [
        ("path_per_rank", "0,1", [0, 1]),
        ("lazy_manager", "0", [0]),
        ("coroutine", "1", [1]),
    ],
)
def test_the_chosen_ranks_write_a_trace_each(shape, option, ranks):
    run("--source", SAMPLES / f"shapes/{shape}.py", "--output", "main.py", "--ranks", option)
    run_ranks("main.py", env=CAPTURE)
    traces = sorted(path.name for path in Path().glob("*.json"))
    assert traces == [f"trace-rank-{rank}.json" for rank in ranks]
    assert all(map(frames, traces))
