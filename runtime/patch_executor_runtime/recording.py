"""One run of a profiler, from its start to its trace."""

import errno
import os
import threading
import weakref
from typing import Any, Callable, Optional

from .backends import Options, Profiler, make_profiler, stacks_are_safe, torch_is_profiling
from .exits import ExitGuard, Section, doorbell, on_main_thread
from .process import shared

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


class Recording:
    """Its owner calls it inside `section`, and is asked to `finish` it if it must end early."""

    def __init__(
        self,
        section: Section,
        finish: Callable[[str], None],
        options: Options,
        raw_folder: str,
        own: Optional[Callable[[], Any]] = None,
    ) -> None:
        self.section, self.finish = section, finish
        self.notes: list[str] = []
        self.thread = threading.get_ident()
        self.turn = shared(f"profiler of {os.getpid()}", threading.Lock)
        if torch_is_profiling() or not self.turn.acquire(blocking=False):
            raise ProfilerBusy("another profiler is running")
        self.guard = ExitGuard(section, finish)
        try:
            self.profiler = Profiler(own()) if own else self.choose(options, raw_folder)
            self.profiler.start()
        except BaseException:
            self.guard.remove()
            self.turn.release()
            raise
        if not self.profiler.covers_all_threads:
            # One that outlives its thread crashes. The thread drops its locals as it ends.
            self.local = threading.local()
            self.local.token = threading.Event()
            self.thread_end = weakref.finalize(self.local.token, finish, "its thread is ending")
            self.thread_end.atexit = False
            if not own:
                self.notes.append("this profiler records the operators of the calling thread only")

    def choose(self, options: Options, raw_folder: str) -> Profiler:
        if options.stacks and options.backend != "tensorplay" and not stacks_are_safe():
            options = options._replace(stacks=False)
            self.notes.append(
                "there are no Python frames: another thread stayed inside an nn.Module, and "
                "starting PyTorch's tracer then can deadlock"
            )
        return make_profiler(options, raw_folder)

    def can_stop_here(self) -> bool:
        return self.profiler.covers_all_threads or self.thread == threading.get_ident()

    def is_captive(self) -> bool:
        """Whether only this thread can stop it, and nothing can interrupt this thread to do so."""
        is_bound_here = not self.profiler.covers_all_threads and self.can_stop_here()
        return is_bound_here and not on_main_thread()

    def ask_its_thread(self, reason: str) -> None:
        """Only the main thread can be interrupted. Any other must come by with its next call."""
        if self.thread == threading.main_thread().ident:
            doorbell().ring(lambda: self.section.when_outside(lambda: self.finish(reason)))

    def stop(self) -> None:
        if self.profiler.was_taken_over():
            raise ProfilerBusy("another profiler took over")
        self.profiler.stop()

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
        if not self.profiler.covers_all_threads:
            self.thread_end.detach()
        self.profiler.release()
        self.turn.release()
        self.guard.remove()
