"""Gets a window written on SIGTERM. Only the main thread can set a handler.

The handler is there only while the profiler runs. Python runs a handler between two bytecodes, so
meanwhile SIGTERM cannot stop a process that hangs in a collective. That is why `live` has none.
"""

import contextlib
import ctypes
import os
import signal
from typing import Any, Callable

from .section import Section
from .threads import on_main_thread

SIGACTION_ROOM = 512  # More than a `struct sigaction` takes on any Linux.


def has_default_action(number: int) -> bool:
    """Python does not know of a handler that C code has set, but the kernel does."""
    with contextlib.suppress(OSError), open("/proc/self/status", "rb") as status:
        for line in status:
            if line.startswith(b"SigCgt:") and int(line.split()[1], 16) >> (number - 1) & 1:
                return False
    return signal.getsignal(number) == signal.SIG_DFL


class SigtermGuard:
    def __init__(self, section: Section, finish: Callable[[str], None]) -> None:
        self.section, self.finish = section, finish
        self.previous: Any = None
        self.handler = self.on_sigterm
        # Python's view lacks the flags, and a handler that C code has put on top of its own.
        self.action = ctypes.create_string_buffer(SIGACTION_ROOM)

    def install(self) -> None:
        current = signal.getsignal(signal.SIGTERM)
        if on_main_thread() and (callable(current) or has_default_action(signal.SIGTERM)):
            self.previous = current
            ctypes.CDLL(None).sigaction(signal.SIGTERM, None, self.action)
            signal.signal(signal.SIGTERM, self.handler)

    def remove(self) -> None:
        # If the program has set a handler since, that one may still call ours.
        if on_main_thread() and signal.getsignal(signal.SIGTERM) is self.handler:
            signal.signal(signal.SIGTERM, self.previous)
            ctypes.CDLL(None).sigaction(signal.SIGTERM, self.action, None)

    def on_sigterm(self, number: int, frame: Any) -> None:
        def finish_and_go_on() -> None:
            try:
                self.finish("the process got SIGTERM")
            finally:
                if callable(self.previous):
                    self.previous(number, frame)
                else:
                    signal.signal(signal.SIGTERM, signal.SIG_DFL)
                    os.kill(os.getpid(), signal.SIGTERM)

        self.section.when_outside(finish_and_go_on)
