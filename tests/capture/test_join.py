"""How the helper's modules get into a patched file, and from there into a process."""

import ast
import itertools
import subprocess
import sys
from pathlib import Path

import pytest
from join import LOADING, PACKAGE, join
from support import (
    git,
    needs_torch,
    patched,
    read_trace,
    report,
    reverted,
    run,
    wrap_and_run,
    write,
)

ENGINE = "def f(): return 1\ndef g(): return 2\ndef h(): return 3\n"
ORDERS = list(itertools.permutations(["live", "nvtx", "window"]))
OURS = "sorted(name for name in sys.modules if name.startswith('_patch_executor_'))"


def recipe(name, function, *settings):
    return ["--patch", name, f"--set=function={function}", *(f"--set={s}" for s in settings)]


ALL = [
    *recipe("live", "f"),
    *recipe("nvtx", "f"),
    *recipe("window", "g"),
    *recipe("nvtx", "g"),
    *recipe("live", "h", "graphs=true"),
]


def python(script):
    write("main.py", script)
    environment = {"PATCH_EXECUTOR_CONTROL": "control"}
    command = [sys.executable, "main.py"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=60)
    assert done.returncode == 0, done.stderr
    return done


def standalone(name, **modules):
    """Writes a file whose `wrap` is that of the module `entry`, in a package of these modules."""
    for module, source in {"__init__": "", **modules}.items():
        folder = write(f"{name}-package/{module}.py", source).parent
    write(f"{name}.py", join("entry", folder))


def test_a_file_holds_each_module_once_whatever_recipes_it_has():
    at_once = patched(ENGINE, *ALL)
    one_by_one = patched(patched(ENGINE, *ALL[:6]), *ALL[6:])
    assert at_once == one_by_one == patched(at_once, *ALL)
    assert reverted(at_once) == ENGINE.encode()
    for path in [*LOADING, *PACKAGE.glob("*.py")]:
        ast.parse(path.read_text(), feature_version=(3, 9))
        assert at_once.count(path.read_bytes()) == 1


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_recipes_are_added_and_changed_in_any_order_by_a_diff_or_a_commit(order):
    write(".gitconfig", "[user]\nname = A\nemail = a@example.com\n")
    path = write("r/a.py", ENGINE)
    git("init", "-q", cwd="r"), git("add", ".", cwd="r"), git("commit", "-qm", "First", cwd="r")
    # The second round replaces each recipe's edits, also those that brought in the helper.
    for backend in ["torch", "torch_npu"]:
        for name in order:
            options = ["--source", path, *recipe(name, "f", f"backend={backend}")]
            write("diff", run(*options, "--dry-run").stdout)
            subprocess.run(["patch", "--quiet", "--output=previewed", path, "diff"], check=True)
            run(*options, "--in-place", "--commit")
            committed = git("show", "HEAD:a.py", cwd="r")
            assert committed == path.read_text() == Path("previewed").read_text()
            assert committed.count("\ndef _patch_executor_") == 1
            assert reverted(path.read_bytes()) == ENGINE.encode()
    at_once = [word for name in order for word in recipe(name, "f", "backend=torch_npu")]
    assert path.read_bytes() == patched(ENGINE, *at_once)


@pytest.mark.parametrize(
    "head, ending",
    [
        (b"", b"\r\n"),
        (b"# coding: latin-1\n# \xe9\n", b"\n"),
        (b"from __future__ import annotations\nfrom os import *\n", b"\n"),
        (b"compile = exec = open = len = dict = __import__ = None\n", b"\n"),
    ],
)
def test_the_files_form_and_names_do_not_reach_the_helper(head, ending):
    source = (head + ENGINE.encode()).replace(b"\n", ending)
    assert reverted(write("odd.py", patched(source, *ALL)).read_bytes()) == source
    write("plain.py", patched(ENGINE, *ALL))
    done = python(f"""
        import sys, odd
        loaded = {OURS}
        import plain
        assert loaded == {OURS} and "torch" not in sys.modules
        assert all(hasattr(it, "__wrapped__") for it in (odd.f, odd.g, odd.h))
        vetting = next(sys.modules[name] for name in loaded if name.endswith(".vetting"))
        assert vetting.report_failure.__annotations__["name"] is str
    """)
    assert "Traceback" not in done.stderr


