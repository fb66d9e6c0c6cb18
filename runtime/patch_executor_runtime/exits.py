"""Gets a recording written when the process exits or gets SIGTERM.

The SIGTERM handler is there only while a profiler runs. Python runs a handler between two
bytecodes, so a lasting one would keep a process that hangs in a collective from being stopped.
"""

import atexit
import contextlib
import os
import signal
import sys
import threading
from typing import Any, Callable, Optional

from .process import shared

Task = Callable[[], None]


def on_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


class Doorbell:
    """Has the main thread run a task, as only that one may set a signal handler.

    It rings with SIGURG, which is ignored by default, so listening for it changes nothing.
    """

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self.handler = self.answer

    def install(self) -> None:
        if on_main_thread() and has_default_action(signal.SIGURG):
            signal.signal(signal.SIGURG, self.handler)

    def answer(self, *_: Any) -> None:
        while self.tasks:
            self.tasks.pop(0)()

    def ring(self, task: Task) -> bool:
        """Says whether the task has run, or will when the main thread can be interrupted."""
        if on_main_thread():
            task()
            return True
        main = threading.main_thread().ident
        if main is None or signal.getsignal(signal.SIGURG) is not self.handler:
            return False
        self.tasks.append(task)
        signal.pthread_kill(main, signal.SIGURG)
        return True


def doorbell() -> Doorbell:
    return shared("doorbell 1", Doorbell)


def has_default_action(number: int) -> bool:
    """Python does not know of a handler that C code has set, but the kernel does."""
    with contextlib.suppress(OSError), open("/proc/self/status", "rb") as status:
        for line in status:
            if line.startswith(b"SigCgt:") and int(line.split()[1], 16) >> (number - 1) & 1:
                return False
    return signal.getsignal(number) == signal.SIG_DFL


class Section:
    """A lock that a signal handler can wait for, although it may have interrupted the holder."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.inside: list[int] = []
        self.deferred: list[Task] = []

    def __enter__(self) -> None:
        self.inside.append(threading.get_ident())
        try:
            self.changed.acquire()
        except BaseException:  # Such as KeyboardInterrupt.
            self.inside.remove(threading.get_ident())
            raise

    def __exit__(self, *_: Any) -> None:
        self.changed.release()
        self.inside.remove(threading.get_ident())
        while self.deferred and on_main_thread() and threading.get_ident() not in self.inside:
            self.deferred.pop(0)()

    def when_outside(self, task: Task) -> None:
        """For the main thread: runs the task now, or as that thread leaves the section."""
        if threading.get_ident() in self.inside:
            self.deferred.append(task)
        else:
            task()


class ExitGuard:
    """Until it is removed, calls `finish` with the reason before the process ends."""

    def __init__(self, section: Section, finish: Callable[[str], None]) -> None:
        self.section = section
        self.finish: Optional[Callable[[str], None]] = finish
        self.pid = os.getpid()
        self.previous: Any = None
        self.handler = self.on_sigterm
        atexit.register(self.at_exit)
        # A child of multiprocessing ends with os._exit, after running only these.
        util = sys.modules.get("multiprocessing.util")
        self.finalizer = util and util.Finalize(None, self.at_exit, exitpriority=100)
        self.hears_sigterm = doorbell().ring(self.take_sigterm)

    def remove(self) -> None:
        self.finish = None
        atexit.unregister(self.at_exit)
        if self.finalizer:
            self.finalizer.cancel()
        doorbell().ring(self.give_back_sigterm)

    def run(self, reason: str) -> None:
        if self.finish and os.getpid() == self.pid:
            self.finish(reason)

    def at_exit(self) -> None:
        self.run("the process is exiting")

    def take_sigterm(self) -> None:
        current = signal.getsignal(signal.SIGTERM)
        if self.finish and (callable(current) or has_default_action(signal.SIGTERM)):
            self.previous = current
            signal.signal(signal.SIGTERM, self.handler)

    def give_back_sigterm(self) -> None:
        # If the server has set a handler since, that one may still call ours.
        if signal.getsignal(signal.SIGTERM) is self.handler:
            signal.signal(signal.SIGTERM, self.previous)

    def on_sigterm(self, number: int, frame: Any) -> None:
        def finish_and_go_on() -> None:
            try:
                self.run("the process got SIGTERM")
            finally:
                if callable(self.previous):
                    self.previous(number, frame)
                else:
                    signal.signal(signal.SIGTERM, signal.SIG_DFL)
                    os.kill(os.getpid(), signal.SIGTERM)

        self.section.when_outside(finish_and_go_on)
