"""The stage and batch of each step, and how long steps take without the profiler."""

import collections
import math
import threading
from typing import Any, Callable, NamedTuple, Optional

from . import clock
from .annotations import Annotations
from .attaching import Arguments, Keywords
from .process import Reporter, raise_if_programs

STAGES = ("prefill", "decode", "mixed")
NO_STAGE = ""
BATCH_KEYS = ("requests", "tokens", "context_tokens", "preempted")
# An empty range of one of these names ends each run of steps. `trace report` knows them.
CUT_SHORT, ENDED = "last step cut short", "last step ended"
TIMING_SECONDS = 0.5
ENOUGH_STEPS = 30
LEAST_TIMING_SECONDS = 0.15  # Another rank may see the request a tenth of a second later.
MOST_RECORDS = 2000  # The most timed steps of one stage that go into a trace.
PROMPT_SECONDS = 0.05  # A call that comes later than this after another was not queued behind it.

Note = Callable[[str], None]


class Step:
    """One call of a step function. Its stage is None if it does no work."""

    __slots__ = ("number", "role", "stage", "batch", "thread", "ident", "start", "end")

    def __init__(self, number: int, role: str, stage: Optional[str], batch: dict[str, int]) -> None:
        self.number, self.role, self.stage, self.batch = number, role, stage, batch
        self.thread, self.ident = threading.get_native_id(), threading.get_ident()
        self.start = clock.now()
        self.end: Optional[float] = None

    def leave(self) -> None:
        self.end = clock.now()

    def name(self) -> str:
        return f"step {self.number} {self.stage}".rstrip()

    def batch_name(self) -> str:
        return " ".join(["batch", *(f"{key}={count}" for key, count in self.batch.items())])


class StepFunction(NamedTuple):
    reporter: Reporter
    backend: str
    stage: Optional[Callable[..., Any]]
    batch: Optional[Callable[..., Any]] = None
    role: str = "worker"
    model: Optional[Callable[..., Any]] = None
    cache: Optional[Callable[..., Any]] = None

    def describe(self, number: int, arguments: Arguments, keywords: Keywords, note: Note) -> Step:
        """`note` is told what is wrong with an expression. The stage is then NO_STAGE."""
        stage: Optional[str] = NO_STAGE
        batch: dict[str, int] = {}
        try:
            if self.stage:
                stage = checked_stage(self.stage(number, *arguments, **keywords), note)
        except Exception as fault:
            raise_if_programs(fault)
            note(f"the stage expression raised {fault!r:.200}")
        try:
            if self.batch and stage is not None:
                batch = checked_batch(self.batch(number, *arguments, **keywords), note)
        except Exception as fault:
            raise_if_programs(fault)
            note(f"the batch expression raised {fault!r:.200}")
        return Step(number, self.role, stage, batch)


def checked_stage(stage: Any, note: Note) -> Optional[str]:
    if stage is None or (isinstance(stage, str) and stage in STAGES):
        return stage
    note(f"the stage expression gave a {type(stage).__name__} that is no stage")
    return NO_STAGE


def checked_batch(batch: Any, note: Note) -> dict[str, int]:
    """Nothing is converted to a number, since for a tensor that would wait for the device."""
    if not isinstance(batch, dict):
        if batch is not None:
            note(f"the batch expression gave a {type(batch).__name__} and not a dict")
        return {}
    counts = {}
    for key in BATCH_KEYS:
        count = batch.get(key)
        if isinstance(count, int) and 0 <= count < 1 << 63:
            counts[key] = int(count)
        elif count is not None:
            note(f"the batch expression gave a {type(count).__name__} that is no count as {key}")
    return counts


class StepLog:
    """The calls, in order. As in a trace, a step lasts until the next call starts."""

    def __init__(self, most_steps: Optional[int] = None) -> None:
        self.began = clock.now()
        self.steps: collections.deque[Step] = collections.deque(maxlen=most_steps)
        self.latest: Optional[Step] = None
        self.has_dropped_steps = False

    def add(self, step: Step) -> None:
        if len(self.steps) == self.steps.maxlen:
            self.has_dropped_steps = True
        self.steps.append(step)
        self.latest = step

    def take(self) -> list[Step]:
        """Empties the log, to which other threads may be adding."""
        return [self.steps.popleft() for _ in range(len(self.steps))]

    def lengths(self) -> list[float]:
        starts = [step.start for step in self.steps]
        return [end - start for start, end in zip(starts, starts[1:])]

    def has_enough(self, wanted: Optional[str], least_seconds: float = 0) -> bool:
        if clock.now() - self.began < least_seconds:
            return False
        steps = self.steps
        count = sum(step.stage is not None and wanted in (None, step.stage) for step in steps)
        # A rank that has enough holds its next call, and so stops the others in their collectives.
        has_stalled = False
        if len(steps) > 1:
            usual = (steps[-1].start - steps[0].start) / (len(steps) - 1)
            has_stalled = clock.now() - steps[-1].start > max(PROMPT_SECONDS, 4 * usual)
        is_short = count > ENOUGH_STEPS or has_stalled
        return clock.now() - self.began > (LEAST_TIMING_SECONDS if is_short else TIMING_SECONDS)

    def has_routine_empty_calls(self) -> bool:
        """Whether calls without work come all the time, as in a pipeline that is not full."""
        pairs = zip(self.steps, self.lengths())
        count = sum(step.stage is None and length < PROMPT_SECONDS for step, length in pairs)
        return count >= 3 and count > 0.4 * (len(self.steps) - 1)

    def timed_steps(self) -> list[dict[str, Any]]:
        """Each step that follows one of its own stage.

        Under overlap scheduling, the host launches a step and then waits for the one before it.
        """
        steps = list(self.steps)
        return [
            {"stage": step.stage or "unknown", "wall_ns": round(length * 1e9), **step.batch}
            for before, step, length in zip(steps, steps[1:], self.lengths()[1:])
            if step.stage is not None and step.stage == before.stage
        ]

    def annotations(self) -> Annotations:
        by_stage: dict[str, list[dict[str, Any]]] = {}
        for record in self.timed_steps():
            by_stage.setdefault(record["stage"], []).append(record)
        return {
            "unrecorded_wall_ns": {
                stage: sorted(record["wall_ns"] for record in records)[len(records) // 2]
                for stage, records in by_stage.items()
            },
            "unrecorded_steps": [
                record
                for records in by_stage.values()
                for record in records[:: math.ceil(len(records) / MOST_RECORDS)]
            ],
        }
