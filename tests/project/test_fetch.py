"""A build that cannot fetch its npm packages says why."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import ROOT, write

# Like the real one, it keeps its reason to itself when told to be silent.
FAILING_NPM = """
#!/bin/sh
case "$*" in *silent*) ;; *) echo "npm error code ENOTCACHED" >&2 ;; esac
exit 1
"""


@pytest.mark.parametrize("folder", ["grammars", "web"])
def test_meson_shows_the_reason_that_npm_gave(folder):
    shutil.copytree(ROOT / folder, f"source/{folder}", ignore=shutil.ignore_patterns("vendor"))
    shutil.copy(ROOT / "meson.build", "source")
    for entry in ROOT.iterdir():
        if not Path("source", entry.name).exists():
            Path("source", entry.name).symlink_to(entry)
    npm = write("bin/npm", FAILING_NPM).resolve()
    npm.chmod(0o755)
    done = subprocess.run(
        ["meson", "setup", "build", "source"],
        env={**os.environ, "PATH": f"{npm.parent}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "ENOTCACHED" in done.stdout
    assert f"{folder}/meson.build" in done.stdout and not Path("source", folder, "vendor").exists()
