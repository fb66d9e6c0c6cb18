import random
import sys
from pathlib import Path

import pytest
from support import OPTIMISED, POWERLESS, SAMPLE, check_case, check_failure, run, write

GOOD = SAMPLE.read_bytes()
CALL = "torch.profiler.profile(«with_stack=True»)\n"


def nested(levels):
    return "".join(" " * level + "if a:\n" for level in range(levels)) + " " * levels + "pass\n"


@pytest.mark.parametrize(
    "content, words",
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \n", "empty"),
        (b"\x7fELF\0\0", "binary"),
        (bytes(random.Random(1).choices(range(1, 256), k=4096)), "error"),
        (GOOD.decode().encode("utf-16"), "UTF-16"),
        (GOOD.decode().encode("utf-16-le"), "UTF-16"),
        (b"# coding: utf-7\n" + GOOD, "ASCII-compatible"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_not_source(content, words):
    check_failure(content, None, words)


@pytest.mark.parametrize(
    "tail, words",
    [
        ("<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n", "conflict"),
        ("f(\n<<<<<<< HEAD\n)\n", "conflict"),
        ("x = 'a\n", "string is never closed"),
        ('x = """a\n', "string is never closed"),
        ("x = f'{a'\n", "never closed"),
        ("x = (1,\n", "'(' is never closed"),
        ("x = (1]\n", "does not close"),
        ("x = 1)\n", "closes nothing"),
        ("x = 1 \\\n", "backslash"),
        ("x = 1\n  y = 2\n", "unexpected indentation"),
        ("if a:\n    b\n  c\n", "no outer level"),
        ("if a:\n\tb\n        c\n", "tabs"),
        ("def cut_short():\n", "no indented block"),
        ("def cut_short()", "lacks its ':'"),
        ("@cut_short\n", "no def"),
        ("try:\n    cut_short\n", "no except"),
        ("x = 1\nelse:\n    y\n", "continues no statement"),
        ("x = $y\n", "does not allow"),
        pytest.param(nested(100), "100 indentation levels", id="indents"),
        pytest.param("(" * 201 + ")" * 201, "200 open brackets", id="brackets"),
        ("torch.profiler.profile(a=)\n", "invalid syntax"),
        ("torch.profiler.profile(,)\n", "comma"),
        ("torch.profiler.profile(a=1, a=2)\n", "repeated keyword"),
        ("torch.profiler.profile(a=1, 2)\n", "positional"),
        ("def f(self):\n    enable_torch_trace = a b\n", "invalid syntax"),
    ],
)
def test_what_cpython_rejects(tail, words):
    content = GOOD + tail.encode()
    with pytest.raises((SyntaxError, MemoryError)):
        compile(content, "in.py", "exec")
    done = check_failure(content, None, words)
    place = next(line for line in done.err.splitlines() if ": error: " in line).split(":")
    assert place[0] == "in.py" and int(place[1]) > GOOD.count(b"\n") and int(place[2]) >= 1


@pytest.mark.parametrize(
    "source",
    [
        "def f(x): return *[None] * 3, x\n",
        "s = f'{x:=.2f}'\n",
        "def f():\n    x = (a.\nb)\n",
        "s = '''\n<<<<<<< HEAD\n'''\n",
        pytest.param(nested(99), id="indents"),
        pytest.param("(" * 200 + ")" * 200 + "\n", id="brackets"),
        pytest.param("def f():\n    a\n" + "    # comment\n" * 20000 + "    b\n", id="comments"),
        "x = 1  # comment\ry = 2\n",
    ]
    + ["def f[T = int](): pass\n", "s = f'{d['a']:{w}}{f'{x  # note\n}'}'\n"]
    * (sys.version_info >= (3, 13)),
)
def test_what_only_the_grammar_would_stumble_on(source):
    check_case(source + CALL, "--patch", "with-stack")


def test_strict_parses_everything():
    write("in.py", GOOD + b"a b\n")
    run("--source", "in.py", "--dry-run")
    check_failure(GOOD + b"a b\n", None, "invalid syntax", "--strict")
    run("--source", SAMPLE, "--dry-run", "--strict")


def test_absent_folder_and_unreadable():
    assert "No such file" in run("--source", "absent.py", "--dry-run", code=1).err
    assert "folder" in run("--source", ".", "--dry-run", code=1).err
    write("in.py", GOOD).chmod(0)
    assert "denied" in run("--source", "in.py", "--dry-run", before=POWERLESS, code=1).err


@pytest.mark.parametrize(
    "unit, count, words",
    [
        (b"a\n", (8 << 20) + 1, "16 MiB"),
        (b"a\n", 8 << 20, "found no call"),
        (b"(", 16 << 20, "200 open"),
        (b"f'{", 5 << 20, "200 open"),
        (b"torch.profiler.profile ", 11000, "invalid syntax"),
        (b"torch.profiler.profile,", 400000, "256 KiB"),
        (b"import torch\n", 1200000, "found no call"),
    ],
)
def test_huge_input_fails_in_bounded_memory(unit, count, words):
    write("in.py", unit * count)
    done = run(
        "--source",
        "in.py",
        "--dry-run",
        code=1,
        program=OPTIMISED,
        before=("/usr/bin/time", "-o", "peak", "-qf", "%M"),
    )
    assert words in done.err and int(Path("peak").read_text()) < 256 << 10


def test_endless_input():
    assert "16 MiB" in run("--source", "/dev/zero", "--dry-run", code=1).err
