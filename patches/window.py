"""Added by patch-executor: profiles a stretch of calls of a function."""

import atexit
import functools
import importlib
import itertools
import logging
import os
import sys
import threading
import time
import weakref
from typing import Any, Callable, Container, Optional

log = logging.getLogger("patch_executor.window")
profiling = threading.Lock()  # Held by whichever window is open.


def setting(variable: str, parse: Callable[[str], Any], patched: Any) -> Any:
    text = os.environ.get(variable, "").strip()
    try:
        return parse(text) if text else patched
    except ValueError:
        log.warning("patch-executor: ignoring %s=%r, which is not valid", variable, text)
        return patched


def parse_window(text: str) -> tuple[float, int]:
    if text == "off":
        return float("inf"), 0
    start, steps = map(int, text.split(":"))
    if min(start, steps) < 0:
        raise ValueError(text)
    return start, steps


def parse_ranks(text: str) -> Optional[set[int]]:
    if text == "all":
        return None
    spans = [[int(end) for end in part.split("-")] for part in text.split(",")]
    if any(len(span) > 2 or span[0] > span[-1] for span in spans):
        raise ValueError(text)
    return {rank for span in spans for rank in range(span[0], span[-1] + 1)}


def current_rank() -> int:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return int(distributed.get_rank())
    values = (os.environ.get(name, "") for name in ("RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"))
    return next((int(value) for value in values if value.isdigit()), 0)


def torch_is_profiling() -> bool:
    return getattr(sys.modules.get("torch.autograd.profiler"), "_is_profiler_enabled", False)


def export(profiler: Any, backend: str, folder: str, rank: int, compress: bool) -> str:
    import gzip
    import shutil
    import tempfile

    os.makedirs(folder, exist_ok=True)
    # The profiler changes backslashes in a path, and copies the path into the trace unescaped.
    whole = os.path.abspath(folder)
    tame = whole.isascii() and whole.isprintable() and not set(whole) & set('"\\')
    with tempfile.TemporaryDirectory(prefix=".", dir=whole if tame else None) as work:
        trace = os.path.join(work, "trace.json")  # torch_npu takes no other ending.
        options = {"torch_compat": True} if backend == "tensorplay" else {}
        profiler.export_chrome_trace(trace, **options)
        if not os.path.isfile(trace):  # A failed export does not raise.
            raise OSError("the profiler wrote no file")
        ending = ".gz" if compress else ""
        if compress:
            with open(trace, "rb") as plain, gzip.open(trace + ending, "wb", 1) as packed:
                shutil.copyfileobj(plain, packed)
        for second in itertools.count(int(time.time())):
            stamp = time.strftime("%Y-%m-%d_%H-%M-%S", time.localtime(second))
            path = f"{folder}/{stamp}.rank{rank}.{os.uname().nodename}.pt.trace.json{ending}"
            try:
                open(path, "x").close()
                break
            except FileExistsError:
                continue
        shutil.move(trace + ending, path)
    return path


class Window:
    def __init__(self, name: str, start: int, steps: int, ranks: Optional[Container[int]],
                 folder: str, compress: bool, with_stack: bool, backend: str,
                 profiler: Optional[Callable[..., Any]] = None) -> None:
        self.start, self.steps = setting("PATCH_EXECUTOR_WINDOW", parse_window, (start, steps))
        self.ranks = setting("PATCH_EXECUTOR_RANKS", parse_ranks, ranks)
        self.folder = os.path.expanduser(setting("PATCH_EXECUTOR_TRACE_DIR", str, folder))
        self.name, self.compress, self.with_stack = name, compress, with_stack
        self.backend, self.own_profiler = backend, profiler
        self.finished = itertools.count(1)
        self.owner: Optional[tuple[int, int]] = None
        self.due = False
        self.local = threading.local()

    def say(self, news: str, fault: bool = False) -> None:
        log.warning("patch-executor: window on %s: %s", self.name, news, exc_info=fault)

    def is_ours(self) -> bool:
        return self.owner == (os.getpid(), threading.get_ident())

    def open(self, number: int, args: Any, kwargs: Any) -> None:
        self.rank = current_rank()
        if self.ranks is not None and self.rank not in self.ranks:
            return
        # Starting a second profiler does not raise; it crashes.
        if torch_is_profiling() or not profiling.acquire(blocking=False):
            return self.say("skipped, because another profiler is running")
        try:
            if self.own_profiler:
                self.profiler = self.own_profiler(number, *args, **kwargs)
            else:
                module = importlib.import_module(f"{self.backend}.profiler")
                self.profiler = module.profile(activities=list(module.supported_activities()),
                                               with_stack=self.with_stack)
            (getattr(self.profiler, "start", None) or self.profiler.__enter__)()
            self.owner = (os.getpid(), threading.get_ident())
            atexit.register(self.at_exit)
            # A profiler that outlives its thread crashes. The thread drops its locals as it ends.
            self.local.token = token = threading.Event()
            weakref.finalize(token, self.stop).atexit = False
        finally:
            if not self.owner:
                profiling.release()

    def enter(self, number: int, args: Any, kwargs: Any) -> bool:
        """Says whether this call is one of the window's."""
        if number == self.start:
            try:
                self.open(number, args, kwargs)
            except Exception:
                self.say("could not start", fault=True)
        elif self.due:
            self.stop()
        return not self.steps or number < self.start + self.steps

    def leave(self) -> None:
        if next(self.finished) == self.steps or self.due:
            self.stop()

    def stop(self) -> None:
        # Stopping on another thread crashes, so from there it waits for the owner's next call.
        self.due = bool(self.owner)
        if not self.is_ours():
            return
        self.owner = None
        try:
            if self.backend == "torch" and not self.own_profiler and not torch_is_profiling():
                return self.say("lost, because another profiler took over")
            if hasattr(self.profiler, "stop"):
                self.profiler.stop()
            else:
                self.profiler.__exit__(None, None, None)
            if not self.own_profiler:
                self.say("wrote " + export(self.profiler, self.backend, self.folder, self.rank,
                                           self.compress))
        except Exception:
            self.say("could not write the trace", fault=True)
        finally:
            self.profiler = None
            profiling.release()

    def at_exit(self) -> None:
        self.stop()
        if self.owner and self.owner[0] == os.getpid():
            self.say("lost, because it is still open on another thread")


def wrap(function: Any, name: str, is_async: bool, **settings: Any) -> Any:
    window, calls = Window(name, **settings), itertools.count()
    start, end = window.start, window.start + max(window.steps, 1)

    def plain(*args: Any, **kwargs: Any) -> Any:
        number = next(calls)
        if not ((start <= number < end or window.owner) and window.enter(number, args, kwargs)):
            return function(*args, **kwargs)
        try:
            return function(*args, **kwargs)
        finally:
            window.leave()

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        number = next(calls)
        if not ((start <= number < end or window.owner) and window.enter(number, args, kwargs)):
            return await function(*args, **kwargs)
        try:
            return await function(*args, **kwargs)
        finally:
            window.leave()

    def wrap_inside(decorate: Callable[[Any], Any]) -> None:
        """For ranges, which the first call of the window would miss if they were around it."""
        nonlocal function
        function = decorate(function)

    wrapper: Any = functools.wraps(function)(awaited if is_async else plain)
    for attribute in set(dir(function)) - set(dir(wrapper)):  # Such as cache_clear.
        setattr(wrapper, attribute, getattr(function, attribute, None))
    wrapper.stop_profiler, wrapper.wrap_inside = window.stop, wrap_inside
    return wrapper
