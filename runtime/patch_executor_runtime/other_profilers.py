"""Keeps the program's own PyTorch profilers and ours apart. Two at once crash the process.

Each of PyTorch's profilers is first prepared and then enabled. One with a schedule stays prepared
while it warms up, which PyTorch shows nowhere. So we hear of both calls from the moment that the
function is wrapped.
"""

import contextlib
import functools
import sys
import threading
from typing import Any, Callable, Iterator, Optional

from .process import when_defined
from .ranges import OPEN_RANGES

AUTOGRAD = "torch.autograd.profiler"


def torch_is_profiling() -> bool:
    return getattr(sys.modules.get(AUTOGRAD), "_is_profiler_enabled", False)


def mark_torch_as_not_profiling() -> None:
    if autograd := sys.modules.get(AUTOGRAD):
        vars(autograd)["_is_profiler_enabled"] = False


def start_despite_kineto(starter: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Older releases raise where Kineto is prepared already, though they can then go on."""
    try:
        return starter(*arguments, **keywords)
    except RuntimeError as fault:
        if "Can't disable Kineto" not in str(fault):
            raise
        return None


class OtherProfilers:
    def __init__(self) -> None:
        self.is_prepared = False  # One of the program's profilers is warming up.
        self.ours_has_run = False  # Our profiler has run, and undone the program's preparation.
        self.our_starter: Optional[int] = None  # The thread that is starting ours.
        self.give_way: list[Callable[[], None]] = []  # Each ends a recording of ours.

    def attach_to(self, autograd: Any) -> None:
        self.real_prepare, self.real_enable = autograd._prepare_profiler, autograd._enable_profiler
        autograd._prepare_profiler, autograd._enable_profiler = self.prepare, self.enable

    def are_in_the_way(self) -> bool:
        return self.is_prepared or torch_is_profiling()

    @contextlib.contextmanager
    def starting_ours(self) -> Iterator[None]:
        self.our_starter, self.ours_has_run = threading.get_ident(), True
        try:
            yield
        finally:
            self.our_starter = None

    def make_way(self) -> None:
        for give_way in list(self.give_way):
            give_way()
        OPEN_RANGES.end_ours()

    def prepare(self, *arguments: Any, **keywords: Any) -> Any:
        prepare = functools.partial(self.real_prepare, *arguments, **keywords)
        if self.our_starter == threading.get_ident():
            # The program may have prepared its profiler before our hook.
            return start_despite_kineto(prepare)
        # Set the flag first, or another thread could start our profiler during the preparation.
        was_prepared, self.is_prepared = self.is_prepared, True
        try:
            self.make_way()
            result = start_despite_kineto(prepare) if self.ours_has_run else prepare()
        except BaseException:
            self.is_prepared = was_prepared
            raise
        self.ours_has_run = False
        return result

    def enable(self, *arguments: Any, **keywords: Any) -> Any:
        if self.our_starter != threading.get_ident():
            self.make_way()
            if self.ours_has_run:  # The program may have prepared its profiler before our hook.
                start_despite_kineto(self.real_prepare, *arguments[:2])
            self.is_prepared = False
        return self.real_enable(*arguments, **keywords)


@functools.cache
def other_profilers() -> OtherProfilers:
    """The process's only instance. The first call installs its hooks."""
    others = OtherProfilers()
    when_defined(AUTOGRAD, "_prepare_profiler", others.attach_to)
    return others
