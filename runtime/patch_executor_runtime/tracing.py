"""Follows one thread line by line: with sys.monitoring, or before Python 3.12 with sys.settrace."""

import inspect
import os
import sys
import threading
from types import CodeType, FrameType
from typing import Any, Callable, NamedTuple, Optional

from .attaching import WRAPPER_FILE
from .process import Reporter

TOOL_NAME = "patch-executor"
ALL_TOOL_IDS = range(6)
FREE_TOOL_IDS = (3, 4)  # The others are reserved for debuggers, coverage, profilers and optimisers.
LIBRARY_PACKAGES = ("torch", "torch_npu", "triton")


class TracerBusy(Exception):
    """Another tracer is in the way, and is not ours to replace."""


def is_programs_file(path: str) -> bool:
    """Whether the file is not PyTorch's, the standard library's, or ours."""
    if path.startswith("<") or path in ("", WRAPPER_FILE):
        return False
    if path.startswith(os.path.dirname(os.__file__) + "/") and "-packages/" not in path:
        return False
    files = (getattr(sys.modules.get(name), "__file__", None) for name in LIBRARY_PACKAGES)
    return not any(file and path.startswith(os.path.dirname(file) + "/") for file in files)


def frames_under_way() -> list[FrameType]:
    """The frames of the caller's callers."""
    frames, frame = [], sys._getframe(1).f_back
    while frame:
        frames.append(frame)
        frame = frame.f_back
    return frames


class Follower(NamedTuple):
    """What a tracer calls. None may keep a frame, which would keep that call's tensors."""

    wants: Callable[[CodeType], bool]  # It is asked once for each code.
    # Before a line runs or resumes. After False, it need not be called for that code again.
    on_line: Callable[[FrameType, int], bool]
    on_leave: Callable[[FrameType], None]  # As a call of wanted code returns, yields or raises.


class Tracer:
    """It starts with the calls that are under way. A fault of the follower stops it."""

    def __init__(self, follower: Follower, reporter: Reporter) -> None:
        self.follower, self.reporter = follower, reporter
        self.thread, self.is_on, self.has_failed = threading.get_ident(), False, False
        # By id, since hashing a code is slow. Each is kept, so that its id stays its own.
        self.wanted: dict[int, bool] = {}
        self.codes: list[CodeType] = []
        # Inside compiled code, Dynamo would compile every function that the tracer calls.
        self.set_eval_frame: Callable[[Any], Any] = lambda _: None
        if dynamo := sys.modules.get("torch._dynamo.eval_frame"):
            self.set_eval_frame = sys.modules["torch"]._C._dynamo.eval_frame.set_eval_frame
            methods = [*vars(type(self)).values(), *vars(Tracer).values()]
            for function in [*methods, is_resumed, frames_under_way]:
                if hasattr(function, "__code__"):
                    dynamo.skip_code(function.__code__)

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        """From any thread, and more than once."""
        self.is_on = False

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        compiler = self.set_eval_frame(None)
        try:
            return function(*arguments)
        except Exception as fault:
            self.has_failed = True
            self.stop()
            if isinstance(fault, TracerBusy):
                self.reporter.say_once(f"stopped following the program's lines, because {fault}")
            else:
                self.reporter.swallow("failed while following the program's lines", fault)
            return False
        finally:
            self.set_eval_frame(compiler)

    def wants(self, code: CodeType) -> bool:
        if id(code) not in self.wanted:
            self.codes.append(code)
            self.wanted[id(code)] = self.call(self.follower.wants, code)
        return self.wanted[id(code)]


