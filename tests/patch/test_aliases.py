"""Generated ways to reach the profiler, patched and then run on a stand-in for torch."""

import ast
import functools
import json
import os
import random
import sys
import textwrap
import types

import oracle
import pytest
from support import report, run, write

SEEDS = int(os.environ.get("ALIAS_SEEDS", 300))
PATH = ["torch", "profiler", "profile"]

# Each binds NEW. The number says how much of PATH it then stands for.
IMPORTS = [
    ("import torch as NEW", 1),
    ("import torch.profiler as NEW", 2),
    ("from torch import profiler as NEW", 2),
    ("from torch.profiler import profile as NEW", 3),
    ("import torch.profiler\nNEW = torch", 1),
    ("from torch.profiler import *\nNEW = profile", 3),
]
# Each hands OLD on to the expression beside it. REST is the rest of the program.
FOLLOWED = [
    ("NEW = OLD\nREST", "NEW"),
    ("NEW: object = (OLD)\nREST", "(NEW)"),
    ("if True: NEW = OLD\nREST", "NEW"),
    ("def fNEW():\n    NEW = OLD\n    REST\nfNEW()", "NEW"),
    ("def fNEW():\n    REST\nNEW = OLD\nfNEW()", "NEW"),
    ("def fNEW():\n    global NEW\n    NEW = OLD\nfNEW()\nREST", "NEW"),
    ("NEW = OLD\ndef fNEW(NEW): NEW.profile(id='other')\nfNEW(other)\nREST", "NEW"),
    ("NEW = OLD\n[NEW.profile(id='other') for NEW in [other]]\nREST", "NEW"),
    ("NEW = OLD\nclass CNEW:\n    def f(self):\n        REST\nCNEW().f()", "NEW"),
]
HIDDEN = [
    ("NEW = other\nNEW.profile(id='other')\nNEW = OLD\nREST", "NEW"),
    ("NEW = OLD\ndef fNEW():\n    REST\nfNEW()\nNEW = other", "NEW"),
    ("for NEW in [OLD]:\n    REST", "NEW"),
    ("NEW = aNEW = OLD\nREST", "NEW"),
    ("NEW, aNEW = OLD, 1\nREST", "NEW"),
    ("(NEW := OLD)\nREST", "NEW"),
    ("NEW = None or OLD\nREST", "NEW"),
    ("NEW = OLD if other else other\nREST", "NEW"),
    ("other.NEW = OLD\nREST", "other.NEW"),
    ("NEW = {1: OLD}\nREST", "NEW[1]"),
    ("NEW = [*(OLD,)]\nREST", "NEW[0]"),
    ("class NEW:\n    held = OLD\nREST", "NEW.held"),
    ("def NEW(): return OLD\nREST", "NEW()"),
    ("NEW = lambda: OLD\nREST", "NEW()"),
    ("def fNEW(NEW):\n    REST\nfNEW(OLD)", "NEW"),
    ("def fNEW(NEW=OLD):\n    REST\nfNEW()", "NEW"),
    ("NEW = partial(lambda x: x, x=OLD)\nREST", "NEW()"),
]
HIDDEN_IMPORTS = [
    ("NEW = __import__('torch')", 1),
    ("import sys\nNEW = sys.modules['torch.profiler']", 2),
    ("class CNEW:\n    from torch import profiler\nNEW = CNEW.profiler", 2),
    ("import torch as aNEW\ndef fNEW(): return aNEW\nNEW = fNEW()\naNEW = other", 1),
]
HIDDEN_STEPS = ["getattr(OLD, 'PART')", "OLD.__dict__['PART']", "vars(OLD)['PART']"]
CALLS = ["OLD(id=1)", "x = [*OLD(id=1)]", "print(end=f'{OLD(id=1)!s:.0}')", "x = 1, *OLD(id=1)"]


def generate(seed):
    """A program that calls the profiler twice, and whether every step in it can be followed."""
    rng = random.Random(seed)
    followed = True

    def choose(plain, hidden):
        nonlocal followed
        if rng.random() < 0.15:
            followed = False
            return rng.choice(hidden)
        return rng.choice(plain)

    def descend(value, depth, goal):
        for part in PATH[depth:goal]:
            step = choose(["OLD.PART", "OLD . PART", "(OLD).PART"], HIDDEN_STEPS)
            value = step.replace("PART", part).replace("OLD", value)
        return value

    def rest(value, depth, steps):
        if not steps:
            return rng.choice(CALLS).replace("OLD", descend(value, depth, 3).replace("'", '"'))
        goal, name = rng.randint(depth, 3), f"n{steps}"
        code, result = (text.replace("NEW", name) for text in choose(FOLLOWED, HIDDEN))
        code = code.replace("OLD", descend(value, depth, goal))
        (line,) = [line for line in code.splitlines() if "REST" in line]
        return code.replace(line, textwrap.indent(rest(result, goal, steps - 1), line[:-4]))

    start, depth = choose(IMPORTS, HIDDEN_IMPORTS)
    body = rest("größe", depth, rng.randint(0, 4))
    lines = ["import torch as t", "t.profiler.profile(id=0)", start.replace("NEW", "größe"), body]
    return "\n".join([*lines, "other.profile(id='other')\n"]), followed


@pytest.fixture
def execute(monkeypatch):
    """Runs a program, and returns the keywords of its calls of the profiler and of another."""
    torch, profiler = types.ModuleType("torch"), types.ModuleType("torch.profiler")
    torch.profiler = profiler
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setitem(sys.modules, "torch.profiler", profiler)

    def execute(source):
        ours, others = [], []
        profiler.profile = lambda **keywords: ours.append(keywords) or ()
        other = types.SimpleNamespace(profile=lambda **keywords: others.append(keywords))
        exec(source, {"other": other, "partial": functools.partial})
        return ours, others

    return execute


def test_each_call_gets_stacks_or_a_note(execute):
    expected, hidden = [], 0
    for seed in range(SEEDS):
        source, followed = generate(seed)
        path = write(f"in/{seed:06}.py", source)
        done = run("--source", path, "-o", f"{seed}.py", "--patch=with-stack", "--format=json")
        (result,) = json.loads(done.stdout)["files"]
        with open(f"{seed}.py", "rb") as file:
            ours, others = execute(file.read())
        assert others == execute(source)[1], source
        assert [call["id"] for call in ours] == [0, 1], source
        complete = all(call.get("with_stack") for call in ours)
        assert complete or result["notes"], source
        assert not followed or (complete and not result["notes"]), source
        hidden += not complete
        calls = oracle.calls(ast.parse(source), [".".join(PATH)])
        expected += sorted((str(path), call.lineno) for call, _ in calls)
    assert SEEDS / 5 < hidden < SEEDS * 4 / 5
    assert [(call["file"], call["line"]) for call in report("scan", "in")["calls"]] == expected
