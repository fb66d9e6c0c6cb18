"""The helpers on stand-ins that enforce how torch_npu and TensorPlay differ from torch."""

from pathlib import Path

import pytest
from support import patched, read_trace, run_ranks, wrap_and_run, write

RECORD_FUNCTION = """
import contextlib
@contextlib.contextmanager
def record_function(name):
    print("record", name)
    yield
"""
TORCH = """
class _C:
    class _autograd:
        def _record_function_with_args_enter(name): print("record", name)
        def _record_function_with_args_exit(handle): pass
"""
NVTX = """
def range_push(text): print("push", text)
def range_pop(): print("pop")
def range_start(text): return print("start", text) or text
def range_end(handle): print("end", handle)
"""
NPU_PROFILER = """
import json, multiprocessing, os, threading
def tensorboard_trace_handler(dir_name, analyse_flag=True):
    assert not analyse_flag
    return lambda: os.mkdir(f"{dir_name}/worker_ascend_pt")
def supported_activities(): return {"CPU", "NPU"}
class profile:
    def __init__(self, *, activities, with_stack, on_trace_ready=None):
        self.events, self.ready = [sorted(activities), with_stack], on_trace_ready
    def start(self):
        self.thread = threading.get_ident()
        self.events.append("start")
    def stop(self):
        assert self.thread == threading.get_ident()
        self.events.append("stop")
        if self.ready: self.ready()
    def export_chrome_trace(self, path):
        if multiprocessing.current_process().daemon: return
        if path.endswith(".json"):  # For any other name it fails without raising.
            json.dump(self.events, open(path, "w"))
"""
TENSORPLAY_PROFILER = """
import json
SESSIONS = []
def supported_activities(): return {"CPU", "CUDA"}
class profile:
    def __init__(self, *, activities, with_stack): self.events = [sorted(activities), with_stack]
    def __enter__(self): self.events.append("start")
    def __exit__(self, kind, value, traceback):
        self.events.append("stop" if SESSIONS else "no device events")
        SESSIONS.append(self)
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
    write("torch/__init__.py", TORCH)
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


NPU_WINDOW = ("--patch=window", "--set=function=step", "--set=backend=torch_npu")


def with_main(main):
    head = "import multiprocessing, os, threading, time\ndef step(): pass\n"
    return f"{head}if __name__ == '__main__':\n    {main}\n"


def test_torch_npu_keeps_its_raw_data_in_a_daemon():
    main = "p = multiprocessing.Process(target=step, daemon=True); p.start(); p.join()"
    output = wrap_and_run(with_main(main), *NPU_WINDOW)
    assert Path("traces/worker_ascend_pt").is_dir() and "profiler.analyse(" in output


@pytest.mark.parametrize("other", ["", "t = threading.Thread(target=step); t.start(); t.join()"])
def test_a_profiler_that_is_bound_to_its_thread_says_so_where_it_lost_a_call(other):
    output = wrap_and_run(with_main(f"step(); {other}"), *NPU_WINDOW)
    assert "wrote " in output and ("one thread only" in output) == bool(other)


@pytest.mark.parametrize(
    "main, written",
    [
        ("t = threading.Thread(target=step); t.start(); t.join()", True),
        (
            "step(); t = threading.Thread(target=step.stop_profiler); t.start(); t.join(); "
            "time.sleep(.2); os._exit(0)",
            True,
        ),
        (
            "threading.Thread(target=lambda: (step(), time.sleep(99)), daemon=True).start(); "
            "time.sleep(1)",
            False,
        ),
    ],
    ids=["its thread ends", "the main thread is asked", "a daemon thread at exit"],
)
def test_it_is_stopped_only_on_its_own_thread(main, written):
    output = wrap_and_run(with_main(main), *NPU_WINDOW)
    assert len(list(Path().glob("traces/*.gz"))) == written
    assert written or "it is lost" in output


def test_windows_in_two_modules_share_one_profiler():
    write("other.py", patched("def step(): pass", *NPU_WINDOW))
    output = wrap_and_run(with_main("import other; step(); other.step()"), *NPU_WINDOW)
    assert output.count("skipped, because another profiler is running") == 1
    assert len(list(Path("traces").iterdir())) == 1


@pytest.mark.parametrize(
    "setting, lines",
    [
        ("start=0", ["armed for calls 0 to 4", "starting at call 0 on rank 0", "wrote "]),
        ("start=3", ["armed for calls 3 to 7", "never ran: it starts at call 3"]),
        ("ranks=1", ["armed for calls 0 to 4", "skipped, because rank 0 is not chosen"]),
    ],
)
def test_a_window_says_what_became_of_it(setting, lines):
    output = wrap_and_run(with_main("step()"), *NPU_WINDOW, f"--set={setting}").splitlines()
    assert len(output) == len(lines) and all(map(str.__contains__, output, lines))


def test_a_range_that_never_ran_says_so():
    assert "never ran" in wrap_and_run(with_main("pass"), "--patch=nvtx", "--set=function=step")


def test_an_inherited_rank_loses_to_the_nearer_launcher():
    write("main.py", patched(with_main("step()"), *NPU_WINDOW, "--set=ranks=all"))
    launch = "import os, subprocess, sys\nsubprocess.run([sys.executable, 'main.py'], env=ENV)"
    write("mpirun.py", launch.replace("ENV", "{**os.environ, 'OMPI_COMM_WORLD_RANK': '3'}"))
    write("torchrun.py", launch.replace("ENV", "{**os.environ, 'RANK': '5'}"))
    assert "on rank 3" in run_ranks("mpirun.py", [0])[0]
    assert "on rank 5" in run_ranks("torchrun.py", [""], {"OMPI_COMM_WORLD_RANK": "0"})[0]
