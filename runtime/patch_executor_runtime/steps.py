"""The stage of a step, and how long steps take without the profiler, which slows the host."""

from typing import Any, Callable, NamedTuple, Optional

from . import clock
from .attaching import Arguments, Keywords
from .process import Reporter, raise_if_programs

STAGES = ("prefill", "decode", "mixed")
NO_STAGE = ""
TIMING_SECONDS = 0.5
ENOUGH_STEPS = 30
LEAST_TIMING_SECONDS = 0.15  # Another rank may see the request a tenth of a second later.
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

    def has_enough(self, wanted: Optional[str]) -> bool:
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

    def medians_ns(self) -> dict[str, int]:
        """Only of steps that follow one of their own stage.

        Under overlap scheduling, the host launches a step and then waits for the one before it.
        """
        by_stage: dict[str, list[float]] = {}
        for before, stage, length in zip(self.stages, self.stages[1:], self.lengths()[1:]):
            if stage is not None and stage == before:
                by_stage.setdefault(stage or "unknown", []).append(length)
        return {stage: round(sorted(it)[len(it) // 2] * 1e9) for stage, it in by_stage.items()}
