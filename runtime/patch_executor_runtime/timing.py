"""Times steps without the profiler, which makes the host several times slower."""

import contextvars
import time
from typing import Optional

from .annotations import Annotations
from .attaching import Arguments, Keywords, Leave
from .capture import StepFunction

TIMING_SECONDS = 0.5
ENOUGH_STEPS = 30
IS_IN_TIMED_CALL = contextvars.ContextVar("is in a timed call", default=False)


class StepTimer:
    """As in a trace, a step lasts until the next one starts."""

    def __init__(self, request_id: str, stage: Optional[str]) -> None:
        self.request_id, self.stage = request_id, stage
        self.deadline = time.monotonic() + TIMING_SECONDS
        self.starts: list[tuple[int, str]] = []

    def is_done(self) -> bool:
        wanted = sum(self.stage in (None, stage) for _, stage in list(self.starts))
        return wanted > ENOUGH_STEPS or time.monotonic() > self.deadline

    def enter(
        self, function: StepFunction, number: int, arguments: Arguments, keywords: Keywords
    ) -> Optional[Leave]:
        if IS_IN_TIMED_CALL.get():
            return None
        if (stage := function.stage_of(number, arguments, keywords)[0]) is not None:
            self.starts.append((time.perf_counter_ns(), stage))
        token = IS_IN_TIMED_CALL.set(True)
        return lambda: IS_IN_TIMED_CALL.reset(token)

    def annotations(self) -> Annotations:
        starts = sorted(self.starts)
        lengths: dict[str, list[int]] = {}
        for (start, stage), (end, _) in zip(starts, starts[1:]):
            lengths.setdefault(stage or "unknown", []).append(end - start)
        medians = {stage: sorted(each)[len(each) // 2] for stage, each in lengths.items()}
        return {"unrecorded_wall_ns": medians}
