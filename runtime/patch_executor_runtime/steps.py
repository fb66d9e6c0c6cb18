"""The stage of a step, and how long steps take without the profiler, which slows the host."""

import math
from typing import Any, Callable, NamedTuple, Optional

from . import clock
from .annotations import Annotations
from .attaching import Arguments, Keywords
from .process import Reporter, raise_if_programs

STAGES = ("prefill", "decode", "mixed")
NO_STAGE = ""
TIMING_SECONDS = 0.5
ENOUGH_STEPS = 30
LEAST_TIMING_SECONDS = 0.15  # Another rank may see the request a tenth of a second later.
MOST_RECORDS = 2000  # Of a stage's timed steps, in a trace.
PROMPT_SECONDS = 0.05  # A call that comes later than this after another was not queued behind it.


class StepFunction(NamedTuple):
    reporter: Reporter
    backend: str
    stage: Optional[Callable[..., Any]]

    def stage_of(
        self, number: int, arguments: Arguments, keywords: Keywords
    ) -> tuple[Optional[str], str]:
        """The stage, which is None for a call that does no work; and why it is unknown, if so."""
        if not self.stage:
            return NO_STAGE, "the function was patched without a stage"
        try:
            stage = self.stage(number, *arguments, **keywords)
        except Exception as fault:
            raise_if_programs(fault)
            return NO_STAGE, f"the stage expression raised {fault!r:.200}"
        if stage is None or (isinstance(stage, str) and stage in STAGES):
            return stage, ""
        return NO_STAGE, f"the stage expression gave a {type(stage).__name__} that is no stage"


class StepLog:
    """When each call started. As in a trace, a step lasts until the next call starts."""

    def __init__(self) -> None:
        self.began = clock.now()
        self.starts: list[float] = []
        self.stages: list[Optional[str]] = []

    def add(self, stage: Optional[str]) -> None:
        self.starts.append(clock.now())
        self.stages.append(stage)

    def lengths(self) -> list[float]:
        return [end - start for start, end in zip(self.starts, self.starts[1:])]

    def has_enough(self, wanted: Optional[str], least_seconds: float = 0) -> bool:
        if clock.now() - self.began < least_seconds:
            return False
        count = sum(stage is not None and wanted in (None, stage) for stage in self.stages)
        # A rank that has enough holds its next call, and so stops the others in their collectives.
        has_stalled = False
        if len(self.starts) > 1:
            usual = (self.starts[-1] - self.starts[0]) / (len(self.starts) - 1)
            has_stalled = clock.now() - self.starts[-1] > max(PROMPT_SECONDS, 4 * usual)
        is_short = count > ENOUGH_STEPS or has_stalled
        return clock.now() - self.began > (LEAST_TIMING_SECONDS if is_short else TIMING_SECONDS)

    def has_routine_empty_calls(self) -> bool:
        """Whether calls without work come all the time, as in a pipeline that is not full."""
        pairs = zip(self.stages, self.lengths())
        count = sum(stage is None and length < PROMPT_SECONDS for stage, length in pairs)
        return count >= 3 and count > 0.4 * (len(self.stages) - 1)

    def timed_steps(self) -> list[tuple[str, int]]:
        """The stage and nanoseconds of each step that follows one of its own stage.

        Under overlap scheduling, the host launches a step and then waits for the one before it.
        """
        return [
            (stage or "unknown", round(length * 1e9))
            for before, stage, length in zip(self.stages, self.stages[1:], self.lengths()[1:])
            if stage is not None and stage == before
        ]

    def annotations(self) -> Annotations:
        by_stage: dict[str, list[int]] = {}
        for stage, ns in self.timed_steps():
            by_stage.setdefault(stage, []).append(ns)
        return {
            "unrecorded_wall_ns": {
                stage: sorted(times)[len(times) // 2] for stage, times in by_stage.items()
            },
            "unrecorded_steps": [
                {"stage": stage, "wall_ns": ns}
                for stage, times in by_stage.items()
                for ns in times[:: math.ceil(len(times) / MOST_RECORDS)]
            ],
        }
