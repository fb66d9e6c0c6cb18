"""rank-guard refuses a call whose code it cannot see, unless the user vouches for it."""

import re
import textwrap

import pytest
from support import run

START = """\
import functools, json, logging, os, threading, time, torch
import helpers
from pathlib import Path
from helpers import Base, flush, tidy as clean

class Writer(Base):
    pass

class PyExecutor(Base):
    def save(self):
        flush()

    def run(self, path, engine):
        print(self.dist.rank)
        enable_torch_trace = bool(path)
        if enable_torch_trace:
"""
GUARD = " and self.dist.rank == 0"


def source_with(code):
    return START + textwrap.indent(code, " " * 12) + "\n"


def patch(source, *options, code=0):
    command = ("--source=-", "--output=-", "--patch=rank-guard", *options)
    return run(*command, stdin=source.encode(), code=code)


@pytest.mark.parametrize(
    "code, names",
    [
        ("flush()", "flush"),
        ("clean()", "clean"),
        ("helpers.flush()", "helpers.flush"),
        ("flush(); clean()", "flush,clean"),
        ("self.save()", "flush"),
        ("self.inherited()", "self.inherited"),
        ("self.metrics.log(1)", "self.metrics.log"),
        ("engine.stop()", "engine.stop"),
        ("later = flush; later()", "later"),
        ("hooks = {'a': print}; hooks[path] = flush; hooks['a']()", "hooks.a"),
        ("Writer()", "Base"),
        ("with engine.lock: pass", "engine.lock"),
        ("threading.Thread(target=flush).start()", "flush"),
        ("sorted([1], key=engine.rank_of)", "engine.rank_of"),
    ],
)
def test_the_error_suggests_an_option_that_works(code, names):
    error = patch(source_with(code), code=1).err
    assert re.search(r"--set harmless=([\w.,]+)", error)[1] == names
    assert GUARD in patch(source_with(code), f"--set=harmless={names}").out


@pytest.mark.parametrize(
    "code",
    [
        "p = torch.profiler.profile(); p.start(); p.stop(); p.export_chrome_trace(path)",
        "with torch.profiler.profile() as p: print(p.key_averages().table())",
        "logging.getLogger(__name__).info('%s', time.time()); self.logger.warning(len(path))",
        "os.makedirs(os.path.dirname(path)); (Path(path) / 'a').parent.mkdir()",
        "with open(path.replace('.json', '.txt'), 'w') as file: file.write(json.dumps({}))",
        "torch.cuda.synchronize()",
    ],
)
def test_harmless_calls_need_no_option(code):
    assert GUARD in patch(source_with(code)).out


@pytest.mark.parametrize("wrap", ["cache", "lru_cache()", "wraps(print)", "partial"])
def test_a_harmless_wrapper_does_not_hide_a_call(wrap):
    assert "cannot see" in patch(source_with(f"functools.{wrap}(flush)()"), code=1).err


@pytest.mark.parametrize(
    "code, name, exit_code",
    [
        ("engine.stop(); engine.queue.clear()", "engine", 0),
        ("engine.stop_all()", "engine.stop", 1),
        ("flush(); clean()", "flush", 1),
        ("engine.barrier()", "engine.barrier", 1),
    ],
)
def test_how_far_a_name_vouches(code, name, exit_code):
    patch(source_with(code), f"--set=harmless={name}", code=exit_code)


def test_a_star_import_provides_only_the_profiler():
    imports = "from torch.profiler import *\nfrom others import *\n"
    assert GUARD in patch(imports + source_with("profile().start()")).out
    assert "`drain`" in patch(imports + source_with("drain()"), code=1).err


@pytest.mark.parametrize("function", ["run", "save"])
def test_our_own_wrapper_neither_hides_a_call_nor_counts_as_one(function):
    wrap = ("--patch=nvtx", f"--set=function=PyExecutor.{function}", "--source=-", "--output=-")
    wrapped = run(*wrap, stdin=source_with("self.save()").encode()).out
    assert "`flush`" in patch(wrapped, code=1).err
    assert GUARD in patch(wrapped, "--set=harmless=flush").out


def test_a_guard_that_is_already_there_is_checked_too():
    guarded = source_with("flush()").replace("bool(path)", f"bool(path{GUARD})")
    assert "`flush`" in patch(guarded, code=1).err
