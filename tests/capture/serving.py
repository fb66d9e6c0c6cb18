"""Servers that run for the length of a test, and captures on them."""

import os
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from support import run

CONTROL = "control"


@contextmanager
def running(command, log, env=None):
    """Starts a server, whose control folder is the test's own, and ends it as Docker would."""
    with open(log, "w") as output:
        server = subprocess.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=subprocess.STDOUT,
            env={**os.environ, "PATCH_EXECUTOR_CONTROL": os.path.abspath(CONTROL), **(env or {})},
        )
    try:
        yield server
    finally:
        server.terminate()
        try:
            server.wait(timeout=30)
        finally:
            server.kill()
            print(Path(log).read_text()[-4000:])  # pytest shows it only for a failure.


def wait_until(condition, *servers, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert all(server.poll() is None for server in servers), "a server has ended"
        assert time.monotonic() < deadline
        time.sleep(0.01)


def capture(*options):
    """Takes a capture, and returns the path of each rank's trace."""
    done = run("capture", "--control", CONTROL, "--timeout", 60, *options)
    paths = done.out.splitlines()
    by_rank = {int(re.search(r"-rank-(\d+)", Path(path).name)[1]): Path(path) for path in paths}
    assert len(by_rank) == len(paths), paths
    return by_rank


def steps_in(events):
    """The number and stage of each recorded step, in order of time."""
    ranges = sorted((e for e in events if e.get("cat") == "user_annotation"), key=lambda e: e["ts"])
    labels = (re.fullmatch(r"step (\d+)(?: (\w+))?", event["name"]) for event in ranges)
    return [(int(label[1]), label[2]) for label in labels if label]
