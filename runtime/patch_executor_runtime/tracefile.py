"""Gets a stopped profiler's events into a file, and ranges of our own with them."""

import errno
import functools
import json
import mmap
import os
import re
import shutil
import tempfile
from typing import TYPE_CHECKING, BinaryIO, Union

if TYPE_CHECKING:
    from .backends import Profiler

# `trace check` knows a folder with this prefix as an export that was cut short.
EXPORT_PREFIX = ".patch-executor-export-"
EVENTS_START = re.compile(rb'"traceEvents"\s*:\s*\[')
EVENTS_END = re.compile(rb"\}\s*\]")
LONGEST_ENDING = 1 << 14  # What follows the events is a few members, one of them a path.
BASE_TIME = re.compile(rb'"baseTimeNanoseconds"\s*:\s*(\d+)')

Track = Union[int, str]  # A thread's native id, or the name of a row that is no thread.
quoted = functools.lru_cache(maxsize=4096)(json.dumps)


def format_range(category: str, track: Track, name: str, start_ns: int, end_ns: int) -> str:
    """The JSON of a range, with a leading comma so that it can follow another event."""
    return (
        f',\n{{"ph":"X","cat":"{category}","name":{quoted(name)},"pid":{os.getpid()},'
        f'"tid":{quoted(track)},"ts":{start_ns / 1e3:.3f},"dur":{(end_ns - start_ns) / 1e3:.3f}}}'
    )


def check_export(path: str) -> None:
    """A failed export does not raise."""
    ending = b""
    if os.path.isfile(path):
        with open(path, "rb") as trace:
            trace.seek(max(0, os.path.getsize(path) - 64))
            ending = trace.read().rstrip()
    space = os.statvfs(os.path.dirname(path))
    if space.f_blocks and not space.f_bfree:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if not ending.endswith((b"}", b"]")):
        raise OSError(f"the profiler wrote {'only part of the' if ending else 'no'} file")


def export(profiler: "Profiler", path: str) -> None:
    """The path must end in .json, which torch_npu needs."""
    path = os.path.abspath(path)
    # The profiler changes backslashes in a path, and copies the path into the trace unescaped.
    if path.isascii() and path.isprintable() and not set(path) & set('"\\]'):
        profiler.export(path)
        check_export(path)
        return
    with tempfile.TemporaryDirectory(prefix=EXPORT_PREFIX, dir="/tmp") as elsewhere:
        export(profiler, f"{elsewhere}/trace.json")
        shutil.move(f"{elsewhere}/trace.json", path)


def seek_end_of_events(trace: BinaryIO) -> None:
    offset = trace.seek(max(0, trace.seek(0, os.SEEK_END) - LONGEST_ENDING))
    ends = [end.start() + 1 for end in EVENTS_END.finditer(trace.read())]
    if not ends:
        raise OSError("the profiler wrote no list of events")
    trace.seek(offset + ends[-1])


def add_ranges(path: str, name: str, ranges: list[tuple[int, int, int]]) -> None:
    """Each range has a thread, and a start and an end in nanoseconds since 1970.

    A trace that does not say when its clock started can take none.
    """
    with open(path, "r+b") as trace:
        head = trace.read(LONGEST_ENDING * 8)  # The properties of all devices may come first.
        seek_end_of_events(trace)
        offset, ending = trace.tell(), trace.read()
        if base := BASE_TIME.search(head + ending):
            trace.seek(offset)
            for thread, *times in ranges:
                start_ns, end_ns = (time - int(base[1]) for time in times)
                event = format_range("user_annotation", thread, name, start_ns, end_ns)
                trace.write(event.encode())
            trace.write(ending)


def export_after(profiler: "Profiler", path: str) -> None:
    """Adds the events to those that the trace has. Nothing is parsed, as the server is paused."""
    if not os.path.exists(path):
        return export(profiler, path)
    later_path = f"{path}.later.json"
    export(profiler, later_path)
    with open(path, "r+b") as trace, open(later_path, "rb") as later:
        with mmap.mmap(later.fileno(), 0, access=mmap.ACCESS_READ) as text:
            start = match.end() if (match := EVENTS_START.search(text)) else 0
        if not start:
            raise OSError("the profiler wrote no list of events")
        seek_end_of_events(trace)
        trace.write(b",")
        later.seek(start)
        shutil.copyfileobj(later, trace)
        trace.truncate()
    os.unlink(later_path)
