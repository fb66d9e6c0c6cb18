"""Which threads make the calls, and how to reach the one that a profiler is bound to."""

import ctypes
import sys
import threading
from typing import Any, Callable, Optional

RECENT_CALLS = 100


def on_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


class CallingThreads:
    """Knows whether recent calls of a function came from several threads, as in a pool."""

    def __init__(self) -> None:
        self.local = threading.local()  # A new thread may get an old ident, but not this.
        self.latest: Optional[dict[str, Any]] = None
        self.vary_until = -1

    def see(self, number: int) -> None:
        thread = self.local.__dict__
        if thread is not self.latest:
            if self.latest is not None:
                self.vary_until = number + RECENT_CALLS
            elif not on_main_thread():
                self.vary_until = number  # A first call tells nothing, so it may be a pool's.
            self.latest = thread

    def vary_at(self, number: int) -> bool:
        return number <= self.vary_until


class ProfileHook:
    """Runs a task on the thread that made this, when that thread next calls or returns.

    It takes the place of PyTorch's Python tracer, so from then on no more frames pile up. No
    thread is woken: one that is blocked in C runs the task when it wakes by itself.
    """

    def __init__(self) -> None:
        self.thread = threading.get_ident()
        self.task: Optional[Callable[[], None]] = None
        if sys.version_info < (3, 12):
            get_state = ctypes.PYFUNCTYPE(ctypes.c_void_p)
            self.state = get_state(("PyThreadState_Get", ctypes.pythonapi))()

    def request(self, task: Callable[[], None]) -> None:
        """The thread must not end before this returns."""
        if self.task:
            return
        self.task = task
        if sys.version_info >= (3, 12):
            for_new_threads = threading.getprofile()
            threading.setprofile_all_threads(self.on_event)
            threading.setprofile(for_new_threads)
        else:
            self.set_through_c()

    def set_through_c(self) -> None:
        """Before 3.12, only the C API sets another thread's profile function."""
        pointer, number = ctypes.c_void_p, ctypes.c_int
        kind = ctypes.PYFUNCTYPE(number, pointer, pointer, number, pointer)
        self.callback = kind(self.hand_over)
        set_profile = ctypes.PYFUNCTYPE(number, pointer, kind, ctypes.py_object)
        set_profile(("_PyEval_SetProfile", ctypes.pythonapi))(self.state, self.callback, self)

    def hand_over(self, *_: Any) -> int:
        """The task is not run here, since ctypes would drop a KeyboardInterrupt inside it."""
        sys.setprofile(self.on_event)
        return 0

    def on_event(self, *_: Any) -> None:
        sys.setprofile(None)
        if threading.get_ident() == self.thread and (task := self.task):
            self.task = None
            task()
