"""A small PyTorch program to wrap, and reading the traces that it leaves."""

import textwrap
from pathlib import Path

from support import read_trace

ENGINE = """
import asyncio, inspect, os, threading, torch

def work(n):
    with torch.profiler.record_function(f"call {n}"):
        return int(torch.tensor(n) + 1)

class Engine:
    def step(self, n, fail=False):
        "Docs."
        result = work(n)
        if fail:
            raise KeyError(n)
        return result
"""


def program(main, more=""):
    body = textwrap.indent(textwrap.dedent(main).strip("\n"), "    ")
    return f"{ENGINE}{more}\nif __name__ == '__main__':\n{body}\n"


def window(*settings, function="Engine.step"):
    return ("--patch=window", f"--set=function={function}", *(f"--set={s}" for s in settings))


def traces(folder="traces"):
    return sorted(Path(folder).glob("*"))


def calls(path):
    return sorted(
        int(event["name"][5:])
        for event in read_trace(path)
        if event.get("cat") == "user_annotation" and event["name"].startswith("call ")
    )


LOOP = "for n in range(9): assert Engine().step(n) == n + 1"
