"""What a watch records, a slice of time after another.

    slices     | own interval | short interval | own interval | short interval | ...
    sampled      the stepping   all threads,
                 thread         with states
    written    ^              what came before ^

The short switch interval gives true shares of time, but changes how the program's threads share the
interpreter's lock. So steps are timed in the other slices, whose samples are kept only for slow
steps. A tick merely reads. Naming and writing wait for the next slice at the program's interval.
"""

import collections
import math
import os
import random
import sys
import threading
from typing import Any, Callable, NamedTuple, Optional

from . import clock, garbage, procfs
from .cgroup import tightest_quota
from .request import Request
from .sampler import Sample, Sampler
from .stacks import FrameNames
from .steps import CUT_SHORT, ENDED, Step, StepLog
from .switching import SwitchInterval
from .timeline import Timeline
from .usage import MOST_THREADS, CoreWaits, Usage, native_id, programs_threads

TICK_SECONDS = 0.01
SLICE_SECONDS = (0.2, 0.3)  # It varies, so that slices do not keep time with the server.
MOST_TICKS = 60_000  # In all short slices together. A long watch has fewer of those slices.
MOST_SAMPLED_THREADS = 32
SLOW_FACTOR, RECENT_STEPS = 2, 32  # A step is slow beside the median of its stage's recent ones.


class Tick(NamedTuple):
    """The time that some samples stand for."""

    start: float
    end: float
    samples: dict[int, Sample]


