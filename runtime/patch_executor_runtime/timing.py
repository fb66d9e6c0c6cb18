"""Times steps without the profiler, which makes the host several times slower."""

import contextvars
import time
from typing import Optional

from .annotations import Annotations
from .attaching import Arguments, Keywords, Leave
from .capture import StepFunction

TIMING_SECONDS = 0.5
ENOUGH_STEPS = 30
LEAST_TIMING_SECONDS = 0.15  # Another rank may see the request a tenth of a second later.
STALL_NS = 50_000_000
# The number of the call that this thread or task is in, or that started this task.
TIMED_CALL = contextvars.ContextVar("timed call", default=-1)


class StepTimer:
    """As in a trace, a step lasts until the next one starts."""

    def __init__(self, request_id: str, stage: Optional[str]) -> None:
        self.request_id, self.stage = request_id, stage
        self.began = time.monotonic()
        self.open_calls: set[int] = set()
        self.starts: list[tuple[int, str]] = []

    def is_done(self) -> bool:
        starts, seconds = list(self.starts), time.monotonic() - self.began
        has_enough = sum(self.stage in (None, stage) for _, stage in starts) > ENOUGH_STEPS
        # A rank that is done holds its next call, and so stops the others in their collectives.
        has_stalled = False
        if len(starts) > 1:
            first, last = starts[0][0], starts[-1][0]
            usual = (last - first) / (len(starts) - 1)
            has_stalled = time.perf_counter_ns() - last > max(STALL_NS, 4 * usual)
        return seconds > (LEAST_TIMING_SECONDS if has_enough or has_stalled else TIMING_SECONDS)

    def enter(
        self, function: StepFunction, number: int, arguments: Arguments, keywords: Keywords
    ) -> Optional[Leave]:
        if TIMED_CALL.get() in self.open_calls:
            return None
        if (stage := function.stage_of(number, arguments, keywords)[0]) is not None:
            self.starts.append((time.perf_counter_ns(), stage))
        TIMED_CALL.set(number)
        self.open_calls.add(number)
        return lambda: self.open_calls.discard(number)

    def annotations(self) -> Annotations:
        starts = sorted(self.starts)
        lengths: dict[str, list[int]] = {}
        for (start, stage), (end, _) in zip(starts, starts[1:]):
            lengths.setdefault(stage or "unknown", []).append(end - start)
        medians = {stage: sorted(each)[len(each) // 2] for stage, each in lengths.items()}
        return {"unrecorded_wall_ns": medians}
