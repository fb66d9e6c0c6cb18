"""The live recipe: lets `patch-executor capture` and `watch` reach a step function."""

import contextvars
import itertools
import os
import threading
from typing import Any, Callable, Optional

from .attaching import Arguments, Hook, Keywords, Leave, attach
from .control import control_folder
from .listener import Listener, Observer
from .other_profilers import other_profilers
from .process import Reporter
from .section import Section
from .steps import StepFunction
from .threads import CallingThreads

ROLES = ("frontend", "scheduler", "worker")  # A process with several has the last of them.

# For the call that this thread or task is in, a list that is emptied as the call returns. A task
# that a call has started keeps that list, and its own calls count once the first has returned.
OPEN_CALLS: "dict[str, contextvars.ContextVar[Optional[list[int]]]]" = {
    role: contextvars.ContextVar(f"open call of a {role}", default=None) for role in ROLES
}


class Agent:
    """A process has the best role of the functions that it has called, and those count together.

    What it has armed tells less, since a front end often imports the worker's module.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self.armed_role = ROLES[0]
        self.section = Section()
        self.reset()

    def reset(self) -> None:
        self.called_role: Optional[str] = None
        self.calls = itertools.count()
        self.threads = CallingThreads()
        self.capture: Optional[Observer] = None
        self.listener: Optional[Listener] = None
        self.starting = threading.RLock()  # A signal's handler may call a live function.

    def role(self) -> str:
        return self.called_role or self.armed_role

    def take_role(self, role: str) -> None:
        with self.starting:
            if self.called_role not in ROLES[ROLES.index(role) :]:
                self.calls = itertools.count()
                self.called_role = role

    def listen(self) -> None:
        with self.starting:
            if not self.listener:
                self.listener = Listener(self)
                self.listener.start()

    def before_fork(self) -> None:
        if capture := self.capture:
            capture.before_fork()

    def after_fork(self) -> None:
        """Most children never step, so one listens only from its first call on."""
        if self.listener and self.listener.registration:
            self.listener.registration.let_go()
        if self.capture:
            self.capture.drop_in_child()
        for open_call in OPEN_CALLS.values():
            open_call.set(None)
        self.reset()

    def arm(self, name: str, function: StepFunction) -> Hook:
        role, open_call = function.role, OPEN_CALLS[function.role]
        better_roles = ROLES[ROLES.index(role) + 1 :]

        def enter(arguments: Arguments, keywords: Keywords) -> Optional[Leave]:
            if self.called_role != role:
                if self.called_role in better_roles:
                    return None
                self.take_role(role)
            if open_call.get():
                return None  # A step inside a step counts once.
            number = next(self.calls)
            self.threads.see(number)
            capture = self.capture
            leave = capture and capture.enter(function, number, arguments, keywords)
            if self.listener is None:
                self.listen()
            call = [number]
            open_call.set(call)
            return leave_both(call.clear, leave) if leave else call.clear

        if not self.names:
            self.reporter, self.control = function.reporter, control_folder()
            self.section.guard_forks(self.before_fork, self.after_fork)
            other_profilers()
        if name not in self.names:
            self.names.append(name)
        self.armed_role = max(self.armed_role, role, key=ROLES.index)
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
    batch: Optional[Callable[..., Any]] = None,
    role: str = "worker",
    model: Optional[Callable[..., Any]] = None,
    cache: Optional[Callable[..., Any]] = None,
) -> Any:
    if is_turned_off():
        return function
    step = StepFunction(Reporter("live", name), backend, stage, batch, role, model, cache)
    return attach(function, is_async, step.reporter, lambda: AGENT.arm(name, step))
