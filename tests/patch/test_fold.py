"""`--dry-run --fold`: a diff for reading, in which each pasted helper is one line."""

import hashlib
import json
import os
import pty
import re
import subprocess

import pytest
from support import PROGRAM, ROOT, SAMPLE, git, patched, report, run, write

ENGINE = "def step(batch):\n    return batch\n"
LIVE = ("--patch", "live", "--set", "function=step")
PREVIEW = ("--source", "a.py", "--dry-run")
FOLD = re.compile(
    r"^([-+])\[def (\w+): (.+?), (\d+) lines, (\d+) bytes, sha256 (\w{16}); (.+)\]$", re.M
)


def headers(diff):
    return re.findall(r"^@@.*", diff, re.M)


def measure(content):
    return str(content.count(b"\n")), str(len(content)), hashlib.sha256(content).hexdigest()[:16]


def on_terminal(*arguments):
    ours, theirs = pty.openpty()
    with subprocess.Popen([PROGRAM, *arguments, "--color=never"], stdout=theirs) as process:
        os.close(theirs)
        seen = b""
        try:
            while more := os.read(ours, 65536):
                seen += more
        except OSError:  # That is how a terminal tells of its end.
            os.close(ours)
    assert process.returncode == 0
    return seen.decode().replace("\r\n", "\n")


@pytest.mark.parametrize("recipe", ["live", "nvtx", "window"])
@pytest.mark.parametrize(
    "source",
    [
        ENGINE,
        ENGINE.rstrip(),
        ENGINE.replace("\n", "\r\n"),
        "from os import *\n" + ENGINE,
        ENGINE + 'if __name__ == "__main__":\n    step(1)\n',
    ],
)
def test_a_fold_tells_the_truth(recipe, source):
    write("a.py", source.encode())
    options = (*PREVIEW, "--patch", recipe, "--set", "function=step")
    whole, folded = run(*options).out, run(*options, "--fold").out
    version = run("--version").out.split()[1]
    folds = FOLD.findall(folded)
    assert [fold[2] for fold in folds] == [f"runtime.py {version}"]
    for _, _, _, lines, size, digest, advice in folds:
        command = re.fullmatch("`patch-executor (.+)` prints it", advice)[1]
        assert measure(run(*command.split()).stdout) == (lines, size, digest)
    # Nothing but that function is hidden, and the lines keep their numbers.
    hidden = re.compile(r"(?ms)^\+def _patch_executor.*?^\+    return loader\[[^\n]*$")
    assert FOLD.sub("", folded) == hidden.sub("", whole)


def test_the_diff_of_an_executor_fits_on_a_screen():
    write("r/tensorrt_llm/__init__.py", "")
    source = SAMPLE.read_text().replace("batch", "scheduled_requests")
    write("r/tensorrt_llm/_torch/pyexecutor/py_executor.py", source)
    done = run("--package", "tensorrt_llm", "--root", "r", "--patch", "live", "--dry-run", "--fold")
    assert "+PyExecutor._forward_step = " in done.out
    assert (done.out + done.err).count("\n") <= 30


def test_it_is_the_default_only_for_text_on_a_terminal():
    write("a.py", ENGINE)
    whole, folded = run(*PREVIEW, *LIVE).out, run(*PREVIEW, *LIVE, "--fold").out
    assert on_terminal(*PREVIEW, *LIVE) == folded != whole
    assert on_terminal(*PREVIEW, *LIVE, "--fold=never") == whole
    assert json.loads(on_terminal(*PREVIEW, *LIVE, "--format=json"))["files"][0]["diff"] == whole
    assert report(*PREVIEW, *LIVE, "--fold")["files"][0]["diff"] == folded
    assert "--dry-run" in run("--source", "a.py", "--in-place", "--fold", code=2).err


@pytest.mark.parametrize("tool", [("git", "apply"), ("patch", "-p1", "-f", "-i")])
def test_only_the_whole_diff_applies(tool):
    git("init", "-q")
    file = write("a.py", ENGINE)
    write("folded", run(*PREVIEW, *LIVE, "--fold").stdout)
    write("whole", run(*PREVIEW, *LIVE).stdout)
    assert subprocess.call([*tool, "folded"]) != 0 and file.read_text() == ENGINE
    assert subprocess.call([*tool, "whole"]) == 0 and file.read_bytes() == patched(ENGINE, *LIVE)


def test_reverting_and_an_edit_below_a_helper():
    write("a.py", patched(ENGINE, *LIVE))
    for command in [("revert", *PREVIEW), (*PREVIEW, *LIVE, "--set", "stage=batch")]:
        folded = run(*command, "--fold").out
        assert headers(folded) == headers(run(*command).out) and folded.count("\n") < 30


def test_a_helper_that_is_not_ours_is_not_called_ours():
    write("live.py", run("show", "live.py").out + "import antigravity\n")
    write("live_graphs.py", run("show", "live_graphs.py").out)
    write("mine.yaml", run("show", "live").out)
    write("a.py", ENGINE)
    mine = ("--patch", "mine.yaml", "--set", "function=step")
    fold = FOLD.search(run(*PREVIEW, *mine, "--fold").out)
    function = rb"(?ms)^def _patch_executor.*?antigravity.*?^    return wrap\n"
    pasted = re.search(function, patched(ENGINE, *mine))
    assert fold[3] == "unknown version" and fold.group(4, 5, 6) == measure(pasted[0])
    assert FOLD.findall(run(*PREVIEW, *mine, "--fold").out)[1][2].startswith("vetting.py")
    assert "--fold=never" in fold[7] and "antigravity" in run(*PREVIEW, *mine, "--fold=never").out


def test_an_edited_helper_is_not_used_again():
    edited = patched(ENGINE, *LIVE, "--no-receipt").replace(b"import atexit", b"import this", 1)
    write("a.py", edited)
    folded = run(*PREVIEW, *LIVE, "--fold").out
    assert re.search(r"(?m)^\+\[def _patch_executor_runtime_v2: runtime.py", folded)
    assert '_patch_executor_live_v2 = _patch_executor_runtime_v2("live")' in folded


def test_the_readme_says_how_large_the_helper_is():
    stated = re.search(r"about ([\d,]+)\s+lines", (ROOT / "README.md").read_text())[1]
    assert int(stated.replace(",", "")) == pytest.approx(patched(ENGINE, *LIVE).count(b"\n"), 0.2)
