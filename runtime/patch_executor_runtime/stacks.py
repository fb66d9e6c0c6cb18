"""Reads the stacks of other threads, and names their frames as PyTorch's profiler does."""

import dis
import gc
import operator
import os
import sys
from itertools import accumulate, chain, repeat, takewhile, tee
from types import CodeType
from typing import Any, Iterable, Iterator, NamedTuple

from .attaching import WRAPPER_FILE
from .tracing import is_programs_file

# The code, line and instruction's offset of each frame, in one flat list, from the innermost.
Stack = list[Any]
PLACE = operator.attrgetter("f_code", "f_lineno", "f_lasti")
CALL = operator.methodcaller("__call__")
MAP: Any = map
FLATTEN: Any = chain.from_iterable
OUR_FILES = ("<patch-executor>/", WRAPPER_FILE)
MOST_CODES = 20_000  # The most code objects whose names are kept. A program may keep compiling.


def lazy_stacks(idents: list[int]) -> Iterator[Stack]:
    """For each thread, this follows `f_back` from its innermost frame. It runs no bytecode."""
    getters = map(operator.attrgetter("get"), map(CALL, [sys._current_frames]))
    innermost: Any = chain.from_iterable(map(map, getters, [idents]))
    paths: Any = map(chain, zip(innermost), repeat(repeat("f_back")))
    frames: Any = map(takewhile, repeat(bool), map(accumulate, paths, repeat(getattr)))
    return map(list, map(FLATTEN, map(MAP, repeat(PLACE), frames)))


def read_stacks(idents: list[int]) -> list[Stack]:
    """The stack of a thread that has ended is empty.

    All the work is in one call of C. So no thread runs meanwhile, and none ever finds that we hold
    a frame of its own, with the tensors in it. Before Python 3.12, making a frame's object can
    start a collection, which would let them run. So the collector is off within that call.
    """
    was_on, is_to_be_on = tee(map(CALL, [gc.isenabled]))
    turn_off = map(CALL, [gc.disable])
    turn_back = map(CALL, map([gc.disable, gc.enable].__getitem__, is_to_be_on))
    # The iterators hold frames. Popping them leaves no other reference, so they die in the call.
    reading: Iterable[list[Stack]] = map(list, map(CALL, [[lazy_stacks(idents)].pop]))
    try:
        return next(zip(was_on, turn_off, reading, turn_back))[2]
    finally:
        next(turn_back, None)  # It is used up, unless the reading failed.


def instruction(stack: Stack) -> str:
    """The name of the bytecode instruction that the innermost frame is at."""
    code, _, offset = stack[:3]
    return str(dis.opname[code.co_code[offset]]) if offset >= 0 else "RESUME"


class Function(NamedTuple):
    code: CodeType  # Kept alive, so that its id is not reused.
    name: str  # Empty for one of ours.
    is_programs: bool


class FrameNames:
    def __init__(self) -> None:
        self.functions: dict[int, Function] = {}  # By id, since hashing a code is slow.
        folders = {os.path.join(os.path.normpath(it), "") for it in sys.path if isinstance(it, str)}
        self.folders = sorted(folders, key=len, reverse=True)

    def describe(self, code: CodeType) -> Function:
        if len(self.functions) > MOST_CODES:
            self.functions.clear()
        path = code.co_filename
        folder = next(filter(path.startswith, self.folders), "")
        name = f"{path[len(folder) :]}({code.co_firstlineno}): {code.co_name}"
        name = "" if path.startswith(OUR_FILES) else name
        function = Function(code, name, is_programs_file(path))
        self.functions[id(code)] = function
        return function

    def levels(self, stack: Stack) -> list[str]:
        """The frames' names, outermost first. The innermost frame of the program adds its line."""
        names, has_line = [], False
        for code, line in zip(stack[::3], stack[1::3]):
            function = self.functions.get(id(code)) or self.describe(code)
            if function.is_programs and not has_line:
                has_line = True
                names.append(f"line {line or code.co_firstlineno}")
            if function.name:
                names.append(function.name)
        return names[::-1]