class MonitoringTracer(Tracer):
    """Other tools may have disabled events at places of their choice, and those must stay so.

    Hence we disable none of ours, since only `restart_events` undoes that, and for every tool. And
    we do not follow code that another tool follows: when a second tool asks for the lines of some
    code, Python enables them again for the first.
    """

    monitoring: Any = getattr(sys, "monitoring", None)

    def start(self) -> None:
        monitoring, events = self.monitoring, self.monitoring.events
        names = {tool: monitoring.get_tool(tool) for tool in ALL_TOOL_IDS}
        self.other_tools = {tool: it for tool, it in names.items() if it not in (None, TOOL_NAME)}
        self.refuse_if_followed(monitoring.get_events)
        free = [tool for tool in FREE_TOOL_IDS if not names[tool]]
        if not free:
            raise TracerBusy("other tools have taken the free ids of sys.monitoring")
        self.tool = free[0]
        self.callbacks = {
            events.PY_START: self.on_start,
            events.PY_RESUME: self.on_resume,
            events.LINE: self.on_line,
            events.PY_RETURN: self.on_return,
            events.PY_YIELD: self.on_return,
            events.PY_UNWIND: self.on_return,
        }
        self.local_events = events.LINE | events.PY_RETURN | events.PY_YIELD
        self.followed: dict[int, CodeType] = {}
        monitoring.use_tool_id(self.tool, TOOL_NAME)
        self.is_on = True
        for event, callback in self.callbacks.items():
            monitoring.register_callback(self.tool, event, callback)
        monitoring.set_events(self.tool, sum(self.callbacks) & ~self.local_events)
        for frame in frames_under_way():
            self.on_start(frame.f_code)

    def refuse_if_followed(self, events_of: Callable[[int], Any]) -> None:
        events = self.monitoring.events
        for tool, name in self.other_tools.items():
            if self.monitoring.get_tool(tool):
                if events_of(tool) & (events.LINE | events.INSTRUCTION):
                    raise TracerBusy(f"the tool {name!r} follows lines with sys.monitoring")

    def follow(self, code: CodeType) -> None:
        self.refuse_if_followed(lambda tool: self.monitoring.get_local_events(tool, code))
        self.followed[id(code)] = code
        self.monitoring.set_local_events(self.tool, code, self.local_events)

    def stop(self) -> None:
        if self.is_on:
            self.is_on = False
            self.monitoring.set_events(self.tool, 0)
            while self.followed:
                self.monitoring.set_local_events(self.tool, self.followed.popitem()[1], 0)
            for event in self.callbacks:
                self.monitoring.register_callback(self.tool, event, None)
            self.monitoring.free_tool_id(self.tool)

    def on_start(self, code: CodeType, *_: Any) -> None:
        if id(code) not in self.followed and threading.get_ident() == self.thread:
            if self.wants(code) and self.is_on:
                self.call(self.follow, code)

    def on_resume(self, code: CodeType, _: int) -> None:
        self.on_start(code)
        frame = sys._getframe(1)
        self.on_line(code, frame.f_lineno, frame)

    def on_line(self, code: CodeType, line: int, frame: Optional[FrameType] = None) -> None:
        if self.wanted.get(id(code)) and threading.get_ident() == self.thread and self.is_on:
            if not self.call(self.follower.on_line, frame or sys._getframe(1), line):
                self.wanted[id(code)] = False
                if self.is_on:
                    self.call(self.monitoring.set_local_events, self.tool, code, 0)

    def on_return(self, code: CodeType, *_: Any) -> None:
        if self.wanted.get(id(code)) and threading.get_ident() == self.thread:
            self.call(self.follower.on_leave, sys._getframe(1))


def is_resumed(frame: FrameType) -> bool:
    can_pause = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
    return bool(frame.f_code.co_flags & can_pause) and frame.f_lasti >= 0


class SettraceTracer(Tracer):
    """Around each event, Python copies a frame's variables to `f_locals`, and then back."""

    def start(self) -> None:
        if sys.gettrace():
            raise TracerBusy("a debugger or a coverage tool is tracing the thread")
        self.is_on = True
        for frame in frames_under_way():
            if self.wants(frame.f_code):
                frame.f_trace = self.on_event
        sys.settrace(self.on_event)

    def stop(self) -> None:
        """Only the traced thread can take the tracer away, so it does that at its next event."""
        self.is_on = False
        if threading.get_ident() == self.thread and sys.gettrace() == self.on_event:
            sys.settrace(None)
            for frame in frames_under_way():
                if frame.f_trace == self.on_event:
                    frame.f_trace = None

    def on_event(self, frame: FrameType, event: str, _: Any) -> Optional[Callable[..., Any]]:
        code = frame.f_code
        if not self.is_on:
            self.stop()
        elif not (self.wanted.get(id(code)) or self.wants(code)):
            frame.f_trace = None
        elif event == "line" or (event == "call" and is_resumed(frame)):
            if not self.call(self.follower.on_line, frame, frame.f_lineno):
                self.wanted[id(code)], frame.f_trace = False, None
        elif event == "return":
            self.call(self.follower.on_leave, frame)
            # Otherwise a generator's `f_lineno` would stand still on Python 3.9.
            frame.f_trace = None
        is_followed = event == "call" and self.is_on and self.wanted.get(id(code))
        again = self.on_event if is_followed else None
        if code.co_freevars or code.co_cellvars:
            frame.f_locals  # This copies them again, or another thread's change would be undone.
        return again


def start_tracer(follower: Follower, reporter: Reporter) -> Tracer:
    """For the calling thread."""
    kind = MonitoringTracer if sys.version_info >= (3, 12) else SettraceTracer
    tracer = kind(follower, reporter)
    tracer.start()
    return tracer
