"""How much CPU time each Python thread gets, and when the steps wait for a core."""

import os
import threading
from typing import Any, Optional

from . import procfs
from .cgroup import Quota
from .process import THREAD_NAME

MOST_THREADS = 256  # The most ended threads that stay listed.
SHORTEST_WAIT_NS = 1_000_000


def native_id(thread: threading.Thread) -> Optional[int]:
    """After a fork, some releases of Python keep the id that the thread had in the parent."""
    is_stale = thread is threading.main_thread() and procfs.cpu_ns(thread.native_id or 0) is None
    return os.getpid() if is_stale else thread.native_id


def programs_threads() -> dict[int, threading.Thread]:
    """The program's threads, by their native ids."""
    threads = (thread for thread in threading.enumerate() if thread.name != THREAD_NAME)
    return {number: thread for thread in threads if (number := native_id(thread))}


class ThreadUsage:
    def __init__(self, name: str, cpu_ns: int, queued_ns: Optional[int]) -> None:
        self.name, self.readings = name, {"cpu_ns": cpu_ns, "queued_ns": queued_ns}
        self.totals = {
            prefix + key: None if reading is None else 0
            for prefix in ("", "own_interval_")
            for key, reading in self.readings.items()
        }

    def add(self, key: str, reading: Optional[int], is_own_interval: bool) -> None:
        last = self.readings[key]
        if last is not None and reading is not None:
            self.readings[key] = reading
            for total in [key, f"own_interval_{key}"] if is_own_interval else [key]:
                self.totals[total] = (self.totals[total] or 0) + max(0, reading - last)


class Usage:
    """The threads' CPU use, which is read at the end of each slice of a watch."""

    def __init__(self) -> None:
        self.threads: dict[int, ThreadUsage] = {}
        self.read(is_own_interval=False)

    def read(self, is_own_interval: bool) -> None:
        living = programs_threads()
        for number, thread in living.items():
            cpu_ns, usage = procfs.cpu_ns(number), self.threads.get(number)
            if cpu_ns is None:
                continue
            if not usage:
                self.threads[number] = ThreadUsage(thread.name, cpu_ns, procfs.queued_ns(number))
            elif cpu_ns != usage.readings["cpu_ns"]:
                usage.add("cpu_ns", cpu_ns, is_own_interval)
                usage.add("queued_ns", procfs.queued_ns(number), is_own_interval)
        ended = [number for number in self.busiest_first() if number not in living]
        for number in ended[MOST_THREADS:]:
            del self.threads[number]

    def busiest_first(self) -> list[int]:
        return sorted(self.threads, key=lambda it: -(self.threads[it].totals["cpu_ns"] or 0))

    def describe(self) -> list[dict[str, Any]]:
        return [{"id": number, "name": it.name, **it.totals} for number, it in self.threads.items()]


class Delay:
    """Turns the readings of a counter of lost time into ranges, each of which ends at a reading."""

    def __init__(self) -> None:
        self.ranges: list[tuple[float, float]] = []
        self.counted_ns: Optional[int] = None
        self.free_from = 0.0

    def read(self, counter_ns: Optional[int], now: float) -> None:
        if counter_ns is None or self.counted_ns is None:
            self.counted_ns, self.free_from = counter_ns, now
        elif counter_ns - self.counted_ns >= SHORTEST_WAIT_NS:
            start = max(self.free_from, now - (counter_ns - self.counted_ns) / 1e9)
            self.ranges.append((start, now))
            self.counted_ns, self.free_from = counter_ns, now

    def take(self) -> list[tuple[float, float]]:
        ranges, self.ranges = self.ranges, []
        return ranges


class CoreWaits:
    """The time that the stepping thread is queued, and that its control group is throttled."""

    def __init__(self, quota: Optional[Quota], now: float) -> None:
        self.quota, self.thread = quota, 0
        self.queued, self.throttled = Delay(), Delay()
        self.first_ns = self.latest_ns = quota.throttled_ns() if quota else None
        self.throttled.read(self.first_ns, now)

    def read(self, thread: int, now: float, ends_slice: bool) -> None:
        if thread != self.thread:
            self.thread = thread
            self.queued.read(None, now)
        self.queued.read(procfs.queued_ns(thread), now)
        # The kernel adds up figures of all cores for this, so we read it often only if it moves.
        if self.quota and (ends_slice or self.throttled_ns()):
            self.latest_ns = self.quota.throttled_ns()
            self.throttled.read(self.latest_ns, now)

    def throttled_ns(self) -> Optional[int]:
        if self.first_ns is None or self.latest_ns is None:
            return None
        return self.latest_ns - self.first_ns
