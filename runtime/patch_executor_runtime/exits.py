"""Gets a recording ended in time: before the process exits, or starts its own profiler."""

import atexit
import functools
import os
import sys
import threading
from typing import Any, Callable

from .threads import on_main_thread

Task = Callable[[], None]
LONGEST_FORK_WAIT_SECONDS = 10
# Each of PyTorch's profilers begins with one of these, which fail or crash while ours runs.
STARTERS = ("_prepare_profiler", "_enable_profiler")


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
        while self.deferred and on_main_thread() and not self.is_entered():
            self.deferred.pop(0)()

    def guard_forks(self, in_parent: Task, in_child: Task) -> None:
        """A fork then waits for the section, so that no child gets a profiler that is half on.

        `in_parent` runs just before the fork.
        """
        holders: set[int] = set()

        def before() -> None:
            if self.changed.acquire(timeout=LONGEST_FORK_WAIT_SECONDS):
                holders.add(threading.get_ident())
                in_parent()

        def after() -> bool:
            is_held = threading.get_ident() in holders
            if is_held:
                holders.remove(threading.get_ident())
                self.changed.release()
            return is_held

        def after_in_child() -> None:
            if not after():
                self.changed = threading.Condition()
            self.inside = [thread for thread in self.inside if thread == threading.get_ident()]
            in_child()

        os.register_at_fork(before=before, after_in_parent=after, after_in_child=after_in_child)

    def is_entered(self) -> bool:
        return threading.get_ident() in self.inside

    def when_outside(self, task: Task) -> None:
        """For the main thread: runs the task now, or as that thread leaves the section."""
        if self.is_entered():
            self.deferred.append(task)
        else:
            task()


def start_despite_kineto(starter: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Older releases raise where Kineto is prepared already, though they can then go on."""
    try:
        return starter(*arguments, **keywords)
    except RuntimeError as fault:
        if "Can't disable Kineto" not in str(fault):
            raise
        return None


class ExitGuard:
    """Until it is removed, calls `end` with the reason when the recording cannot go on."""

    def __init__(self, end: Callable[[str], None]) -> None:
        self.end, self.pid = end, os.getpid()
        self.has_given_way = False
        atexit.register(self.at_exit)
        # A child of multiprocessing ends with os._exit, after running only these.
        util = sys.modules.get("multiprocessing.util")
        self.finalizer = util and util.Finalize(None, self.at_exit, exitpriority=100)
        self.autograd: Any = sys.modules.get("torch.autograd.profiler")
        self.starters = {name: vars(self.autograd)[name] for name in STARTERS if self.autograd}
        for name, starter in self.starters.items():
            setattr(self.autograd, name, functools.partial(self.give_way, starter))

    def remove(self) -> None:
        atexit.unregister(self.at_exit)
        if self.finalizer:
            self.finalizer.cancel()
        for name, starter in self.starters.items():
            if getattr(getattr(self.autograd, name), "func", None) == self.give_way:
                setattr(self.autograd, name, starter)

    def run(self, reason: str) -> None:
        if os.getpid() == self.pid:
            self.end(reason)

    def at_exit(self) -> None:
        self.run("the process is exiting")

    def give_way(self, starter: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        self.run("the program started a profiler of its own")
        self.has_given_way = True
        return start_despite_kineto(starter, *arguments, **keywords)
