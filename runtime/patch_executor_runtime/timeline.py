"""The trace of a watch, which is written a piece at a time. The capture protocol has its format."""

import json
import os
import time
from typing import Any, Iterable

from . import clock
from .tracefile import Track, format_range


class Timeline:
    """Writes ranges with `clock.now` times. It keeps no file open, so a fork inherits none."""

    def __init__(self, path: str) -> None:
        self.path, self.size = path, 0
        self.base, base_ns = clock.now(), time.time_ns()
        first = {"ph": "M", "name": "process_name", "pid": os.getpid(), "args": {"name": "python"}}
        self.pieces = [f'{{"baseTimeNanoseconds":{base_ns},"traceEvents":[\n{json.dumps(first)}']

    def ns(self, moment: float) -> int:
        return round((moment - self.base) * 1e9)

    def add(self, track: Track, name: str, start: float, end: float) -> None:
        event = format_range("user_annotation", track, name, self.ns(start), self.ns(end))
        self.pieces.append(event)

    def add_samples(self, thread: int, samples: Iterable[tuple[float, float, list[str]]]) -> None:
        """A sample is a start, an end and levels. Equal levels of neighbours become one range."""
        opened: list[tuple[str, int]] = []
        last_end = 0.0

        def close(kept: int) -> None:
            end_ns = self.ns(last_end)
            while len(opened) > kept:
                name, start_ns = opened.pop()
                # A viewer could not tell which of two equal ranges is the inner one.
                inset = min(len(opened), (end_ns - start_ns) // 2)
                self.pieces.append(
                    format_range("python_function", thread, name, start_ns + inset, end_ns - inset)
                )

        for start, end, levels in samples:
            shared, most = 0, min(len(opened), len(levels)) if start == last_end else 0
            while shared < most and opened[shared][0] == levels[shared]:
                shared += 1
            close(shared)
            start_ns, last_end = self.ns(start), end
            opened += [(name, start_ns) for name in levels[shared:]]
        close(0)

    def flush(self) -> None:
        text, self.pieces = "".join(self.pieces).encode(), []
        # If a cleaner has deleted the file, its end alone would be no trace.
        with open(self.path, "r+b" if self.size else "wb") as trace:
            trace.seek(self.size)
            self.size += trace.write(text)

    def close(self, members: dict[str, Any]) -> None:
        self.pieces.append(f"\n],\n{json.dumps(members)[1:]}\n")
        self.flush()
