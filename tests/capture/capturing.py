"""Running `capture` beside a server, and a scripted stand-in for the server's side."""

import fcntl
import json
import os
import subprocess
import threading
import time
from pathlib import Path

from support import PROGRAM, report, run

BOOT = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
OPERATOR = {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 1, "tid": 1, "ts": 1, "dur": 1}
FRAME = {**OPERATOR, "cat": "python_function", "name": "engine.py(3): step"}
TRACE = json.dumps({"traceEvents": [OPERATOR, FRAME]})


def until(condition, seconds=90):
    """Waits for the condition to give something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def read_json(path):
    try:
        return json.loads(Path(path).read_text())
    except (OSError, ValueError):
        return None


def capture(*options, control="control", **more):
    return run("capture", "--control", control, *options, **more)


def capture_report(*options, control="control", **more):
    return report("capture", "--control", control, *options, **more)


class Background:
    """A `capture` that runs while the test does something to it, or to the server."""

    def __init__(self, *options, control="control", command="capture"):
        self.process = subprocess.Popen(
            [PROGRAM, command, "--control", control, "--format", "json", *map(str, options)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def result(self, code=0):
        out, err = self.process.communicate(timeout=120)
        assert self.process.returncode == code, err
        return json.loads(out)


class StandIn:
    """A process's folder, whose `script` is called with each request that chooses it."""

    def __init__(self, name, script=None, control="control", locked=True, **status):
        self.name, self.script, self.control = name, script, Path(control)
        self.folder = self.control / f"process-{name}"
        self.control.mkdir(mode=0o700, exist_ok=True)
        self.folder.mkdir()
        self.lock = (self.folder / "lock").open("w")
        if locked:
            fcntl.lockf(self.lock, fcntl.LOCK_EX)
        self.status = {
            **{"format": 1, "host": "node", "boot": BOOT, "pid": 7, "rank": 0, "steps": 100},
            **{"functions": ["Engine.step"], "idle": False, "problem": None, "capture": None},
            **{"helper": 3, "world": None, "role": "worker"},
        }
        self.publish(**status)
        self.requests = []
        self.stopped = threading.Event()
        self.thread = threading.Thread(target=self.watch)
        self.thread.start()

    def watch(self):
        while self.script and not self.stopped.wait(0.005):
            request = read_json(self.control / "request.json")
            if not request or request["pid"] not in (None, self.status["pid"]):
                continue
            if request["roles"] and self.status["role"] not in request["roles"]:
                continue
            if request["ranks"] is None or self.status["rank"] in request["ranks"]:
                self.requests.append(request)
                if self.state(request) not in ("done", "failed"):
                    self.script(self, request)

    def stop(self):
        self.stopped.set()
        self.thread.join()
        self.lock.close()

    def die(self):
        self.stopped.set()
        self.lock.close()

    def publish(self, **changes):
        self.status.update(changes)
        (self.folder / "new").write_text(json.dumps(self.status))
        os.replace(self.folder / "new", self.folder / "status.json")

    def state(self, request):
        answer = self.status["capture"]
        return answer["state"] if answer and answer["id"] == request["id"] else None

    def answer(self, request, state, **more):
        earlier = self.status["capture"] if self.state(request) else {"next": self.status["steps"]}
        self.publish(capture={**earlier, "id": request["id"], "state": state, **more})

    def agree(self, request):
        """Answers `ready`, and returns whether the start has come."""
        if not self.state(request):
            self.answer(request, "ready")
        return self.name in request["starts"]

    def result_folder(self, request):
        folder = self.folder / request["id"]
        folder.mkdir(exist_ok=True)
        return folder

    def finish(self, request, trace=TRACE, **more):
        if trace:
            (self.result_folder(request) / "trace.json").write_text(trace)
        first, steps = request["starts"].get(self.name, 0), request["steps"]
        answer = {"first": first, "last": first + steps - 1, "recorded": steps, "pause": 0.25}
        self.answer(request, "done", **{**answer, "file": "trace.json", **more})


def records(**result):
    def script(process, request):
        if process.agree(request):
            process.finish(request, **result)

    return script


def stays(state):
    """It gets this far, and no further unless it is told to finish."""

    def script(process, request):
        if not process.agree(request):
            return
        if not request["finish"]:
            process.answer(request, state)
        elif state == "recording":
            process.finish(request, recorded=1, notes=["it was told to finish"])
        elif state == "waiting":
            process.answer(request, "failed", cause="no-step", message="it was told to finish")

    return script


def fails(cause, message):
    def script(process, request):
        if process.agree(request):
            process.answer(request, "failed", cause=cause, message=message)

    return script
