"""Named ranges, in a backend's own trace and in that of Nsight Systems."""

import contextlib
import functools
import importlib
import re
import sys
import threading
from typing import Any, Callable
from urllib.parse import quote

# Pushed ranges must nest, and overlapping async calls do not, so one at a time may push.
ASYNC_PUSH = threading.Lock()


class OpenRanges:
    """PyTorch's ranges that have begun during a recording.

    One that ends during a later recording writes to the freed events of the first. So all are ended
    before our profiler stops. The program's own profiler stops unseen, so the ranges that we opened
    are also ended before any profiler starts. Ending a range a second time does nothing.
    """

    def __init__(self) -> None:
        self.handles: list[Any] = []  # The handles of the program's ranges.
        self.ours: dict[int, Callable[[], None]] = {}  # What ends each of our ranges, by handle id.
        self.undo = contextlib.ExitStack()

    def end_one_of_ours(self, handle: Any) -> None:
        if end := self.ours.pop(id(handle), None):
            end()

    def end_ours(self) -> None:
        for key in reversed(self.ours.copy()):
            if end := self.ours.pop(key, None):
                end()

    def follow(self) -> None:
        self.end_ours()
        autograd = sys.modules.get("torch.autograd.profiler")
        if not autograd:
            return
        handles: list[Any] = []
        self.handles, kind = handles, autograd.record_function
        real_enter = kind.__enter__

        def enter(self: Any) -> Any:
            result = real_enter(self)
            handles.append(self.record)
            return result

        kind.__enter__ = enter
        self.undo.callback(setattr, kind, "__enter__", real_enter)

    def end_all(self) -> None:
        self.undo.close()
        handles, self.handles = self.handles, []
        while handles:
            # The handle may have another type under torch.compile, or in a later PyTorch.
            with contextlib.suppress(RuntimeError, TypeError):
                sys.modules["torch"]._C._autograd._record_function_with_args_exit(handles.pop())
        self.end_ours()


OPEN_RANGES = OpenRanges()


def trace_name(text: str) -> str:
    """Kineto escapes nothing in a name, and has "unknown" for one that is not printable ASCII."""
    text = text.replace('"', "'").replace("\\", "/")
    if text.isascii() and text.isprintable():
        return text
    return re.sub("[^ -~]+", lambda odd: quote(odd[0], errors="replace"), text)


def open_trace_range(ranges: contextlib.ExitStack, backend: str, text: str) -> None:
    """It runs in each recorded step, where the profiler makes every call costly."""
    name = "tensorplay.profiler" if backend == "tensorplay" else "torch"
    module = sys.modules.get(name) or importlib.import_module(name)
    if backend == "tensorplay":
        ranges.enter_context(module.record_function(trace_name(text)))
        return
    # Unlike `record_function`, these are not operators, so no dispatch mode sees them.
    native = module._C._autograd
    handle = native._record_function_with_args_enter(trace_name(text))
    # A coroutine's range may end as Python shuts down, when `sys.modules` is empty.
    OPEN_RANGES.ours[id(handle)] = functools.partial(native._record_function_with_args_exit, handle)
    ranges.callback(OPEN_RANGES.end_one_of_ours, handle)


@functools.cache
def device_marker(backend: str) -> Any:
    """The backend's NVTX or MSTX module; None if this build has none."""
    if backend == "torch_npu":
        return importlib.import_module("torch_npu").npu.mstx
    try:
        marker = importlib.import_module(f"{backend}.cuda.nvtx")
        marker.range_push("patch-executor")
        marker.range_pop()
    except Exception:  # A build without CUDA raises.
        return None
    return marker


def open_device_range(ranges: contextlib.ExitStack, marker: Any, text: str, is_async: bool) -> None:
    can_push = marker.__name__.endswith(".nvtx")
    async_push = ASYNC_PUSH if is_async else None
    if not can_push or (async_push and not async_push.acquire(blocking=False)):
        ranges.callback(marker.range_end, marker.range_start(text))
        return
    if async_push:
        ranges.callback(async_push.release)
    marker.range_push(text)
    ranges.callback(marker.range_pop)
