"""The live recipe: makes a step function capturable by `patch-executor capture`."""

import contextvars
import itertools
import os
import threading
from typing import TYPE_CHECKING, Any, Callable, Optional

from .attaching import Arguments, Hook, Keywords, Leave, attach
from .control import control_folder
from .listener import Listener
from .other_profilers import other_profilers
from .process import Reporter
from .section import Section
from .steps import StepFunction
from .threads import CallingThreads

if TYPE_CHECKING:
    from .capture import Capture

# For the call that this thread or task is in, a list that is emptied as the call returns. A task
# that a call has started keeps that list, and its own calls count once the first has returned.
OPEN_CALL: "contextvars.ContextVar[Optional[list[int]]]"
OPEN_CALL = contextvars.ContextVar("open call", default=None)


class Agent:
    """All the live functions of a process count their calls together."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.section = Section()
        self.reset()

    def reset(self) -> None:
        self.calls = itertools.count()
        self.threads = CallingThreads()
        self.capture: Optional["Capture"] = None
        self.listener: Optional[Listener] = None
        self.starting = threading.Lock()

    def listen(self) -> None:
        with self.starting:
            if not self.listener:
                self.listener = Listener(self)
                self.listener.start()

    def before_fork(self) -> None:
        if capture := self.capture:
            capture.policy.before_fork()

    def after_fork(self) -> None:
        """Most children never step, so one listens only from its first call on."""
        if self.listener and self.listener.registration:
            self.listener.registration.let_go()
        if self.capture:
            self.capture.drop_in_child()
        OPEN_CALL.set(None)
        self.reset()

    def arm(self, name: str, function: StepFunction) -> Hook:
        def enter(arguments: Arguments, keywords: Keywords) -> Optional[Leave]:
            if OPEN_CALL.get():
                return None  # A step inside a step counts once.
            number = next(self.calls)
            self.threads.see(number)
            capture = self.capture
            leave = capture and capture.enter(function, number, arguments, keywords)
            if self.listener is None:
                self.listen()
            call = [number]
            OPEN_CALL.set(call)
            return leave_both(call.clear, leave) if leave else call.clear

        if not self.names:
            self.reporter, self.control = function.reporter, control_folder()
            self.section.guard_forks(self.before_fork, self.after_fork)
            other_profilers()
        if name not in self.names:
            self.names.append(name)
        function.reporter.say(f"armed; `patch-executor capture` reaches it through {self.control}")
        self.listen()
        return Hook(enter, function.reporter, is_outer=True)


def leave_both(first: Leave, second: Leave) -> Leave:
    def leave() -> None:
        first()
        second()

    return leave


AGENT = Agent()


def is_turned_off() -> bool:
    return os.environ.get("PATCH_EXECUTOR_LIVE", "").strip() == "off"


def wrap(
    function: Any,
    name: str,
    is_async: bool,
    backend: str,
    stage: Optional[Callable[..., Any]] = None,
) -> Any:
    if is_turned_off():
        return function
    step = StepFunction(Reporter("live", name), backend, stage)
    return attach(function, is_async, step.reporter, lambda: AGENT.arm(name, step))
