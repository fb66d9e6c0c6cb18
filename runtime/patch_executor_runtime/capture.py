"""One live capture: which calls are its steps, and when it ends.

The calling threads start and stop the profiler, at the start of a call. The watching thread passes
on what the request says, and ends the capture when no call comes to do so.
"""

import contextlib
import contextvars
import os
import time
from typing import Any, Callable, NamedTuple, Optional

from .attaching import Arguments, Keywords, Leave
from .backends import RAW_ADVICE, Options
from .exits import Section
from .process import Reporter
from .ranges import open_trace_range
from .ranks import current_rank
from .recording import ProfilerBusy, Recording
from .request import STAGES, Request

LONGEST_HOLD_SECONDS = 3
# The last step lasts until the next call starts, since frameworks sample between calls.
LAST_STEP_SECONDS = 1
LONGEST_OVERRUN_SECONDS = 2
NO_STAGE = ""

# The ranges of the step that this thread or task is in.
CURRENT_STEP: "contextvars.ContextVar[Any]" = contextvars.ContextVar("step", default=None)


class StepFunction(NamedTuple):
    reporter: Reporter
    backend: str
    stage: Optional[Callable[..., Any]]


class Capture:
    def __init__(
        self, request: Request, folder: str, reporter: Reporter, publish: Callable[[], None]
    ) -> None:
        self.request, self.folder, self.reporter, self.publish = request, folder, reporter, publish
        self.section = Section()
        self.state = "ready"
        self.answer: dict[str, Any] = {"id": request.id, "recorded": 0, "raw": False, "notes": []}
        self.recording: Optional[Recording] = None
        self.start = self.turn = 0
        self.open_steps: list[contextlib.ExitStack] = []
        self.started_at = self.quiet_since = 0.0
        self.due: Optional[str] = None  # Why it is to end at the next chance.
        self.due_since = 0.0
        self.is_withdrawn = False

    @property
    def is_over(self) -> bool:
        return self.state in ("done", "failed")

    def status(self) -> dict[str, Any]:
        return {"state": self.state, **self.answer}

    def move_to(self, state: str, **answer: Any) -> None:
        self.answer.update(answer)
        self.state = state
        self.section.changed.notify_all()
        self.publish()

    def fail(self, cause: str, message: str, fault: Any = None) -> None:
        if not self.is_withdrawn:
            self.reporter.say(f"the capture failed: {message}", fault)
        self.move_to("failed", cause=cause, message=message)

    def note(self, text: str) -> None:
        if text not in self.answer["notes"]:
            self.answer["notes"] = [*self.answer["notes"], text]

    # On a calling thread.

    def enter(
        self, function: StepFunction, number: int, arguments: Arguments, keywords: Keywords
    ) -> Optional[Leave]:
        with self.section:
            changed = self.section.changed
            if not changed.wait_for(lambda: self.state != "ready", LONGEST_HOLD_SECONDS):
                self.fail("late", "no start was agreed in time")
            if number < self.start:
                return None
            # Calls from a pool of threads are taken in order, so that ranks count the same ones.
            changed.wait_for(lambda: self.turn >= number or self.is_over, timeout=1)
            self.turn = max(self.turn, number + 1)
            changed.notify_all()
            if self.is_over or CURRENT_STEP.get() in self.open_steps:
                return None
            self.check_time()
            if self.due:
                if not self.open_steps:
                    self.finish(self.due)
                return None
            stage = self.stage_of(function, number, arguments, keywords)
            return None if stage is None else self.begin_step(function, number, stage)

    def stage_of(
        self, function: StepFunction, number: int, arguments: Arguments, keywords: Keywords
    ) -> Optional[str]:
        """None is for a call that does no work."""
        if not function.stage:
            problem = "the function was patched without a stage"
        else:
            try:
                stage = function.stage(number, *arguments, **keywords)
                if stage is None or (isinstance(stage, str) and stage in STAGES):
                    return stage
                problem = f"the stage expression gave a {type(stage).__name__} that is no stage"
            except Exception as fault:
                problem = f"the stage expression raised {fault!r:.200}"
            self.note(problem)
        if self.request.stage and not self.recording:
            self.fail("no-stage", problem)
            return None
        return NO_STAGE

    def begin_step(self, function: StepFunction, number: int, stage: str) -> Optional[Leave]:
        counts = self.request.stage in (None, stage)
        if not self.recording and not (counts and self.begin_recording(function, number)):
            return None
        ranges = contextlib.ExitStack()
        self.answer.update(last=number, recorded=self.answer["recorded"] + counts)
        if self.answer["recorded"] == self.request.steps:
            self.end_soon("its steps have run")
        open_trace_range(ranges, function.backend, f"step {number} {stage}".rstrip())
        self.open_steps.append(ranges)
        CURRENT_STEP.set(ranges)
        return lambda: self.end_step(ranges)

    def begin_recording(self, function: StepFunction, number: int) -> bool:
        request, rank = self.request, current_rank()
        if not request.chooses(rank, os.getpid()):
            return False  # It has joined a process group since it was asked.
        options = Options(function.backend, request.stacks, request.shapes, request.memory)
        self.reporter.say(f"starting a capture at step {number} on rank {rank}")
        try:
            self.recording = Recording(self.section, self.finish, options, f"{self.folder}/raw")
        except ProfilerBusy as busy:
            self.fail("busy", str(busy))
            return False
        except Exception as fault:
            self.fail("start", f"the profiler could not be started: {fault!r:.300}", fault)
            return False
        self.started_at = time.monotonic()
        # The watching thread publishes this, to keep our files out of the trace.
        self.answer["first"], self.state = number, "recording"
        return True

    def end_step(self, ranges: contextlib.ExitStack) -> None:
        with self.section:
            self.quiet_since = time.monotonic()
            if ranges in self.open_steps:
                self.open_steps.remove(ranges)
                ranges.close()
            if self.due and not self.open_steps and self.recording and self.recording.is_captive():
                self.note("the last step ends with its call, since no other call might come")
                self.finish(self.due)

    # On the watching thread.

    def follow(self, request: Request, start: Optional[int]) -> None:
        with self.section:
            if self.is_over:
                return
            if request.needs:
                self.fail("unsupported", f"this helper is too old for {request.needs!r:.200}")
            elif request.finish and not self.recording:
                self.fail("no-step", "it was told to finish before a step had begun")
            elif request.finish:
                self.end_soon("it was told to finish")
            elif self.state == "ready" and start is not None:
                self.start = self.turn = start
                self.move_to("waiting")

    def withdraw(self) -> None:
        with self.section:
            if self.recording:
                self.is_withdrawn = True
                self.end_soon("the request was withdrawn")
            elif not self.is_over:
                self.is_withdrawn = True
                self.fail("no-step", "the request was withdrawn")

    def end_if_no_call_does(self) -> None:
        with self.section:
            self.check_time()
            if not self.due or self.is_over:
                return
            now = time.monotonic()
            if self.open_steps:
                limit = self.started_at + self.request.seconds
                if self.answer["recorded"] < self.request.steps or self.is_withdrawn:
                    limit = self.due_since
                is_late = now > limit + LONGEST_OVERRUN_SECONDS
            else:
                is_late = now > self.quiet_since + LAST_STEP_SECONDS
            if is_late:
                self.finish(self.due)

    # On any thread.

    def end_soon(self, reason: str) -> None:
        if not self.due:
            self.due, self.due_since = reason, time.monotonic()

    def check_time(self) -> None:
        if self.recording and time.monotonic() > self.started_at + self.request.seconds:
            self.end_soon(f"the limit of {self.request.seconds:g} seconds was reached")

    def finish(self, reason: str) -> None:
        with self.section:
            recording = self.recording
            if not recording:
                return
            self.end_soon(reason)
            if not recording.can_stop_here():
                self.note("this profiler can be stopped only by its thread's next call")
                recording.ask_its_thread(reason)
                return
            self.recording = None
            self.explain(recording, reason)
            self.move_to("writing")
            try:
                self.write(recording)
            except ProfilerBusy as busy:
                self.fail("busy", str(busy))
            except Exception as fault:
                self.discard()
                self.fail("write", f"the trace could not be written in {self.folder}: {fault}")
            finally:
                recording.close()

    def explain(self, recording: Recording, reason: str) -> None:
        for text in recording.notes:
            self.note(text)
        recorded, steps = self.answer["recorded"], self.request.steps
        if recorded < steps:
            self.note(f"only {recorded} of {steps} steps were recorded, as {reason}")
        if self.open_steps:
            self.note("the last step had not returned")

    def write(self, recording: Recording) -> None:
        began = time.monotonic()
        while self.open_steps:
            self.open_steps.pop().close()
        recording.stop()
        if self.is_withdrawn:
            self.discard()
            self.reporter.say("stopped the capture and wrote nothing, as its request is gone")
            self.fail("no-step", "the request was withdrawn")
            return
        if recording.profiler.is_raw:
            self.note(RAW_ADVICE)
            self.answer.update(file="raw", raw=True)
        else:
            os.makedirs(self.folder, exist_ok=True)
            self.answer.update(file=os.path.basename(recording.export(self.folder)))
        recording.profiler.release()  # Freeing the events holds up every thread too.
        pause = time.monotonic() - began
        self.reporter.say(f"wrote the capture, which paused this process for {pause:.2f} s")
        self.move_to("done", pause=round(pause, 6))

    def discard(self) -> None:
        import shutil

        shutil.rmtree(self.folder, ignore_errors=True)
