"""A reader that leaves early, as `head` does."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from capturing import FRAME, OPERATOR, TRACE, StandIn, records
from support import PROGRAM, SAMPLE, patched, read_trace, write


def run_unread(*arguments, closed=("stdout",)):
    """Runs the program with the `closed` streams on a pipe that has no reader."""
    reading, writing = os.pipe()
    os.close(reading)
    streams = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE) | dict.fromkeys(closed, writing)
    done = subprocess.run([PROGRAM, *arguments], timeout=120, **streams)
    os.close(writing)
    return done


@pytest.mark.parametrize(
    "command",
    [
        "--help",
        "list",
        "schema",
        "show live.py",
        "scan a.py",
        "status patched.py",
        "--source a.py --dry-run",
        "--source a.py --output -",
        "--source a.py --output /dev/stdout",
        "revert --source patched.py --output -",
        "trace check t.json",
        "trace diff t.json t.json",
        "trace repair t.json --output -",
        "trace report t.json --output /dev/stdout",
        *(f"trace report t.json --format {each}" for each in ("text", "json", "folded", "html")),
    ],
)
def test_each_command_ends_quietly(command):
    write("a.py", SAMPLE.read_bytes())
    write("patched.py", patched(SAMPLE.read_bytes()))
    operators = [{**OPERATOR, "name": f"aten::op{n}", "ts": 2 * n} for n in range(500)]
    write("t.json", json.dumps({"traceEvents": [FRAME, *operators]}))
    done = run_unread(*command.split(), "--quiet")
    assert done.returncode == -signal.SIGPIPE and b"error" not in done.stderr


@pytest.mark.parametrize("closed", [("stdout",), ("stderr",), ("stdout", "stderr")])
def test_the_file_is_patched_all_the_same(closed):
    file = write("own/a.py", SAMPLE.read_bytes())
    done = run_unread("--source", file, "--in-place", closed=closed)
    assert done.returncode == (-signal.SIGPIPE if "stdout" in closed else 0)
    assert file.read_bytes() == patched(SAMPLE.read_bytes()) and os.listdir("own") == ["a.py"]


def test_an_error_of_another_cause_is_still_told():
    done = run_unread("--source", "absent.py", "--in-place", "--format", "json")
    assert done.returncode != 0 and b"absent.py: error" in done.stderr


def test_a_capture_is_finished_all_the_same():
    server = StandIn("a", records())
    done = run_unread("capture", "--control", "control", "-o", "out", closed=("stdout", "stderr"))
    server.stop()
    (trace,) = Path("out").iterdir()
    assert done.returncode == -signal.SIGPIPE and not Path("control/request.json").exists()
    assert read_trace(trace) == json.loads(TRACE)["traceEvents"]