class StepRanges:
    """Moves the steps from their log to the trace, and tells which were slow."""

    def __init__(self, log: StepLog, timeline: Timeline) -> None:
        self.log, self.timeline = log, timeline
        self.unfinished: list[Step] = []
        self.latest: Optional[Step] = None
        self.lengths: dict[str, collections.deque[float]] = collections.defaultdict(
            lambda: collections.deque(maxlen=RECENT_STEPS)
        )
        self.threads: collections.Counter[int] = collections.Counter()
        self.counts: dict[str, Any] = {"recorded": 0}

    def write(self, role: str) -> list[tuple[float, float]]:
        """Returns when the slow steps ran. The one that is under way may yet be slow."""
        usual = {stage: sorted(it)[len(it) // 2] for stage, it in self.lengths.items()}
        slow = []
        for step in self.log.take():
            if step.role != role:
                continue  # The process has since turned out to have another role.
            last, self.latest = self.latest, step
            if last and last.stage is not None:
                length = step.start - last.start
                self.lengths[last.stage].append(length)
                if length > SLOW_FACTOR * usual.get(last.stage, 0):
                    slow.append((last.start, step.start))
            if step.stage is not None:
                self.unfinished.append(step)
            elif last and last.stage is not None:
                self.timeline.add("steps", ENDED, step.start, step.start)
        steps, self.unfinished = self.unfinished, []
        for step in steps:
            if step.end is None:
                self.unfinished.append(step)
            else:
                self.write_step(step, step.end)
        if self.latest and self.latest.stage is not None:
            slow.append((self.latest.start, math.inf))
        return slow

    def write_step(self, step: Step, end: float) -> None:
        self.timeline.add("steps", step.name(), step.start, end)
        if step.batch:
            self.timeline.add("steps", step.batch_name(), step.start, step.start)
        counts = self.counts
        counts["first"] = min(counts.get("first", step.number), step.number)
        counts["last"] = max(counts.get("last", step.number), step.number)
        counts["recorded"] += 1
        if step.thread in self.threads or len(self.threads) < MOST_THREADS:
            self.threads[step.thread] += 1

    def close(self, end: float) -> None:
        for step in self.unfinished:
            self.write_step(step, end)
        if self.latest and self.latest.stage is not None:
            self.timeline.add("steps", CUT_SHORT, end, end)


class Slices:
    """Only the watch's own thread may call these methods, except `restore`."""

    def __init__(self, path: str, log: StepLog, request: Request, role: Callable[[], str]) -> None:
        self.log, self.role = log, role
        self.timeline = Timeline(path)
        self.start = self.end = self.slice_ends_at = self.timeline.base
        self.steps = StepRanges(log, self.timeline)
        self.interval, self.collections = SwitchInterval(), garbage.CollectionLog()
        self.sampler, self.names = Sampler(), FrameNames()
        # Ranks wait for each other, so all processes of a watch are to have the same slices.
        self.chance = random.Random(request.id)
        self.usage, self.waits = Usage(), CoreWaits(tightest_quota(), self.start)
        procfs.close_files()
        self.main_thread = native_id(threading.main_thread()) or os.getpid()
        self.count = 0
        self.cycle = max(2, math.ceil(request.seconds / TICK_SECONDS / MOST_TICKS))
        self.own_ticks: list[Tick] = []
        self.short_ticks: list[Tick] = []
        self.short_seconds = 0.0
        # Without the lock, another thread's frames may change while they are read.
        self.has_stacks: bool = getattr(sys, "_is_gil_enabled", lambda: True)()

    def restore(self) -> None:
        """Leaves the process as it was."""
        self.interval.restore()
        self.collections.stop()
        procfs.close_files()

    def record_next(self, is_over: Callable[[], bool]) -> None:
        while self.slice_ends_at <= clock.now():  # A long pause may have outlasted several.
            self.count += 1
            self.slice_ends_at += self.chance.uniform(*SLICE_SECONDS)
        is_short = self.count % self.cycle == 0
        if is_short:
            self.interval.shorten()
            start = clock.now()
            self.short_ticks += self.take_ticks(start, is_short, is_over)
            self.interval.restore()
            self.timeline.add("sampler", "short switch interval", start, self.end)
            self.short_seconds += self.end - start
        else:
            self.write()
            self.own_ticks += self.take_ticks(clock.now(), is_short, is_over)
        self.usage.read(is_own_interval=not is_short)
        procfs.close_files()  # Some may be of threads that have ended.

    def take_ticks(self, start: float, is_short: bool, is_over: Callable[[], bool]) -> list[Tick]:
        """A sample is due in the middle of its tick. A late one stands for all that it missed."""
        ticks = []
        others = self.busiest_threads() if is_short else {}
        while True:
            due = start + TICK_SECONDS / 2
            now = self.sampler.sleep_until(due)
            thread, ident = self.stepping_thread()
            read = self.sampler.with_states if is_short else self.sampler.without_states
            samples = read({thread: ident, **others}) if self.has_stacks else {}
            is_last = now >= self.slice_ends_at or is_over()
            self.waits.read(thread, now, is_last)
            missed = max(0, (now - due) // TICK_SECONDS)
            self.end = now if is_last else start + (1 + missed) * TICK_SECONDS
            ticks.append(Tick(start, self.end, samples))
            if is_last:
                return ticks
            start = self.end

    def stepping_thread(self) -> tuple[int, int]:
        """The native id and Python's id of the thread that runs the steps."""
        if step := self.log.latest:
            return step.thread, step.ident
        return self.main_thread, threading.main_thread().ident or 0

    def busiest_threads(self) -> dict[int, int]:
        living = programs_threads()
        busiest = [thread for thread in self.usage.busiest_first() if thread in living]
        return {thread: living[thread].ident or 0 for thread in busiest[:MOST_SAMPLED_THREADS]}

    def write(self) -> None:
        slow = self.steps.write(self.role())
        self.write_ticks(during(slow, self.own_ticks))
        self.write_ticks(self.short_ticks)
        self.own_ticks, self.short_ticks = [], []
        for start, end, _ in self.collections.take():
            self.timeline.add("garbage collector", garbage.RANGE_NAME, start, end)
        for name, delay in ("queued", self.waits.queued), ("throttled", self.waits.throttled):
            for start, end in delay.take():
                self.timeline.add("waiting for a core", name, start, end)
        self.timeline.flush()

    def write_ticks(self, ticks: list[Tick]) -> None:
        by_thread = collections.defaultdict(list)
        latest: dict[int, tuple[Sample, list[str]]] = {}
        for start, end, samples in ticks:
            for thread, sample in samples.items():
                if thread not in latest or latest[thread][0] is not sample:
                    latest[thread] = sample, [*self.names.levels(sample.stack), sample.state]
                by_thread[thread].append((start, end, latest[thread][1]))
        for thread, levels in by_thread.items():
            self.timeline.add_samples(thread, levels)

    def finish(self) -> dict[str, Any]:
        """Writes the last events, and gives the facts of the whole watch."""
        self.write()
        self.end = clock.now()
        self.steps.close(self.end)
        threads, quota = self.steps.threads, self.waits.quota
        return {
            "role": self.role(),
            "thread": threads.most_common(1)[0][0] if threads else self.main_thread,
            "start_ns": self.timeline.ns(self.start),
            "end_ns": self.timeline.ns(self.end),
            "own_interval_ns": self.timeline.ns(self.end - self.short_seconds),
            "cores": len(os.sched_getaffinity(0)),
            "quota_cores": quota.cores if quota else None,
            "throttled_ns": self.waits.throttled_ns(),
            "threads": self.usage.describe(),
        }


def during(spans: list[tuple[float, float]], ticks: list[Tick]) -> list[Tick]:
    """The ticks that overlap a span. Both are in order of time."""
    kept, index = [], 0
    for tick in ticks:
        while index < len(spans) and spans[index][1] <= tick.start:
            index += 1
        if index < len(spans) and spans[index][0] < tick.end:
            kept.append(tick)
    return kept
