"""The memory that a recording takes."""

import collections
import os
import time

# Stopping the profiler turns its compact events into large ones. The process then grows by up to
# 70 times what it grew while recording Python calls, and up to 11 times for operators.
EXPANSION_WITH_STACKS = 100
EXPANSION_WITHOUT_STACKS = 20
# The device's tracer allocates its buffers in the first step. They do not expand.
SETTLING_SECONDS = 0.1
# The least of this many readings counts, so that a step's temporary tensors do not.
READINGS = 5


def resident_bytes() -> int:
    """Without those of mapped files, such as a model's weights."""
    with open("/proc/self/statm", "rb") as sizes:
        _, resident, shared, *_ = sizes.read().split()
    return (int(resident) - int(shared)) * os.sysconf("SC_PAGE_SIZE")


class MemoryBound:
    def __init__(self, megabytes: int, stacks: bool) -> None:
        expansion = EXPANSION_WITH_STACKS if stacks else EXPANSION_WITHOUT_STACKS
        self.growth = (megabytes << 20) // expansion
        self.settled_at = time.monotonic() + SETTLING_SECONDS
        self.readings: collections.deque[int] = collections.deque(maxlen=READINGS)
        self.limit = 0

    def is_reached(self) -> bool:
        """Takes a reading, so call it at short and even intervals."""
        if time.monotonic() < self.settled_at:
            return False
        self.readings.append(resident_bytes())
        if len(self.readings) < READINGS:
            return False
        self.limit = self.limit or min(self.readings) + self.growth
        return min(self.readings) > self.limit
