"""How much a recording holds. The profiler does not tell, so it is read from the heap's growth.

The profiler keeps its events in small blocks from `malloc`, at a speed that has a limit. So we
count the bytes of the heap that are in use, which also rise where freed memory is used again. We
leave out what must be the server's: blocks so large that they are mapped, sudden jumps, and the
growth that each step had before the recording.
"""

import contextlib
import ctypes
import functools
import os
from typing import Any, Callable

from . import clock

# Stopping the profiler turns its compact events into large ones. The process then grows by about
# 60 times what the events of Python calls took, and by 8 times for operators.
EXPANSION_WITH_STACKS = 80
EXPANSION_WITHOUT_STACKS = 20
FASTEST_BYTES_A_SECOND = 400e6  # A loop of empty calls records about half as much.
# Stopping takes about half a second for this much. A server that spins between steps soon gets
# there. All the gaps of a recording together may have twice as much.
MOST_BYTES_IN_A_GAP = 1.5e6
SHORTEST_INTERVAL_SECONDS, LONGEST_INTERVAL_SECONDS = 0.001, 0.01
MALLINFO_RANGE = 1 << 32


class Mallinfo(ctypes.Structure):
    _fields_ = [("head", ctypes.c_int * 7), ("in_use", ctypes.c_uint), ("tail", ctypes.c_int * 2)]


def resident_bytes() -> int:
    """Without those of mapped files, such as a model's weights."""
    with open("/proc/self/statm", "rb") as sizes:
        _, resident, shared, *_ = sizes.read().split()
    return (int(resident) - int(shared)) * os.sysconf("SC_PAGE_SIZE")


@functools.cache
def heap_reader() -> Callable[[], int]:
    """Where the allocator has no `mallinfo`, as jemalloc and musl's, the resident size must do."""
    with contextlib.suppress(AttributeError):
        mallinfo: Any = ctypes.PyDLL(None).mallinfo  # This keeps the interpreter's lock.
        mallinfo.restype = Mallinfo
        for _ in range(3):  # Another thread may free as much in between.
            before = mallinfo().in_use
            blocks = [bytearray(1 << 16) for _ in range(8)]
            if mallinfo().in_use - before > sum(map(len, blocks)) // 2:
                return lambda: int(mallinfo().in_use)
    return resident_bytes


def return_freed_memory() -> None:
    """glibc would keep what the events took, which can be most of a gigabyte."""
    with contextlib.suppress(AttributeError):  # Only glibc has this function.
        ctypes.CDLL(None).malloc_trim(ctypes.c_size_t(0))


class MemoryMeter:
    """Measures the memory of one capture, which may have several recordings."""

    def __init__(self, megabytes: int, stacks: bool) -> None:
        expansion = EXPANSION_WITH_STACKS if stacks else EXPANSION_WITHOUT_STACKS
        self.allowed = (megabytes << 20) / expansion
        self.reading, self.heap = heap_reader()(), 0
        self.before_recording: list[tuple[int, int]] = []  # The heap, and the calls so far.
        self.recorded = self.growth_of_a_call = 0.0
        self.restart()

    def restart(self) -> None:
        """Call this when a recording starts."""
        self.read_heap()
        self.allowed -= self.recorded
        self.floor = float(self.heap)  # What the heap would hold without the recording.
        self.recorded = self.in_gaps = self.in_this_gap = self.speed = self.reading_seconds = 0.0

    def read_heap(self) -> int:
        """Returns the growth since the last reading. `mallinfo` wraps around at 4 GB."""
        last, self.reading, self.read_at = self.reading, heap_reader()(), clock.now()
        growth = (self.reading - last + MALLINFO_RANGE // 2) % MALLINFO_RANGE - MALLINFO_RANGE // 2
        self.heap += growth
        return growth

    def observe_server(self, calls: int) -> None:
        """Before any recording. Lowest readings are compared, so temporary tensors do not count."""
        self.read_heap()
        readings = self.before_recording
        readings.append((self.heap, calls))
        if (half := len(readings) // 2) > 1:
            (heap, calls), (later_heap, later_calls) = min(readings[:half]), min(readings[half:])
            self.growth_of_a_call = max(0, later_heap - heap) / max(1, later_calls - calls)

    def see_call(self, is_step: bool) -> None:
        self.floor += self.growth_of_a_call
        if is_step:
            self.in_this_gap = 0.0

    def observe_recording(self, is_in_step: bool) -> None:
        last_at, began = self.read_at, clock.now()
        growth: float = self.read_heap()
        self.reading_seconds = self.read_at - began
        seconds = max(self.read_at - last_at, 1e-6)
        if abs(growth) > FASTEST_BYTES_A_SECOND * seconds:
            growth = self.speed * seconds  # The server's jump hides ours.
        self.speed = max(0, growth) / seconds
        self.floor = min(self.floor, self.heap)
        recorded = max(0, min(self.recorded + growth, self.heap - self.floor))
        added, self.recorded = 0 if is_in_step else recorded - self.recorded, recorded
        self.in_gaps = max(0, min(self.in_gaps + added, recorded))
        self.in_this_gap = max(0, self.in_this_gap + added)

    def is_full(self) -> bool:
        return self.recorded > self.allowed

    def is_filled_by_waiting(self) -> bool:
        """Whether the gaps between steps have recorded too much, compared with the steps."""
        gaps = max(self.in_this_gap, self.in_gaps / 2)
        return gaps > MOST_BYTES_IN_A_GAP and self.in_gaps > self.recorded / 3

    def seconds_to_next_reading(self) -> float:
        """Each reading holds up the server, so readings are frequent only near a limit."""
        left = min(self.allowed - self.recorded, MOST_BYTES_IN_A_GAP - self.in_this_gap)
        seconds = min(left / FASTEST_BYTES_A_SECOND, LONGEST_INTERVAL_SECONDS)
        return max(seconds, SHORTEST_INTERVAL_SECONDS, 10 * self.reading_seconds)
