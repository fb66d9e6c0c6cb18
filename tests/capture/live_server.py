"""A server with the live recipe, on real PyTorch, that a test can give orders to."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

from capturing import Background, capture_report, read_json, until
from support import patched, read_trace, write

# Each line of standard input is Python, which the serving loop runs between two steps.
SERVER = """
import os, select, sys, torch

def step(n):
    return int(torch.ones(4, 4).sum()) + n

def serve():
    global calls
    while True:
        if select.select([0], [], [], 0.01)[0]:
            line = os.read(0, 4096)
            if not line:
                return
            exec(line, globals())
            print("ok", flush=True)
        elif calls:
            assert step(calls) == calls + 16
            calls -= 1

def fork_worker():
    import multiprocessing, time
    def work():
        while True:
            step(0)
            time.sleep(0.01)
    worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    worker.start()
    return worker

if __name__ == "__main__":
    calls = ENDLESS = 10**9
    serve()
"""
LIVE = ("--patch=live", "--set=function=step")
STAGE = "--set=stage='decode' if n % 4 else 'prefill'"
LONG = ("--steps=1000000", "--seconds=600")


class Server:
    def __init__(self, folder, source=SERVER, before=(), settings=(), stage=STAGE):
        self.control = self.own_control = Path(folder, "control")
        self.log = Path(folder, "log")
        script = write(Path(folder, "server.py"), patched(source, *LIVE, stage, *settings))
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*before, sys.executable, script],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                cwd=folder,
                env={"PATH": os.environ["PATH"], "PATCH_EXECUTOR_CONTROL": str(self.control)},
            )
        self.do("torch.set_num_threads(1)")

    def do(self, code):
        print(code, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "ok\n", self.log.read_text()

    def stop(self):
        self.process.kill()
        self.process.communicate()

    def status(self, pid=None):
        statuses = map(read_json, self.control.glob("process-*/status.json"))
        return next((s for s in statuses if s and s["pid"] == (pid or self.process.pid)), {})

    def answer(self):
        return self.status().get("capture") or {}

    def capture(self, *options, **more):
        return capture_report(*options, control=self.control, **more)

    @contextlib.contextmanager
    def recording(self, *options):
        """Gives a long capture, once the server is recording it."""
        with Background(*LONG, *options, control=self.control) as running:
            until(lambda: self.answer().get("state") == "recording")
            yield running

    def check_serving(self):
        """It makes steps, and can be captured."""
        self.do("calls = ENDLESS")
        (trace,) = self.capture("--steps=2", "--pid", self.process.pid)["traces"]
        assert [int(name.split()[1]) for name in steps_in(trace)] == steps_of(trace)
        assert trace["steps"] == 2


@contextlib.contextmanager
def serving(folder, **options):
    server = Server(folder, **options)
    try:
        yield server
    finally:
        server.stop()


def steps_in(trace):
    ranges = [event for event in read_trace(trace["path"]) if event.get("cat") == "user_annotation"]
    names = [event["name"] for event in sorted(ranges, key=lambda event: event["ts"])]
    return [name for name in names if name.startswith("step ")]


def steps_of(trace):
    return list(range(trace["first_step"], trace["last_step"] + 1))
