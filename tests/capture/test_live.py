"""What the live recipe does to a process while nothing is asked of it."""

import json
import os
from pathlib import Path

import pytest
from support import needs_root, wrap_and_run

LIVE = ("--patch=live", "--set=function=step", "--set=stage=1 / 0")
PROGRAM = """
import glob, json, os, signal, sys, threading, time
def step(n): return n + 1
def statuses(): return [json.load(open(f)) for f in glob.glob("control/process-*/status.json")]
def wait_for(test):
    deadline = time.monotonic() + 60
    while not test():
        assert time.monotonic() < deadline
        time.sleep(.01)
if __name__ == "__main__":
    assert [step(n) for n in range(3)] == [1, 2, 3]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL and "torch" not in sys.modules
    MORE
"""


def run_live(more="pass", **variables):
    variables = {"PATCH_EXECUTOR_CONTROL": "control", **variables}
    return wrap_and_run(PROGRAM.replace("MORE", more), *LIVE, env=variables)


def test_it_is_listed_while_it_lives_and_leaves_nothing():
    wait = "wait_for(lambda: [status for status in statuses() if status['steps'] == 3])"
    output = run_live(f"{wait}; print(json.dumps(statuses()))")
    armed, listed = output.splitlines()
    (status,) = json.loads(listed)
    assert "armed" in armed and (status["functions"], status["capture"]) == (["step"], None)
    assert Path("control").stat().st_mode & 0o777 == 0o700 and not os.listdir("control")


def test_a_step_inside_a_step_counts_once_and_one_that_it_scheduled_counts_too():
    program = PROGRAM.replace("return n + 1", "return step(n - 1) + 1 if n else note()")
    program = program.replace("def statuses", """import contextvars
tasks = []
def note(): return tasks.append(contextvars.copy_context()) or 1
def statuses""")
    wait = "tasks[0].run(step, 5); wait_for(lambda: [it for it in statuses() if it['steps'] == 4])"
    wrap_and_run(program.replace("MORE", wait), *LIVE, env={"PATCH_EXECUTOR_CONTROL": "control"})


def test_an_idle_process_has_compiled_none_of_what_records():
    names = "[it.rpartition('.')[2] for it in sys.modules if it.startswith('_patch_executor')]"
    loaded = run_live(f"wait_for(statuses); print(*{names})").splitlines()[-1].split()
    assert "listener" in loaded and not {"capture", "backends", "window", "lines"} & set(loaded)


def test_off_leaves_the_function_alone():
    more = "assert not vars(step) and threading.active_count() == 1"
    assert not run_live(more, PATCH_EXECUTOR_LIVE="off") and not Path("control").exists()


def test_it_comes_back_after_its_folder_is_deleted():
    output = run_live("wait_for(statuses); os.system('rm -r control'); step(3); wait_for(statuses)")
    assert "Traceback" not in output


@pytest.mark.parametrize(
    "mode, owner, words",
    [(0o777, -1, "everyone can write"), pytest.param(0o700, 4321, "user 4321", marks=needs_root)],
)
def test_an_unsafe_folder_is_refused(mode, owner, words):
    Path("control").mkdir()
    os.chmod("control", mode), os.chown("control", owner, -1)
    assert words in run_live("time.sleep(1); assert not statuses()")
