"""One run of a profiler, from its start to its stop. stopping.py decides when that is."""

import contextlib
import os
import threading
from typing import Any, Callable, Optional

from . import clock
from .backends import Options, Profiler, TorchProfiler, make_profiler, stacks_are_safe
from .memory import return_freed_memory
from .other_profilers import mark_torch_as_not_profiling, other_profilers
from .profile_functions import ProfileHook, program_has_one
from .ranges import OPEN_RANGES

TURNS: dict[int, Any] = {}  # A lock for each pid, which the one running recording holds.
INHERITED: list["Recording"] = []  # What a fork left of them is not ours to free.


class ProfilerBusy(Exception):
    """Another profiler is in the way. Starting a second one does not raise; it crashes."""


def take_turn() -> bool:
    return bool(TURNS.setdefault(os.getpid(), threading.Lock()).acquire(blocking=False))


class Recording:
    def __init__(
        self, options: Options, raw_folder: str, own: Optional[Callable[[], Any]] = None
    ) -> None:
        """Starts the profiler that the options describe, or the user's that `own` makes."""
        self.backend = options.backend
        self.notes: list[str] = []
        self.thread, self.pid = threading.get_ident(), os.getpid()
        self.has_given_way = False  # The program's own profiler has started in spite of it.
        self.has_missed_calls = False
        self.waited = 0.0
        if other_profilers().are_in_the_way() or not take_turn():
            raise ProfilerBusy("another profiler is running")
        with contextlib.ExitStack() as undo, other_profilers().starting_ours():
            undo.callback(TURNS[self.pid].release)
            is_traced = bool(own or options.stacks) and not program_has_one()
            self.profiler = Profiler(own()) if own else self.choose(options, raw_folder, is_traced)
            undo.callback(self.profiler.release)
            undo.callback(self.profiler.turn_off)
            undo.callback(OPEN_RANGES.end_all)
            OPEN_RANGES.follow()
            self.profiler.start()
            self.hook = ProfileHook(is_traced)
            undo.pop_all()
        self.notes += self.profiler.notes

    def choose(self, options: Options, raw_folder: str, may_trace: bool) -> Profiler:
        obstacle, began = None, clock.now()
        is_traced = options.stacks and options.backend != "tensorplay"
        if options.stacks and not may_trace:
            obstacle = "the program has a profile function, which PyTorch's tracer would remove"
        elif is_traced and not stacks_are_safe(options.patience):
            obstacle = (
                "another thread stayed inside an nn.Module, and starting PyTorch's tracer then can "
                "deadlock"
            )
        self.waited = clock.now() - began
        if obstacle:
            options = options._replace(stacks=False)
            self.notes.append(f"there are no Python frames: {obstacle}")
        return make_profiler(options, raw_folder)

    def covers(self, thread: int) -> bool:
        return self.profiler.covers_all_threads or self.thread == thread

    def see_call(self) -> None:
        """Call this for each call of the wrapped function that should be recorded."""
        if not self.covers(threading.get_ident()) and not self.has_missed_calls:
            self.has_missed_calls = True
            self.notes.append(
                "steps that ran on other threads have no range and no operators, as this profiler "
                "records those of one thread only"
            )

    def stop(self) -> None:
        """Whatever this raises, the profiler is off."""
        with contextlib.ExitStack() as undo:
            if self.has_given_way or self.profiler.was_taken_over():
                undo.callback(self.profiler.abandon, self.thread == threading.get_ident())
                OPEN_RANGES.end_all()
                raise ProfilerBusy("another profiler took over")
            undo.callback(self.profiler.turn_off)
            OPEN_RANGES.end_all()
            self.profiler.stop()
            undo.pop_all()

    def can_stop_in_child(self) -> bool:
        """A child cannot wait for the device's tracer, nor for threads that it does not have."""
        profiler = self.profiler
        is_bound_here = self.thread == threading.get_ident() and not profiler.covers_all_threads
        return is_bound_here and isinstance(profiler, TorchProfiler) and not profiler.is_on_device

    def drop_in_child(self) -> None:
        OPEN_RANGES.end_all()
        if self.can_stop_in_child():
            self.profiler.turn_off()
            self.close()
            return
        self.profiler.abandon(self.thread == threading.get_ident())
        mark_torch_as_not_profiling()
        INHERITED.append(self)
        take_turn()  # What is left of this recording is in the way of another.

    def close(self) -> None:
        self.hook.cancel()
        TURNS[self.pid].release()
        self.profiler.release()
        return_freed_memory()
