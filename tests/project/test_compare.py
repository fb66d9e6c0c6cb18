"""The tool that compares two builds sees each kind of difference, and no other."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import PROGRAM, ROOT, write


def compare_with(afterwards):
    """Compares the program with itself, followed by a line of shell after each `trace repair`."""
    write("inputs/trace.json", '{"traceEvents": [{"ph": "X", "name": "a", "ts": 1, "dur": 2}]}')
    write("new", f'#!/bin/sh\n[ "$2" = repair ] || exec "{PROGRAM}" "$@"\n'
                 f'"{PROGRAM}" "$@"\n{afterwards}\n')
    Path("new").chmod(0o755)
    command = [sys.executable, ROOT / "tests/project/tools/compare.py", PROGRAM, "new", "inputs"]
    return subprocess.run(command, capture_output=True, text=True)


def test_like_programs_do_not_differ():
    done = compare_with("")
    assert (done.returncode, done.stdout) == (0, "0 of 17 commands differ\n")


@pytest.mark.parametrize(
    "afterwards, what",
    [
        ("echo more", "stdout"),
        ("echo more >&2", "stderr"),
        ("exit 7", "exit code"),
        ("echo >> repaired.json", "file repaired.json"),
    ],
)
def test_a_difference_is_listed(afterwards, what):
    done = compare_with(afterwards)
    command, difference, _, _, total = done.stdout.splitlines()
    assert command.startswith("trace repair ") and difference.startswith(f"  {what}: ")
    assert (done.returncode, total) == (1, "1 of 17 commands differ")
