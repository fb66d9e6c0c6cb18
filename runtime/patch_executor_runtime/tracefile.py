"""Gets a stopped profiler's events into a file."""

import errno
import mmap
import os
import re
import shutil
import tempfile

from .backends import Profiler

# `trace check` knows a folder with this prefix as an export that was cut short.
EXPORT_PREFIX = ".patch-executor-export-"
EVENTS_START = re.compile(rb'"traceEvents"\s*:\s*\[')
EVENTS_END = re.compile(rb"\}\s*\]")
LONGEST_ENDING = 1 << 14  # What follows the events is a few members, one of them a path.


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


def export(profiler: Profiler, path: str) -> None:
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


def export_after(profiler: Profiler, path: str) -> None:
    """Adds the events to those that the trace has. Nothing is parsed, as the server is paused."""
    if not os.path.exists(path):
        return export(profiler, path)
    later_path = f"{path}.later.json"
    export(profiler, later_path)
    with open(path, "r+b") as trace, open(later_path, "rb") as later:
        with mmap.mmap(later.fileno(), 0, access=mmap.ACCESS_READ) as text:
            start = match.end() if (match := EVENTS_START.search(text)) else 0
        offset = trace.seek(max(0, os.path.getsize(path) - LONGEST_ENDING))
        ends = [end.start() + 1 for end in EVENTS_END.finditer(trace.read())]
        if not (start and ends):
            raise OSError("the profiler wrote no list of events")
        trace.seek(offset + ends[-1])
        trace.write(b",")
        later.seek(start)
        shutil.copyfileobj(later, trace)
        trace.truncate()
    os.unlink(later_path)
