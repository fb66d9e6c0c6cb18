"""Follows one thread line by line: with sys.monitoring, or before Python 3.12 with sys.settrace."""

import inspect
import os
import sys
import threading
from types import CodeType, FrameType
from typing import Any, Callable, NamedTuple, Optional

from .process import Reporter

FREE_TOOL_IDS = (3, 4)  # The others are reserved for debuggers, coverage, profilers and optimisers.
LIBRARY_PACKAGES = ("torch", "torch_npu", "triton")


class TracerBusy(Exception):
    """Another tracer is in the way, and is not ours to replace."""


def is_programs_file(path: str) -> bool:
    """Whether it is not PyTorch's, the standard library's, or ours under <patch-executor>."""
    if path.startswith("<") or not path:
        return False
    if path.startswith(os.path.dirname(os.__file__) + "/") and "-packages/" not in path:
        return False
    files = (getattr(sys.modules.get(name), "__file__", None) for name in LIBRARY_PACKAGES)
    return not any(file and path.startswith(os.path.dirname(file) + "/") for file in files)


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
            for kind in type(self), Tracer:
                for method in vars(kind).values():
                    if hasattr(method, "__code__"):
                        dynamo.skip_code(method.__code__)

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
    monitoring: Any = getattr(sys, "monitoring", None)

    def start(self) -> None:
        monitoring, events = self.monitoring, self.monitoring.events
        free = [tool for tool in FREE_TOOL_IDS if not monitoring.get_tool(tool)]
        if not free:
            raise TracerBusy("other tools have taken the free ids of sys.monitoring")
        self.tool = free[0]
        self.callbacks = {
            events.PY_START: self.on_start,
            events.PY_RESUME: self.on_resume,
            events.LINE: self.on_line,
            events.PY_RETURN: self.on_return,
            events.PY_YIELD: self.on_return,
            events.PY_UNWIND: self.on_unwind,
        }
        monitoring.use_tool_id(self.tool, "patch-executor")
        self.is_on = True
        for event, callback in self.callbacks.items():
            monitoring.register_callback(self.tool, event, callback)
        monitoring.restart_events()  # An earlier tracer of ours may have disabled some.
        monitoring.set_events(self.tool, sum(self.callbacks))

    def stop(self) -> None:
        if self.is_on:
            self.is_on = False
            self.monitoring.set_events(self.tool, 0)
            for event in self.callbacks:
                self.monitoring.register_callback(self.tool, event, None)
            self.monitoring.free_tool_id(self.tool)

    def on_start(self, code: CodeType, _: int) -> Any:
        """Without this event, Python 3.13 has none for the line of a lambda or a one-line def."""
        return None if self.wants(code) else self.monitoring.DISABLE

    def on_resume(self, code: CodeType, _: int) -> Any:
        frame = sys._getframe(1)
        return self.on_line(code, frame.f_lineno, frame)

    def on_line(self, code: CodeType, line: int, frame: Optional[FrameType] = None) -> Any:
        if not self.wants(code):
            return self.monitoring.DISABLE
        if threading.get_ident() == self.thread:
            if not self.call(self.follower.on_line, frame or sys._getframe(1), line):
                self.wanted[id(code)] = False
        return None

    def on_return(self, code: CodeType, *_: Any) -> Any:
        if not self.wants(code):
            return self.monitoring.DISABLE
        if threading.get_ident() == self.thread:
            self.call(self.follower.on_leave, sys._getframe(1))
        return None

    def on_unwind(self, code: CodeType, *_: Any) -> None:
        if threading.get_ident() == self.thread and self.wants(code):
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
        for frame in self.frames_under_way():
            if self.wants(frame.f_code):
                frame.f_trace = self.on_event
        sys.settrace(self.on_event)

    def frames_under_way(self) -> list[FrameType]:
        frames, frame = [], sys._getframe(1).f_back
        while frame:
            frames.append(frame)
            frame = frame.f_back
        return frames

    def stop(self) -> None:
        """Only the traced thread can take the tracer away, so it does that at its next event."""
        self.is_on = False
        if threading.get_ident() == self.thread and sys.gettrace() == self.on_event:
            sys.settrace(None)
            for frame in self.frames_under_way():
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
        again = self.on_event if event == "call" and self.wanted.get(id(code)) else None
        if code.co_freevars or code.co_cellvars:
            frame.f_locals  # This copies them again, or another thread's change would be undone.
        return again


def start_tracer(follower: Follower, reporter: Reporter) -> Tracer:
    """For the calling thread."""
    kind = MonitoringTracer if sys.version_info >= (3, 12) else SettraceTracer
    tracer = kind(follower, reporter)
    tracer.start()
    return tracer
