"""Patching and running gpu_engine.py, and captures on it."""

import os
import signal
import site
import statistics
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from serving import running, wait_until
from support import report, run

SOURCE = Path(__file__).with_name("gpu_engine.py")
STEPS = 5
WARM_UP_STEPS = 10
STEADY_SECONDS = 1  # A capture times the steps only under a load that has lasted.
# PyTorch may be found through either of the first two, which each test's own settings hide.
ENVIRONMENT = {
    "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
    "PYTHONUSERBASE": site.getuserbase(),
    "OMP_NUM_THREADS": "1",
    "RANK": "0",
}


def read_report(path):
    (trace,) = report("trace", "report", path)["traces"]
    return trace


class Engine:
    def __init__(self, folder):
        self.folder = folder
        self.script, self.log = folder / SOURCE.name, folder / "steps.log"
        self.control = folder / "control"
        self.log.touch()
        self.process = None
        self.steps = []  # The start, the input and the tokens of each.
        self.bytes_read = 0

    def count_steps(self):
        """It reads only what is new, so as not to compete with the engine that it times."""
        with self.log.open("rb") as log:
            log.seek(self.bytes_read)
            for line in log.read().split(b"\n")[:-1]:
                self.steps.append(line.split(b" ", 2))
                self.bytes_read += len(line) + 1
        return len(self.steps)

    def run_for(self, count):
        """Waits for so many more steps, and returns them."""
        first = self.count_steps()
        wait_until(lambda: self.count_steps() >= first + count, self.process)
        return self.steps[first:]

    def step_ns(self):
        """The median of the next steps, by the engine's own clock."""
        starts = [int(start) for start, _, _ in self.run_for(300)]
        return statistics.median(end - start for start, end in zip(starts, starts[1:]))

    def capture(self, *options):
        """What `capture` says of the trace."""
        places = ["--control", self.control, "--output", self.folder / "traces"]
        (trace,) = report("capture", *places, "--timeout", 30, *options)["traces"]
        return trace

    def report(self, *options):
        return read_report(self.capture("--steps", STEPS, *options)["path"])

    def watch(self):
        places = ["--control", self.control, "--output", self.folder / "traces"]
        (trace,) = report("watch", *places, "--seconds", 3)["traces"]
        return read_report(trace["path"])

    @contextmanager
    def stopped(self):
        """Its device is idle meanwhile."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)
        self.run_for(WARM_UP_STEPS)

    def check_unharmed(self):
        """It still steps, and each input has always given its own tokens."""
        self.run_for(10)
        results = {(given, tokens) for _, given, tokens in self.steps}
        inputs, outputs = map(set, zip(*results))
        assert len(results) == len(inputs) == len(outputs), sorted(results)


@contextmanager
def started(folder, device, mode, fault="none", graphs=False):
    """An engine that is past its warm-up. Whatever the test does must leave it unharmed."""
    engine = Engine(folder)
    settings = ["function=Engine.step", 'stage="decode"', "model=self.model"]
    settings += ["graphs=true"] * graphs
    options = [word for setting in settings for word in ("--set", setting)]
    run("--source", SOURCE, "--output", engine.script, "--patch", "live", *options)
    command = [sys.executable, engine.script, device, mode, fault, engine.log]
    env = {**ENVIRONMENT, "PATCH_EXECUTOR_CONTROL": str(engine.control)}
    with running(command, folder / "output.log", env) as engine.process:
        engine.run_for(WARM_UP_STEPS)
        time.sleep(STEADY_SECONDS)
        yield engine
        engine.check_unharmed()
