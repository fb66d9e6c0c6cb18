"""The profile function of each thread, which `sys.setprofile` sets and PyTorch's tracer replaces.

Python lets a thread see only its own, so the others' are read through the C API.
"""

import ctypes
import functools
import itertools
import struct
import sys
import threading
from typing import Any, Callable, Iterator

POINTER = ctypes.c_void_p
# A PyThreadState has c_profilefunc, c_tracefunc and c_profileobj in a row, in its first 32 words.
SLOTS, SEARCHED_WORDS = POINTER * 3, 32
CALLBACK = ctypes.PYFUNCTYPE(ctypes.c_int, POINTER, POINTER, ctypes.c_int, POINTER)
TASKS: dict[int, Callable[[], None]] = {}  # By the thread that is to run it.


def c_api(name: str, result: Any, *arguments: Any) -> Any:
    """A function of Python's own. Calling it does not release the interpreter's lock."""
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


def own_state() -> int:
    return int(c_api("PyThreadState_Get", POINTER)())


def all_states() -> Iterator[int]:
    """Consume this with `map` and `list` alone. While no bytecode runs, no thread can end."""
    interpreter = c_api("PyInterpreterState_Get", POINTER)()
    first = map(c_api("PyInterpreterState_ThreadHead", POINTER, POINTER), [interpreter])
    # The second argument is ignored.
    following = c_api("PyThreadState_Next", POINTER, POINTER, POINTER)
    states = itertools.accumulate(itertools.chain(first, itertools.repeat(None)), following)
    return itertools.takewhile(bool, states)


def on_event(*_: Any) -> None:
    sys.setprofile(None)
    if task := TASKS.pop(threading.get_ident(), None):
        task()


def hand_over(*_: Any) -> int:
    """The task is not run here, since ctypes would drop a KeyboardInterrupt inside it."""
    sys.setprofile(on_event)
    return 0


HAND_OVER = CALLBACK(hand_over)


@functools.cache
def slots_offset() -> int:
    """Finds c_profilefunc's offset in this Python. The caller must have no profile function."""

    def marker(*_: Any) -> None:
        pass

    sys.setprofile(marker)
    words = list((POINTER * SEARCHED_WORDS).from_address(own_state()))
    sys.setprofile(None)
    return (words.index(id(marker)) - 2) * ctypes.sizeof(POINTER)


def program_has_one(tracer: int = 0) -> bool:
    """Whether the program has set a profile function on any thread, or for new threads."""
    if vars(threading).get("_profile_hook") or (sys.getprofile() and not tracer):
        return True
    slots = map(bytes, map(SLOTS.from_address, map(slots_offset().__add__, all_states())))
    return any(
        function not in (0, tracer) and argument != id(on_event)
        for function, _, argument in struct.iter_unpack("3P", b"".join(slots))
    )


class ProfileHook:
    """Runs a task on the thread that made this, when that thread next calls or returns.

    It takes the place of PyTorch's tracer on every thread, so from then on no more frames pile up.
    No thread is woken: one that is blocked in C runs the task when it wakes by itself.
    """

    def __init__(self, is_traced: bool) -> None:
        self.thread, self.state = threading.get_ident(), own_state()
        self.tracer = SLOTS.from_address(self.state + slots_offset())[0] or 0 if is_traced else 0

    def request(self, task: Callable[[], None]) -> None:
        """The thread must not end before this returns."""
        if self.thread in TASKS or program_has_one(self.tracer):
            return
        TASKS[self.thread] = task
        if sys.version_info >= (3, 12):
            threading.setprofile_all_threads(on_event)
            threading.setprofile(None)
        else:
            set_profile = c_api("_PyEval_SetProfile", ctypes.c_int, POINTER, POINTER, POINTER)
            nothing = itertools.repeat(None)
            list(map(set_profile, all_states(), nothing, nothing))
            set_profile(self.state, ctypes.cast(HAND_OVER, POINTER), id(on_event))

    def cancel(self) -> None:
        TASKS.pop(self.thread, None)
