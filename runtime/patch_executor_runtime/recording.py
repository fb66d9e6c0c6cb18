"""One run of a profiler, from its start to its trace."""

import contextlib
import ctypes
import errno
import os
import sys
import threading
import time
import weakref
from typing import Any, Callable, Optional

from .backends import (
    Options,
    Profiler,
    TorchProfiler,
    make_profiler,
    mark_torch_as_not_profiling,
    stacks_are_safe,
    torch_is_profiling,
    torch_is_warming_up,
)
from .exits import ExitGuard, Section
from .process import Reporter, shared
from .threads import ProfileHook

LONGEST_WAIT_SECONDS = 2
ITS_THREAD = "the thread that runs the steps to wake, as only it can stop the profiler"
# `trace check` knows a folder with this prefix as an export that was cut short.
EXPORT_PREFIX = ".patch-executor-export-"


class ProfilerBusy(Exception):
    """Another profiler is in the way. Starting a second one does not raise; it crashes."""


def check_export(path: str) -> None:
    """A failed export does not raise."""
    ending = b""
    if os.path.isfile(path):
        with open(path, "rb") as trace:
            trace.seek(max(0, os.path.getsize(path) - 64))
            ending = trace.read().rstrip()
    space = os.statvfs(os.path.dirname(path))
    if space.f_blocks and not space.f_bfree:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if not ending.endswith((b"}", b"]")):
        raise OSError(f"the profiler wrote {'only part of the' if ending else 'no'} file")


def return_freed_memory() -> None:
    """glibc would keep what the events took, which can be most of a gigabyte."""
    with contextlib.suppress(AttributeError):  # Another C library.
        ctypes.CDLL(None).malloc_trim(ctypes.c_size_t(0))


