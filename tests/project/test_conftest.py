"""The rule that a skipped test fails in CI holds when the tests run in parallel."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT, write


@pytest.mark.parametrize("ci, code", [("true", 1), ("", 0)])
def test_a_skip_in_a_worker_fails_only_in_ci(ci, code):
    shutil.copy(ROOT / "tests/conftest.py", ".")
    write("test_a.py", "import pytest\ndef test_a(): pytest.skip()\n")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--numprocesses=1", "--basetemp=temporary"],
        env={**os.environ, "CI": ci},
        capture_output=True,
        text=True,
    )
    assert done.returncode == code and "1 skipped" in done.stdout
