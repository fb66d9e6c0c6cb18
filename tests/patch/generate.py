"""Random executors: the same program in many layouts, with the tree it must have once patched."""

import random

IMPORTS = [
    ("import torch", "torch.profiler.profile"),
    ("import os, torch as t", "t.profiler.profile"),
    ("from torch import profiler", "profiler.profile"),
    ("from torch.profiler import (schedule, profile as p,)", "p"),
    ("from torch.profiler import *", "profile"),
    ("if True: import torch_npu.profiler", "torch_npu.profiler.profile"),
]
ARGUMENTS = [
    ("", "with_stack=True"),
    ("a = [ 1 , 2 ]", "a=[1, 2], with_stack=True"),
    ("a = 'é)' , b = dict( with_stack = 0 ) ,", "a='é)', b=dict(with_stack=0), with_stack=True"),
    ("with_stack = False , a = 1", "with_stack=True, a=1"),
    ("with_stack = True", "with_stack=True"),
    ("x for x in y", "(x for x in y), with_stack=True"),
    ("a = 1 , ** options", "a=1, **{**options, 'with_stack': True}"),
    ("** a or b", "**{**(a or b), 'with_stack': True}"),
]
VALUES = [
    ("bool( a and b )", "bool(a and b and RANK)"),
    ("bool( a or b , )", "bool((a or b) and RANK)"),
    ("( a if b else 'é' )", "(a if b else 'é') and RANK"),
    ("( not a )", "not a and RANK"),
]
POSITIONS = ["x = CALL", "with CALL as x: pass", "return CALL", "é = 'é'; print(1, CALL)"]
NOISE = [
    "pass",
    "s = '''é\n  torch.profiler.profile(\n enable_torch_trace = 1'''",
    "s = f'{a!r:>{b}} {{ \\' # é'",
    "s = r'\\\\', b'\\'' \\\n  b'('",
    "if a: d = {1: (lambda: 2)}; c = 3",
    "torch.autograd.profiler.profile()",
]
COMMENTS = ["# é", "# it's (", '# """', "# \\", "# with_stack=True"]
ENCODINGS = [
    ("utf-8", "é"),
    ("utf-8-sig", "é"),
    ("latin-1", "é"),
    ("cp1251", "ж"),
    ("shift_jis", "表"),
    ("gbk", "乗"),
    ("euc-kr", "한"),
]


def spread(rng, code):
    """Turns the spaces inside brackets into any layout."""

    def gap():
        breaks = ["\n", "\n\t  ", f"  {rng.choice(COMMENTS)}\n", " \\\n ", " \f"]
        return rng.choice([" "] * 5 + breaks)

    return "".join(gap() if character == " " else character for character in code)


def executor(seed):
    """Returns the source's bytes, and the text of a program with the expected tree."""
    rng = random.Random(seed)
    statement, callee = rng.choice(IMPORTS)
    arguments, patched_arguments = rng.choice(ARGUMENTS)
    value, patched_value = rng.choice(VALUES)
    unit = rng.choice(["    ", "\t", " ", "  \t"])
    local = "*" not in statement and rng.random() < 0.3
    rows = [
        (0, "pass" if local else statement),
        (0, rng.choice(NOISE)),
        (0, "options = a = b = {}"),
        (0, "class PyExecutor:"),
        (1, "def __init__(self, dist): self.dist = dist"),
        (1, rng.choice(["def", "async def"]) + " step(self):"),
        (2, statement if local else "pass"),
        (2, rng.choice(NOISE)),
        (2, "enable_torch_trace" + rng.choice([" = ", ": bool = ", "=\\\n"]) + "VALUE"),
        (2, "if enable_torch_trace:"),
        (3, rng.choice(POSITIONS)),
        (2, rng.choice(NOISE)),
    ]
    template = ""
    for depth, row in rows:
        template += rng.choice(["", "", "\n", "\f\n", f"  {rng.choice(COMMENTS)}\n"])
        template += (
            unit * depth + row + rng.choice(["", "", " ", " " + rng.choice(COMMENTS)]) + "\n"
        )
    encoding, letter = rng.choice(ENCODINGS)
    expected = template.replace("CALL", f"{callee}({patched_arguments})").replace(
        "VALUE", patched_value.replace("RANK", "self.dist.rank == 0")
    )
    text = template.replace("CALL", callee + spread(rng, f"( {arguments} )")).replace(
        "VALUE", spread(rng, value)
    )
    if not encoding.startswith("utf-8"):
        text = f"# -*- coding: {encoding} -*-\n{text}"
    if rng.random() < 0.3:
        text = text.rstrip("\n")
    endings = rng.choice([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"], ["\r", "\r\n"]])
    text = "".join(rng.choice(endings) if character == "\n" else character for character in text)
    return text.replace("é", letter).encode(encoding), expected.replace("é", letter)
