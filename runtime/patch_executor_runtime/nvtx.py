"""The nvtx recipe: a named range around each call of a function."""

import atexit
import contextlib
import itertools
from typing import Any, Callable, Optional

from .attaching import Arguments, Hook, Keywords, Leave, attach
from .other_profilers import other_profilers
from .process import NEVER_RAN, Reporter, calls_so_far
from .ranges import device_marker, open_device_range, open_trace_range


def wrap(
    function: Any,
    name: str,
    is_async: bool,
    backend: str,
    label: Optional[Callable[..., str]] = None,
) -> Any:
    reporter, calls = Reporter("nvtx", name), itertools.count()

    def enter(arguments: Arguments, keywords: Keywords) -> Leave:
        number, text, ranges = next(calls), name, contextlib.ExitStack()
        try:
            text = label(number, *arguments, **keywords) if label else name
        except Exception as fault:
            reporter.swallow(f"the label of the range on {name} failed; the name is used", fault)
        try:
            marker = device_marker(backend)
            open_trace_range(ranges, backend, text)
            if marker:
                open_device_range(ranges, marker, text, is_async)
        except Exception as fault:
            reporter.swallow("could not open the range", fault)
        return ranges.close

    def at_exit() -> None:
        if not calls_so_far(calls):
            reporter.say(NEVER_RAN)

    def make_hook() -> Hook:
        atexit.register(at_exit)
        other_profilers()  # From now on, our open ranges are ended when any profiler starts.
        return Hook(enter, reporter, is_outer=False)

    return attach(function, is_async, reporter, make_hook)
