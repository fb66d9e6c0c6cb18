"""The lock around all that starts or stops a profiler."""

import os
import threading
from typing import Any, Callable

from .threads import on_main_thread

Task = Callable[[], None]
LONGEST_FORK_WAIT_SECONDS = 10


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
