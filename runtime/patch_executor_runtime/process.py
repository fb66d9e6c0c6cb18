"""How the helper lives in a process that is not its own: logging, faults and late imports."""

import logging
import signal
import sys
import traceback
from typing import Any, Callable

NEVER_RAN = "never ran: this process did not call it, or only in compiled code"
THREAD_NAME = "patch-executor"


def when_defined(module: str, name: str, task: Callable[[Any], Any]) -> None:
    """Gives the module to the task once it has this name, which may be now.

    Importing PyTorch ourselves could come before the program has set its environment. So we add a
    finder that finds nothing, but hears of each import.
    """
    pending = [task]

    class Finder:
        def find_spec(self, *_: Any, **__: Any) -> None:
            if pending and hasattr(sys.modules.get(module), name):
                pending.pop()(sys.modules[module])

    Finder().find_spec()
    if pending:
        sys.meta_path.insert(0, Finder())


def raise_if_programs(fault: BaseException) -> None:
    """A signal handler runs inside whatever code the main thread is in, and may raise there.

    That is not our fault to swallow, and nor is KeyboardInterrupt or SystemExit. A handler that has
    since replaced itself is still known by its argument, the frame that it interrupted.
    """
    if not isinstance(fault, Exception):
        raise fault
    handlers = [getattr(it, "func", it) for it in map(signal.getsignal, signal.valid_signals())]
    codes = [getattr(handler, "__code__", None) for handler in handlers]
    for frame, _ in traceback.walk_tb(fault.__traceback__):
        values = list(frame.f_locals.values())
        values += [item for value in values if type(value) is tuple for item in value]
        if frame.f_code in codes or (frame.f_back and any(it is frame.f_back for it in values)):
            raise fault


class Reporter:
    """Logs for one recipe on one function, as warnings, which show without any set-up."""

    def __init__(self, recipe: str, name: str) -> None:
        self.log = logging.getLogger(f"patch_executor.{recipe}")
        self.subject = f"{recipe} on {name}"
        self.said: set[str] = set()

    def say(self, news: str, fault: Any = None) -> None:
        self.log.warning("patch-executor: %s: %s", self.subject, news, exc_info=fault)

    def swallow(self, news: str, fault: Exception) -> None:
        raise_if_programs(fault)
        self.say_once(news, fault)

    def say_once(self, news: str, fault: Any = None) -> None:
        if news not in self.said:
            self.said.add(news)
            self.say(news, fault)


def calls_so_far(counter: Any) -> int:
    """Reads an itertools.count, whose `next` is atomic and quick, without advancing it."""
    return int(repr(counter)[len("count(") : -1])
