"""What each kind of server does besides its steps, which a capture must not disturb."""

import collections
import gc
import os
import sys
import threading
import time
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .shapes import COVERAGE_TOOL, DEVICE_SECONDS, stage_of


def is_recording() -> bool:
    return bool(torch.autograd.profiler._is_profiler_enabled)


class Plain:
    """It is made on the thread that takes the requests, before the first step."""

    def __init__(self, is_timed: bool) -> None:
        self.is_timed = is_timed  # The run without captures has no reason to wait.

    def in_step(self) -> None:
        pass

    def after_request(self, number: int) -> None:
        pass

    def finish(self) -> Any:
        """Gives what the server saw, which must be the same with and without captures."""


class OpenRanges(Plain):
    """Ranges begin in a capture, as those of requests do. Some end after it, most in the next.

    A write to freed memory seldom crashes at once. So after each capture the server takes up the
    free heap with pages of zeros, and at the end it counts those that have changed.
    """

    def __init__(self, is_timed: bool) -> None:
        super().__init__(is_timed)
        self.ranges: list[Any] = []
        self.pages: list[bytearray] = []
        self.was_recording = False
        self.lock = threading.Lock()

    def in_step(self) -> None:
        with self.lock:
            if is_recording() == self.was_recording:
                return
            self.was_recording = not self.was_recording
            if self.was_recording:
                self.end_ranges(keep=0)
                self.ranges = [torch.profiler.record_function("request") for _ in range(300)]
                for opening in self.ranges:
                    opening.__enter__()
            else:
                self.pages += [bytearray(4096) for _ in range(8000)]
                self.end_ranges(keep=250)

    def end_ranges(self, keep: int) -> None:
        while len(self.ranges) > keep:
            self.ranges.pop().__exit__(None, None, None)

    def finish(self) -> Any:
        self.end_ranges(keep=0)
        return {"overwritten pages": len(self.pages) - self.pages.count(bytearray(4096))}


class FrozenHeap(Plain):
    """It calls gc.freeze() once it has started, as vLLM does."""

    def __init__(self, is_timed: bool) -> None:
        super().__init__(is_timed)
        gc.freeze()

    def finish(self) -> Any:
        return gc.get_freeze_count() > 0


class FrozenProfiler(FrozenHeap):
    """Its own profiler is frozen with the heap, and warms up until a file `go` appears."""

    def __init__(self, is_timed: bool) -> None:
        schedule = torch.profiler.schedule(wait=0, warmup=1, active=1, repeat=1)
        self.profiler = torch.profiler.profile(schedule=schedule)
        self.profiler.start()
        self.operators: list[str] = []
        super().__init__(is_timed)

    def after_request(self, number: int) -> None:
        if os.path.exists("go"):
            self.record()
            os.unlink("go")

    def record(self) -> None:
        self.profiler.step()
        torch.ones(1)
        self.profiler.stop()
        self.operators = sorted(event.name for event in self.profiler.events())

    def finish(self) -> Any:
        if not self.operators:
            self.record()
        return self.operators, super().finish()


class Spinning(Plain):
    """Once in each capture no request comes for a second, and it spins, as vLLM's workers do."""

    was_recording = False

    def after_request(self, number: int) -> None:
        is_new, self.was_recording = not self.was_recording, is_recording()
        if is_new and self.was_recording:
            arrival = time.monotonic() + 1
            while not self.has_request(arrival):
                self.relax()

    def has_request(self, arrival: float) -> bool:
        return time.monotonic() > arrival

    def relax(self) -> None:
        os.getppid()  # Unlike sched_yield(), this turns as often on a busy machine.


def marker() -> None:
    """The hooks below watch this function."""
    return None


class ProfileFunction(Plain):
    """Another thread has a profile function."""

    def __init__(self, is_timed: bool) -> None:
        super().__init__(is_timed)
        self.events: list[str] = []
        self.is_set, self.is_over = threading.Event(), threading.Event()
        self.thread = threading.Thread(target=self.run, daemon=True)
        self.thread.start()
        self.is_set.wait()

    def on_event(self, frame: Any, event: str, _: Any) -> None:
        if frame.f_code is marker.__code__:
            self.events.append(event)

    def run(self) -> None:
        sys.setprofile(self.on_event)
        self.is_set.set()
        while not self.is_over.wait(0.01):
            pass
        marker()

    def finish(self) -> Any:
        self.is_over.set()
        self.thread.join()
        return self.events


class MonitoringTool(Plain):
    """A tool of sys.monitoring disables the event of each line once it has seen it."""

    def __init__(self, is_timed: bool) -> None:
        super().__init__(is_timed)
        self.hits: collections.Counter[int] = collections.Counter()
        self.monitoring = monitoring = getattr(sys, "monitoring")
        monitoring.use_tool_id(COVERAGE_TOOL, "coverage")
        monitoring.register_callback(COVERAGE_TOOL, monitoring.events.LINE, self.on_line)
        monitoring.set_events(COVERAGE_TOOL, monitoring.events.LINE)
        marker()

    def on_line(self, code: Any, line: int) -> Any:
        if code is marker.__code__:
            self.hits[line] += 1
        return self.monitoring.DISABLE

    def in_step(self) -> None:
        marker()

    def finish(self) -> Any:
        events = self.monitoring.get_events(COVERAGE_TOOL)
        self.monitoring.set_events(COVERAGE_TOOL, 0)
        return list(self.hits.values()), events


class DispatchMode(Plain):
    """The steps run under a dispatch mode, which counts the model's operators."""

    def __init__(self, is_timed: bool) -> None:
        super().__init__(is_timed)
        counts: collections.Counter[str] = collections.Counter()
        self.counts = counts

        class Counting(TorchDispatchMode):  # type: ignore[misc]
            def __torch_dispatch__(self, operator: Any, _: Any, args: Any, kwargs: Any) -> Any:
                if operator.namespace != "profiler":  # Every range is a pair of these.
                    counts[str(operator)] += 1
                return operator(*args, **kwargs)

        self.mode = Counting().__enter__()

    def finish(self) -> Any:
        self.mode.__exit__(None, None, None)
        return sorted(self.counts.items())


class Overlap(Plain):
    """It launches a batch, and then waits for the one before. The device is only a clock."""

    free_at = 0.0

    def after_request(self, number: int) -> None:
        earlier, now = self.free_at, time.monotonic()
        self.free_at = max(earlier, now) + DEVICE_SECONDS[stage_of(number)]
        if self.is_timed:
            time.sleep(max(0, earlier - now))


BEHAVIOURS = {
    "plain": Plain,
    "open-ranges": OpenRanges,
    "frozen-heap": FrozenHeap,
    "frozen-profiler": FrozenProfiler,
    "spinning": Spinning,
    "profile-function": ProfileFunction,
    "monitoring-tool": MonitoringTool,
    "dispatch-mode": DispatchMode,
    "overlap": Overlap,
}
