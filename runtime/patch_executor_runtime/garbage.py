"""When the garbage collector ran."""

import collections
import contextlib
import functools
import gc
import itertools
import threading
from typing import Any, Iterator, NamedTuple, Optional

from . import clock

SHORTEST_SECONDS = 0.0005
MOST_MARKS = 1 << 16  # The most marks that may wait to be read.
RANGE_NAME = "garbage collection"


class Collection(NamedTuple):
    start: float
    end: float
    thread: int  # The thread's native id.


class CollectionLog:
    """Logs collections through an entry in `gc.callbacks` that runs no Python code.

    A signal that comes during a collection is handled in the first Python code after it. If that
    were a callback, Python would throw away what the handler raises, such as SystemExit.
    """

    def __init__(self) -> None:
        self.marks: collections.deque[tuple[str, float, int]]
        self.marks = collections.deque(maxlen=MOST_MARKS)
        self.started_at: Optional[float] = None
        phases = type("Phases", (), {phase: self.marker(phase) for phase in ("start", "stop")})
        # The collector passes the phase and a dict, which `getattr` takes for a default.
        self.callback: Any = functools.partial(getattr, phases())

    def marker(self, phase: str) -> property:
        """Reading this property adds a mark."""
        times, threads = iter(clock.now, None), iter(threading.get_native_id, None)
        marks = zip(itertools.repeat(phase), times, threads)
        return property(functools.partial(next, map(self.marks.append, marks)))

    def start(self) -> None:
        gc.callbacks.append(self.callback)

    def stop(self) -> None:
        with contextlib.suppress(ValueError):
            gc.callbacks.remove(self.callback)

    def take(self) -> Iterator[Collection]:
        """The long collections since the last time."""
        for _ in range(len(self.marks)):
            phase, time, thread = self.marks.popleft()
            start, self.started_at = self.started_at, time if phase == "start" else None
            if phase == "stop" and start is not None and time - start >= SHORTEST_SECONDS:
                yield Collection(start, time, thread)
