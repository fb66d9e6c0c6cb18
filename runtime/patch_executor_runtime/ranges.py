"""Named ranges, in a backend's own trace and in that of Nsight Systems."""

import contextlib
import functools
import importlib
import re
import sys
import threading
from typing import Any
from urllib.parse import quote

from .process import shared


def trace_name(text: str) -> str:
    """Kineto escapes nothing in a name, and has "unknown" for one that is not printable ASCII."""
    text = text.replace('"', "'").replace("\\", "/")
    if text.isascii() and text.isprintable():
        return text
    return re.sub("[^ -~]+", lambda odd: quote(odd[0], errors="replace"), text)


def open_trace_range(ranges: contextlib.ExitStack, backend: str, text: str) -> None:
    """It runs in each recorded step, where the profiler makes every call costly."""
    name = "torch.profiler" if backend == "torch_npu" else f"{backend}.profiler"
    module = sys.modules.get(name) or importlib.import_module(name)
    ranges.enter_context(module.record_function(trace_name(text)))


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
    # Pushed ranges must nest, and overlapping async calls do not, so one at a time may push.
    async_push = shared("async push", threading.Lock) if is_async else None
    if not can_push or (async_push and not async_push.acquire(blocking=False)):
        ranges.callback(marker.range_end, marker.range_start(text))
        return
    if async_push:
        ranges.callback(async_push.release)
    marker.range_push(text)
    ranges.callback(marker.range_pop)
