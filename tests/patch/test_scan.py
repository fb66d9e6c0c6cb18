import importlib.util
import os
import pty
import subprocess
from pathlib import Path

import oracle
from support import POWERLESS, PROGRAM, SAMPLE, needs_torch, patched, report, run, write

PROFILERS = [f"{package}.profiler.profile" for package in ("torch", "torch_npu", "tensorplay")]


def test_lines():
    write("t/z.py", patched("torch.profiler.profile()\n", "--patch", "with-stack"))
    write(
        "t/a/b.py",
        """
        from torch_npu.profiler import profile as p
        class A:
            def f(self):
                p(with_stack=x), p(**y)
                p(with_stack=False)
    """,
    )
    write("t/notes.txt", "torch.profiler.profile()")
    assert run("scan", "t", "t/z.py").out.splitlines() == [
        "t/a/b.py:4: torch_npu.profiler.profile in A.f: stacks decided at run time, no receipt",
        "t/a/b.py:4: torch_npu.profiler.profile in A.f: stacks decided at run time, no receipt",
        "t/a/b.py:5: torch_npu.profiler.profile in A.f: stacks off, no receipt",
        "t/z.py:1: torch.profiler.profile in <module>: stacks on, has a receipt",
    ]
    assert report("scan", "t/notes.txt")["calls"] == [
        {
            "file": "t/notes.txt",
            "line": 1,
            "callee": "torch.profiler.profile",
            "function": "<module>",
            "stacks": "off",
            "receipt": False,
        }
    ]


def test_trouble_is_a_warning():
    write("t/good.py", SAMPLE.read_bytes())
    write("t/broken.py", "torch.profiler.profile(")
    write("t/closed.py", "").chmod(0)
    Path("t/closed").mkdir(0)
    Path("t/loop").symlink_to(".")
    os.mkfifo("t/fifo.py")
    result = report("scan", "t", before=POWERLESS)
    assert [call["file"] for call in result["calls"]] == ["t/good.py"]
    assert [w["file"] for w in result["warnings"]] == ["t/broken.py", "t/closed", "t/closed.py"]
    assert "t/good.py" in run("scan", "absent", "t", code=1).out


def test_progress_shows_only_on_a_terminal():
    ours, theirs = pty.openpty()
    subprocess.run([PROGRAM, "scan", SAMPLE], stderr=theirs, check=True)
    assert b"scanned 1" in os.read(ours, 4096) and "scanned" not in run("scan", SAMPLE).err


@needs_torch
def test_a_real_site_packages_gives_what_cpython_finds():
    site = Path(importlib.util.find_spec("torch").origin).parents[1]
    expected = []
    for path in site.rglob("*.py"):
        source = path.read_bytes()
        tree = oracle.parse(source) if b"profile" in source else None
        for call, callee in oracle.calls(tree, PROFILERS) if tree else []:
            expected.append((str(path), call.lineno, callee))
    result = report("scan", site)
    assert len(expected) > 5 and not result["warnings"]
    assert [(c["file"], c["line"], c["callee"]) for c in result["calls"]] == sorted(expected)