@needs_torch
@pytest.mark.recording
def test_a_report_knows_the_helpers_frames_whatever_the_program_calls_its_own():
    program = """
        import torch
        def enter(): return torch.ones(2)
        def step(): return enter()
        if __name__ == "__main__":
            for _ in range(3): step()
    """
    wrap_and_run(program, *recipe("window", "step", "steps=2"), *recipe("nvtx", "enter"))
    (path,) = Path("traces").iterdir()
    frames = [event["name"] for event in read_trace(path) if event.get("cat") == "python_function"]
    assert any(frame.startswith("<patch-executor>/") for frame in frames)
    own = {"main.py(2): enter", "main.py(3): step"}
    in_file = {frame for frame in frames if "main.py" in frame and "<module>" not in frame}
    assert in_file == own
    (trace,) = report("trace", "report", path)["traces"]
    host = {row["name"] for row in trace["host"] if "<module>" not in row["name"]}
    assert host == own | {"(profiler)"}
    folded = run("trace", "report", path, "--format=folded").out
    assert "<patch-executor>" not in folded and "null" not in folded


def test_a_recipe_loads_only_what_it_needs():
    write("engine.py", patched(ENGINE, *recipe("nvtx", "f")))
    loaded = python(f"import sys, engine\nprint(*{OURS})").stdout.split()
    modules = {name.partition(".")[2] for name in loaded}
    assert "nvtx" in modules and not modules & {"live", "window", "libcuda"}


COUNTING = """
    count = 0

    def wrap(function, name, is_async):
        global count
        count += %d
        return lambda: count
"""


def test_files_of_one_build_share_the_package_and_another_build_has_its_own():
    for name, step in [("a", 1), ("b", 1), ("c", 10)]:
        standalone(name, entry=COUNTING % step)
    done = python("""
        import a, b, c
        print(*[module.wrap(lambda: None, "f", False)() for module in (a, b, c, a)])
    """)
    assert done.stdout == "1 2 10 3\n"


LAZY = """
    def wrap(function, name, is_async):
        def wrapper():
            from .late import work
            return work()
        return wrapper
"""


def test_a_module_is_compiled_when_a_thread_needs_it_and_tracebacks_show_its_lines():
    standalone("a", entry=LAZY, late="def work():\n    return 1 / 0\n", unused="not Python at all")
    done = python("""
        import concurrent.futures, importlib, traceback, a
        wrapper = a.wrap(lambda: None, "f", False)
        importlib.invalidate_caches()
        fault = concurrent.futures.ThreadPoolExecutor().submit(wrapper).exception()
        print(*traceback.format_tb(fault.__traceback__))
    """)
    assert 'File "<patch-executor>/late.py", line 2, in work\n    return 1 / 0\n' in done.stdout


def test_a_module_that_fails_leaves_the_function_as_it_was():
    standalone("a", entry="raise OSError('broken')\n")
    done = python("import a\nf = lambda: None\nassert a.wrap(f, 'f', False) is f\n")
    assert "f is left unwrapped: OSError: broken" in done.stderr


def test_a_child_forked_during_an_import_can_import_that_module():
    late = """
        import __main__
        __main__.while_importing()
        def work():
            return 7
    """
    standalone("a", entry=LAZY, late=late)
    done = python("""
        import os, signal, threading, a
        parent, begun, forked = os.getpid(), threading.Event(), threading.Event()
        def while_importing():
            if os.getpid() == parent:
                begun.set()
                forked.wait()
        wrapper = a.wrap(lambda: None, "f", False)
        threading.Thread(target=wrapper).start()
        begun.wait()
        if not os.fork():
            signal.alarm(20)
            os._exit(wrapper())
        forked.set()
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert done.stdout == "7\n"


@pytest.mark.parametrize("module", [{"entry": "# é\n"}, {"entry": "'''a'''\n"}, {"loader": ""}])
def test_a_module_that_cannot_be_pasted_fails_the_build(module):
    with pytest.raises(SystemExit, match="join.py: "):
        standalone("a", **module)
