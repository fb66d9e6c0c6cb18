"""Added by patch-executor: puts a named range around each call of a function."""

import contextlib
import functools
import importlib
import itertools
import logging
import re
import sys
import threading
from typing import Any, Callable, Iterator, Optional
from urllib.parse import quote

log = logging.getLogger("patch_executor.nvtx")
async_push = threading.Lock()  # Pushed ranges must nest, and overlapping async calls do not.


@functools.cache
def libraries(backend: str) -> tuple[Any, Any]:
    """The backend's record_function, and its range marker if that works in this build."""
    if backend == "torch_npu":
        marker = importlib.import_module("torch_npu").npu.mstx
        return importlib.import_module("torch.profiler").record_function, marker
    record_function = importlib.import_module(f"{backend}.profiler").record_function
    try:
        marker = importlib.import_module(f"{backend}.cuda.nvtx")
        marker.range_push("patch-executor")
        marker.range_pop()
    except Exception:  # A build without CUDA raises.
        marker = None
    return record_function, marker


def is_compiling() -> bool:
    """torch.compile cannot trace a range."""
    compiler: Any = sys.modules.get("torch.compiler")
    return hasattr(compiler, "is_compiling") and compiler.is_compiling()


def open_ranges(ranges: contextlib.ExitStack, backend: str, text: str, is_async: bool) -> None:
    record_function, marker = libraries(backend)
    # A torch trace has "unknown" for any name that is not printable ASCII.
    ranges.enter_context(record_function(re.sub("[^ -~]+", lambda odd: quote(odd[0]), text)))
    if not marker:
        return
    if backend == "torch_npu" or (is_async and not async_push.acquire(blocking=False)):
        ranges.callback(marker.range_end, marker.range_start(text))
        return
    if is_async:
        ranges.callback(async_push.release)
    marker.range_push(text)
    ranges.callback(marker.range_pop)


def wrap(function: Any, name: str, is_async: bool, backend: str,
         label: Optional[Callable[..., str]] = None) -> Any:
    if hasattr(function, "wrap_inside"):  # A window.
        function.wrap_inside(lambda inner: wrap(inner, name, is_async, backend, label))
        return function
    calls, faults = itertools.count(), itertools.count()

    @contextlib.contextmanager
    def forgiven() -> Iterator[None]:
        try:
            yield
        except Exception:
            if next(faults) == 0:
                log.warning("patch-executor: the range on %s failed", name, exc_info=True)

    @contextlib.contextmanager
    def marked(args: Any, kwargs: Any) -> Iterator[None]:
        number, text, ranges = next(calls), name, contextlib.ExitStack()
        with forgiven():
            text = label(number, *args, **kwargs) if label else name
        with forgiven():
            open_ranges(ranges, backend, text, is_async)
        try:
            yield
        finally:
            with forgiven():
                ranges.close()

    def plain(*args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return function(*args, **kwargs)
        with marked(args, kwargs):
            return function(*args, **kwargs)

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        with marked(args, kwargs):
            return await function(*args, **kwargs)

    wrapper = functools.wraps(function)(awaited if is_async else plain)
    for attribute in set(dir(function)) - set(dir(wrapper)):  # Such as cache_clear.
        setattr(wrapper, attribute, getattr(function, attribute, None))
    return wrapper
