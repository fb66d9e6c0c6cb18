"""The helpers on stand-ins that enforce how torch_npu and TensorPlay differ from torch."""

from pathlib import Path

import pytest
from support import read_trace, wrap_and_run, write

RECORD_FUNCTION = """
import contextlib
@contextlib.contextmanager
def record_function(name):
    print("record", name)
    yield
"""
NVTX = """
def range_push(text): print("push", text)
def range_pop(): print("pop")
def range_start(text): return print("start", text) or text
def range_end(handle): print("end", handle)
"""
NPU_PROFILER = """
import json
def supported_activities(): return {"CPU", "NPU"}
class profile:
    def __init__(self, *, activities, with_stack): self.events = [sorted(activities), with_stack]
    def start(self): self.events.append("start")
    def stop(self): self.events.append("stop")
    def export_chrome_trace(self, path):
        if path.endswith(".json"):  # For any other name it fails without raising.
            json.dump(self.events, open(path, "w"))
"""
TENSORPLAY_PROFILER = """
import json
def supported_activities(): return {"CPU", "CUDA"}
class profile:
    def __init__(self, *, activities, with_stack): self.events = [sorted(activities), with_stack]
    def __enter__(self): self.events.append("start")
    def __exit__(self, kind, value, traceback): self.events.append("stop")
    def export_chrome_trace(self, path, torch_compat=False):
        json.dump(self.events if torch_compat else [], open(path, "w"))
"""
PROGRAM = """
import asyncio, sys
def step(): print("step")
async def later(n): await asyncio.sleep(0)
async def overlap(): await asyncio.gather(later(1), later(2))
if __name__ == "__main__":
    assert not {"torch", "torch_npu", "tensorplay"} & set(sys.modules)
    step(), asyncio.run(overlap())
"""


@pytest.fixture(autouse=True)
def stand_ins(scratch):
    write("torch/__init__.py", "")
    write("torch/profiler.py", RECORD_FUNCTION)
    write("torch_npu/__init__.py", "from . import npu")
    write("torch_npu/npu/__init__.py", "from . import mstx")
    write("torch_npu/npu/mstx.py", NVTX[NVTX.index("def range_start") :])
    write("torch_npu/profiler.py", NPU_PROFILER)
    write("tensorplay/profiler.py", TENSORPLAY_PROFILER + RECORD_FUNCTION)
    for package in ("torch", "tensorplay"):
        write(f"{package}/cuda/nvtx.py", NVTX)


@pytest.mark.parametrize("backend, device", [("torch_npu", "NPU"), ("tensorplay", "CUDA")])
def test_window(backend, device):
    wrap_and_run(PROGRAM, "--patch=window", "--set=function=step", f"--set=backend={backend}")
    (trace,) = Path("traces").glob("*.json.gz")
    assert read_trace(trace) == [["CPU", device], True, "start", "stop"]


@pytest.mark.parametrize(
    "backend, expected",
    [
        ("torch", "record step|push step|step|pop|record 1|push 1|record 2|start 2|pop|end 2|"),
        (
            "tensorplay",
            "record step|push step|step|pop|record 1|push 1|record 2|start 2|pop|end 2|",
        ),
        (
            "torch_npu",
            "record step|start step|step|end step|record 1|start 1|record 2|start 2|end 1|end 2|",
        ),
    ],
)
def test_nvtx(backend, expected):
    output = wrap_and_run(
        PROGRAM,
        f"--set=backend={backend}",
        "--patch=nvtx",
        "--set=function=step",
        "--patch=nvtx",
        "--set=function=later",
        "--set=label={n}",
    )
    assert output.replace("\n", "|").endswith(expected)


def test_a_backend_that_is_not_installed_does_not_stop_the_program():
    Path("torch_npu/profiler.py").unlink()
    output = wrap_and_run(
        PROGRAM, "--patch=window", "--set=function=step", "--set=backend=torch_npu"
    )
    assert "could not start" in output and "\nstep\n" in output


def test_a_label_reaches_nvtx_as_it_is():
    label = "\"a\" 'b' \\n \n é 表"
    output = wrap_and_run(PROGRAM, "--patch=nvtx", "--set=function=step", f"--set=label={label}")
    assert f"push {label}\nstep\n" in output
