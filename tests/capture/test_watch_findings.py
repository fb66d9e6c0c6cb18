"""`watch` on small real engines, each with a fault that lies outside the step's own code."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from serving import CONTROL, running, wait_until
from support import needs_torch, run, write
from watching import assert_first_finding

pytestmark = [pytest.mark.serving, needs_torch]

ENGINE = """
import sys, threading, time, torch

def pack_blocks():
    while True:
        total = 0
        for block in range(200_000):
            total += block * block
        time.sleep(0.001)

class Engine:
    def __init__(self):
        self.model = torch.nn.Sequential(*[torch.nn.Linear(1024, 1024) for _ in range(6)])
        self.tree = [[] for _ in range(300_000)]
        self.recent = []

    def note_tokens(self):
        self.recent.append(list(map(list, [()] * 4000)))
        del self.recent[:-60]

    def step(self):
        with torch.no_grad():
            self.model(torch.ones(32, 1024)).argmax(-1)
        if "garbage" in sys.argv:
            self.note_tokens()

if __name__ == "__main__":
    torch.set_num_threads(1)
    engine = Engine()
    if "thread" in sys.argv:
        threading.Thread(target=pack_blocks, daemon=True).start()
    engine.step()
    print("ready", flush=True)
    while True:
        engine.step()
"""


@contextmanager
def engine(*faults):
    write("engine.py", ENGINE)
    run("--source=engine.py", "--in-place", "--patch=live", "--set=function=Engine.step")
    with running([sys.executable, "engine.py", *faults], "log") as server:
        wait_until(lambda: "ready" in Path("log").read_text(), server)
        yield server


def test_collections_are_found_and_the_code_that_starts_them_is_not_said_to_stall():
    with engine("garbage"):
        result = assert_first_finding(CONTROL, "gc")
    assert "stall" not in [finding["kind"] for finding in result["findings"]]


def test_a_busy_thread_is_found_at_its_line():
    with engine("thread"):
        result = assert_first_finding(CONTROL, "gil", "pack_blocks")
    assert "block" in Path("engine.py").read_text().splitlines()[result["findings"][0]["line"] - 1]


def test_another_process_on_the_same_core_starves_the_steps():
    core = {min(os.sched_getaffinity(0))}
    with engine() as server, running([sys.executable, "-c", "while True: pass"], "rival") as rival:
        os.sched_setaffinity(server.pid, core)
        os.sched_setaffinity(rival.pid, core)
        result = assert_first_finding(CONTROL, "cpu-starved")
    assert result["findings"][0]["percent"] > 40