class Recording:
    """Its owner calls it inside `section`. If it must end early, it calls the owner's `finish`."""

    def __init__(
        self,
        section: Section,
        reporter: Reporter,
        finish: Callable[[str], None],
        options: Options,
        raw_folder: str,
        own: Optional[Callable[[], Any]] = None,
    ) -> None:
        self.section, self.reporter, self.finish = section, reporter, finish
        self.notes: list[str] = []
        self.thread, self.pid = threading.get_ident(), os.getpid()
        self.is_closed = self.is_thread_ending = self.has_held_a_fork = False
        self.cannot_wait = False  # For the end of a call that this thread is in.
        self.waited = 0.0
        # A profile function of the program's, such as cProfile's, is not ours to replace.
        self.hook = None if sys.getprofile() else ProfileHook()
        self.turn = shared(f"profiler of {os.getpid()}", threading.Lock)
        if torch_is_profiling() or torch_is_warming_up() or not self.turn.acquire(blocking=False):
            raise ProfilerBusy("another profiler is running")
        with contextlib.ExitStack() as undo:
            undo.callback(self.turn.release)
            self.profiler = Profiler(own()) if own else self.choose(options, raw_folder)
            undo.callback(self.profiler.release)
            undo.callback(self.profiler.turn_off)
            self.profiler.start()
            self.guard = ExitGuard(self.end_at_once)
            undo.pop_all()
        self.notes += self.profiler.notes
        self.local = threading.local()  # A thread drops its locals as it ends.
        self.local.token = threading.Event()
        self.thread_end = weakref.finalize(self.local.token, self.end_with_thread)
        self.thread_end.atexit = False

    def choose(self, options: Options, raw_folder: str) -> Profiler:
        obstacle, began = None, time.monotonic()
        is_traced = options.stacks and options.backend != "tensorplay"
        if options.stacks and not self.hook:
            obstacle = "the program has a profile function, which PyTorch's tracer would remove"
        elif is_traced and not stacks_are_safe(options.patience):
            obstacle = (
                "another thread stayed inside an nn.Module, and starting PyTorch's tracer then can "
                "deadlock"
            )
        self.waited = time.monotonic() - began
        if obstacle:
            options = options._replace(stacks=False)
            self.notes.append(f"there are no Python frames: {obstacle}")
        return make_profiler(options, raw_folder)

    def covers(self, thread: int) -> bool:
        return self.profiler.covers_all_threads or self.thread == thread

    def obstacle(self) -> Optional[str]:
        """What this thread would have to wait for before it stops the profiler."""
        if not self.covers(threading.get_ident()):
            return ITS_THREAD
        return None if self.is_thread_ending else self.profiler.obstacle()

    def attempt(self, task: Callable[[], None]) -> None:
        """For where we are called from the program's own code."""
        try:
            task()
        except Exception as fault:
            self.reporter.swallow("failed while ending a recording", fault)

    def ask_its_thread(self, task: Callable[[], None]) -> None:
        """Has it run the task when it next runs Python, unless that is inside the section."""

        def run() -> None:
            if not self.is_closed and not self.section.is_entered() and self.pid == os.getpid():
                self.attempt(task)

        if self.hook and self.thread_end.alive:
            self.hook.request(run)

    def end_at_once(self, reason: str) -> None:
        deadline = time.monotonic() + LONGEST_WAIT_SECONDS
        with self.section:
            while not self.is_closed and time.monotonic() < deadline:
                self.cannot_wait = True
                self.attempt(lambda: self.finish(reason))
                self.cannot_wait = False
                self.section.changed.wait_for(lambda: self.is_closed, 0.05)

    def end_with_thread(self) -> None:
        """A profiler that is bound to its thread crashes if it outlives it."""
        # A fork ends all other threads in the child.
        if not self.profiler.covers_all_threads and self.pid == os.getpid():
            self.is_thread_ending = True
            self.finish("its thread is ending")

    def stop(self) -> None:
        """Whatever this raises, the profiler is off."""
        if self.guard.has_given_way or self.profiler.was_taken_over():
            self.profiler.abandon(self.thread == threading.get_ident())
            raise ProfilerBusy("another profiler took over")
        with contextlib.ExitStack() as undo:
            undo.callback(self.profiler.turn_off)
            self.profiler.stop()
            undo.pop_all()

    def can_stop_in_child(self) -> bool:
        """A child cannot wait for the device's tracer, nor for threads that it does not have."""
        profiler = self.profiler
        is_bound_here = self.thread == threading.get_ident() and not profiler.covers_all_threads
        return is_bound_here and isinstance(profiler, TorchProfiler) and not profiler.is_on_device

    def before_fork(self) -> None:
        if not (self.can_stop_in_child() or self.has_held_a_fork):
            self.has_held_a_fork = True
            self.end_at_once("the process forked")

    def drop_in_child(self) -> None:
        if self.can_stop_in_child():
            self.profiler.turn_off()
            self.close()
            return
        self.profiler.abandon(self.thread == threading.get_ident())
        mark_torch_as_not_profiling()
        self.guard.remove()
        # What is left of it is not ours to free, and is in the way of another.
        inherited: list[Recording] = shared("inherited profilers", list)
        inherited.append(self)
        shared(f"profiler of {os.getpid()}", threading.Lock).acquire(blocking=False)

    def export(self, folder: str) -> str:
        """Writes trace.json in the folder, and returns its path."""
        import shutil
        import tempfile

        path = os.path.join(os.path.abspath(folder), "trace.json")  # torch_npu needs this ending.
        # The profiler changes backslashes in a path, and copies the path into the trace unescaped.
        if path.isascii() and path.isprintable() and not set(path) & set('"\\'):
            self.profiler.export(path)
            check_export(path)
            return path
        with tempfile.TemporaryDirectory(prefix=EXPORT_PREFIX, dir="/tmp") as elsewhere:
            shutil.move(self.export(elsewhere), path)
        return path

    def close(self) -> None:
        self.is_closed = True
        self.thread_end.detach()
        self.guard.remove()
        self.turn.release()
        self.profiler.release()
        return_freed_memory()
