"""One live capture: which calls are its steps, and when it ends.

With `--steps 2`, and call 7 as the start that the ranks agreed on:

    calls           | 6 |      | 7 |      | 8 |      | 9 |
    state      ready  waiting  recording             writing, done
                ^              ^ step 7   ^ step 8   ^ call 9 stops the profiler before it runs
                call 6 is held here until `capture` has given the start

So the calling threads start and stop the profiler, between two steps. The watching thread passes on
what the request says and keeps the limits. If no call comes to end the capture, it asks the
profiler's thread to do so. On a device, nothing stops the profiler while a call is under way: the
stop synchronises, and the call may be capturing a CUDA graph.
"""

import contextlib
import contextvars
import os
import threading
import time
from typing import Any, Callable, NamedTuple, Optional

from .annotations import Annotations, annotate, annotators
from .attaching import Arguments, Keywords, Leave
from .backends import RAW_ADVICE, Options, Unsupported
from .exits import Section
from .lines import LineRanges
from .memory import MemoryBound
from .process import Reporter, raise_if_programs
from .ranges import open_trace_range
from .ranks import current_rank
from .recording import ITS_THREAD, ProfilerBusy, Recording
from .request import FEATURES, STAGES, Request
from .threads import CallingThreads, on_main_thread
from .tracing import TracerBusy

# For all that one capture waits for together: the other ranks, and other threads' calls.
LONGEST_HOLD_SECONDS = 2
# A rank that has not begun to start its profiler by then does not step together with this one.
PEER_SECONDS = 0.5
# The last step lasts until the next call starts, since frameworks sample between calls. That call
# is given this long, or twice the longest pause between the recorded calls.
LAST_STEP_SECONDS = 1
LONGEST_OVERRUN_SECONDS = 2
SILENT_WAIT_SECONDS = 0.5
NO_STAGE = ""
# `trace report` knows ranges of these names.
CUT_SHORT, ENDED = "last step cut short", "last step ended"


class StepFunction(NamedTuple):
    reporter: Reporter
    backend: str
    stage: Optional[Callable[..., Any]]

    def stage_of(
        self, number: int, arguments: Arguments, keywords: Keywords
    ) -> tuple[Optional[str], str]:
        """The stage, which is None for a call that does no work; and why it is unknown, if so."""
        if not self.stage:
            return NO_STAGE, "the function was patched without a stage"
        try:
            stage = self.stage(number, *arguments, **keywords)
        except Exception as fault:
            raise_if_programs(fault)
            return NO_STAGE, f"the stage expression raised {fault!r:.200}"
        if stage is None or (isinstance(stage, str) and stage in STAGES):
            return stage, ""
        return NO_STAGE, f"the stage expression gave a {type(stage).__name__} that is no stage"


class Call:
    """One that is under way. Only if it is a recorded step does it have a range."""

    def __init__(self, number: int) -> None:
        self.number, self.thread = number, threading.get_ident()
        self.is_step = False
        self.ranges = contextlib.ExitStack()


# The call that this thread or task is in.
CURRENT_CALL: "contextvars.ContextVar[Any]" = contextvars.ContextVar("call", default=None)


class Failure(Exception):
    """Its arguments are the protocol's `cause` and `message`."""


def failure_of(cause: str, doing: str, fault: BaseException) -> Failure:
    if isinstance(fault, ProfilerBusy):
        return Failure("busy", str(fault))
    if isinstance(fault, Unsupported):
        return Failure("unsupported", str(fault))
    detail = str(fault) if isinstance(fault, OSError) else repr(fault)
    return Failure(cause, f"{doing}: {detail:.300}")


class Capture:
    def __init__(
        self,
        request: Request,
        folder: str,
        reporter: Reporter,
        publish: Callable[[], None],
        threads: CallingThreads,
        section: Section,
    ) -> None:
        self.request, self.folder, self.reporter, self.publish = request, folder, reporter, publish
        self.threads, self.section = threads, section
        self.state = "ready"
        self.answer: dict[str, Any] = {"id": request.id, "recorded": 0, "raw": False, "notes": []}
        self.recording: Optional[Recording] = None
        self.start = self.turn = 0
        self.calls: list[Call] = []
        self.held = 0.0
        self.awaits_peers = False
        self.started_at = self.quiet_since = self.longest_pause = self.ended_at = 0.0
        self.due: Optional[str] = None  # Why it is to end at the next chance.
        self.overdue_at = float("inf")  # From then on, it does not wait for a step to return.
        self.failure: Optional[Failure] = None  # It is then to end without a trace.
        self.is_withdrawn = False
        self.annotations: Annotations = {}
        self.lines: Optional[LineRanges] = None
        self.has_had_extra_step = False

    @property
    def is_over(self) -> bool:
        return self.state in ("done", "failed")

    @property
    def is_holding(self) -> bool:
        return self.state == "ready" or self.awaits_peers

    @property
    def has_open_step(self) -> bool:
        return any(call.is_step for call in self.calls)

    def was_just_late(self) -> bool:
        return self.answer.get("cause") == "late" and time.monotonic() < self.ended_at + 1

    def status(self) -> dict[str, Any]:
        return {"state": self.state, **self.answer}

    def move_to(self, state: str, **answer: Any) -> None:
        self.answer = {**self.answer, **answer, "waits_for": None}
        self.state, self.awaits_peers = state, False
        self.section.changed.notify_all()
        self.publish()

    def fail(self, cause: str, message: str) -> None:
        self.ended_at = time.monotonic()
        self.move_to("failed", cause=cause, message=message)
        if not self.is_withdrawn:
            self.reporter.say(f"the capture failed: {message}")

    def note(self, text: str) -> None:
        if text not in self.answer["notes"]:
            self.answer["notes"] = [*self.answer["notes"], text]

    def close_range(self, call: Call) -> None:
        try:
            call.ranges.close()
        except Exception as fault:
            self.reporter.swallow("the profiler could not mark the end of a step", fault)

    def close_calls(self) -> None:
        while self.calls:
            self.close_range(self.calls.pop())

    def drop_in_child(self) -> None:
        """After a fork, perhaps inside a step."""
        self.state = "failed"
        recording, self.recording = self.recording, None
        self.close_calls()
        if recording:
            recording.drop_in_child()

    # On a calling thread.

    def hold(self, until: Callable[[], bool]) -> bool:
        """Holds this call back, but no longer than the capture has time left for that."""
        if until():
            return True
        held, began = self.held, time.monotonic()
        has_come = self.section.changed.wait_for(until, max(0, LONGEST_HOLD_SECONDS - held))
        self.held = max(self.held, held + time.monotonic() - began)
        return has_come

    def enter(
        self, function: StepFunction, number: int, arguments: Arguments, keywords: Keywords
    ) -> Optional[Leave]:
        with self.section:
            if not self.hold(lambda: self.state != "ready"):
                self.fail("late", "no start was agreed in time")
            if number >= self.start:
                # Calls from a pool of threads are taken in order, so that ranks count the same.
                self.hold(lambda: self.turn >= number or self.is_over)
                self.turn = max(self.turn, number + 1)
                self.section.changed.notify_all()
            if self.is_over or CURRENT_CALL.get() in self.calls:
                return None
            self.check_time()
            if self.due:
                self.end_between_calls(is_whole=True)
            call = Call(number)
            self.calls.append(call)
            try:
                if number >= self.start and not self.due:
                    stage = self.stage_of(function, number, arguments, keywords)
                    if stage is not None:
                        self.begin_step(function, call, stage)
            except BaseException:
                self.calls.remove(call)
                raise
            CURRENT_CALL.set(call)
            return lambda: self.leave(call)

    def stage_of(
        self, function: StepFunction, number: int, arguments: Arguments, keywords: Keywords
    ) -> Optional[str]:
        stage, problem = function.stage_of(number, arguments, keywords)
        if problem and function.stage:
            self.note(problem)
        if problem and self.request.stage and not self.recording:
            self.fail("no-stage", problem)
            return None
        return stage

    def begin_step(self, function: StepFunction, call: Call, stage: str) -> None:
        counts = self.request.stage in (None, stage)
        if not self.recording and not (counts and self.begin_recording(function, call.number)):
            return
        if self.quiet_since and not self.has_open_step:
            self.longest_pause = max(self.longest_pause, time.monotonic() - self.quiet_since)
        call.is_step = True
        # With `lines`, one more step follows those that count, and is too slow to be timed.
        is_for_lines = counts and self.answer["recorded"] == self.request.steps
        if not is_for_lines:
            self.answer.update(last=call.number, recorded=self.answer["recorded"] + counts)
        is_last = self.answer["recorded"] == self.request.steps and not self.request.lines
        if is_last or is_for_lines:
            self.end_soon("its steps have run", self.started_at + self.request.seconds)
        # Or this rank's first step would wait for that start-up, in a collective.
        if not self.hold(lambda: not self.awaits_peers):
            self.awaits_peers = False
            self.note("the first step may hold the wait for another rank's profiler to start")
        if self.recording and not self.recording.covers(call.thread):
            self.note("steps that ran on other threads have no range and no operators")
            self.annotations["unmarked_steps"] = True
        self.open_range(call.ranges, f"step {call.number} {stage}".rstrip())
        if is_for_lines:
            self.follow_lines(call)

    def follow_lines(self, call: Call) -> None:
        try:
            if self.recording and self.recording.covers(call.thread):
                self.lines = LineRanges(self.reporter)
                call.ranges.callback(self.lines.close)
        except TracerBusy as obstacle:
            self.note(f"there are no lines: {obstacle}")
        except Exception as fault:
            self.reporter.swallow("could not follow the program's lines", fault)
        self.has_had_extra_step = True

    def open_range(self, ranges: contextlib.ExitStack, name: str) -> None:
        try:
            open_trace_range(ranges, self.backend, name)
        except Exception as fault:
            self.abandon(failure_of("start", "the profiler could not mark a step", fault))
            raise_if_programs(fault)

    def begin_recording(self, function: StepFunction, number: int) -> bool:
        request, rank = self.request, current_rank()
        if not request.chooses(rank, os.getpid()):
            return False  # It has joined a process group since it was asked.
        self.backend = function.backend
        options = Options(
            function.backend,
            request.stacks,
            request.shapes,
            request.memory,
            self.threads.vary_at(number),
            request.detach,
            request.lines,
            patience=LONGEST_HOLD_SECONDS - self.held,
        )
        self.reporter.say(f"starting a capture at step {number} on rank {rank}")
        self.move_to("waiting", starting=True)
        try:
            raw = f"{self.folder}/raw"
            self.recording = Recording(self.section, self.reporter, self.end_now, options, raw)
        except BaseException as fault:
            self.fail(*failure_of("start", "the profiler could not be started", fault).args)
            raise_if_programs(fault)
            return False
        self.started_at = time.monotonic()
        self.held += self.recording.waited
        self.memory = MemoryBound(request.megabytes, request.stacks)
        self.awaits_peers = list(request.starts.values()).count(self.start) > 1
        # The watching thread publishes this, to keep our files out of the trace.
        self.answer.update(first=number, starting=False)
        self.state = "recording"
        return True

    def leave(self, call: Call) -> None:
        with self.section:
            if call not in self.calls:
                return
            self.calls.remove(call)
            self.section.changed.notify_all()
            if call.is_step:
                self.quiet_since = time.monotonic()
                self.close_range(call)
            if self.due and self.recording:
                # A worker may block for good, and then nobody could stop its profiler.
                may_block = not on_main_thread() and not self.recording.profiler.covers_all_threads
                if may_block or time.monotonic() >= self.overdue_at:
                    self.end_between_calls(is_whole=False)

    def end_between_calls(self, is_whole: bool) -> None:
        """`is_whole` says that a call is starting, which is where the last step ends."""
        recording, thread = self.recording, threading.get_ident()
        if not recording or (self.has_open_step and time.monotonic() < self.overdue_at):
            return
        if recording.profiler.is_on_device:
            # Each thread that comes by waits here, so the calls under way run out. This thread's
            # own are coroutines, which capture no graph while they are suspended.
            if not self.hold(lambda: all(call.thread == thread for call in self.calls)):
                return
        if self.recording and not recording.obstacle():
            self.finish(is_whole)

    # On the watching thread.

    def follow(self, request: Request, start: Optional[int]) -> None:
        with self.section:
            if self.is_over:
                return
            if unknown := [need for need in request.needs if need not in FEATURES]:
                self.fail("unsupported", f"this helper is too old for {unknown!r:.200}")
            elif request.finish and not self.recording:
                self.fail("no-step", "it was told to finish before a step had begun")
            elif request.finish:
                self.end_soon("it was told to finish")
            elif self.state == "ready" and start is not None:
                self.request, self.start, self.turn = request, start, start
                self.move_to("waiting")

    def see_peers(self, answers: list[dict[str, Any]]) -> None:
        with self.section:
            is_early = time.monotonic() < self.started_at + PEER_SECONDS
            if not any(
                answer.get("state") in ("ready", "waiting") and (is_early or answer.get("starting"))
                for answer in answers
            ):
                self.awaits_peers = False
                self.section.changed.notify_all()

    def withdraw(self) -> None:
        with self.section:
            if not self.is_over:
                self.is_withdrawn = True
                self.abandon(Failure("no-step", "the request was withdrawn"))

    def end_if_no_call_does(self) -> None:
        with self.section:
            if not self.recording:
                return
            now = time.monotonic()
            self.check_time()
            if self.memory.is_reached():
                limit = f"{self.request.megabytes} MB (--max-memory)"
                self.end_soon(f"stopping it later could take over {limit}")
                self.overdue_at = now
            if not self.due:
                return
            patience = max(LAST_STEP_SECONDS, 2 * self.longest_pause)
            is_quiet = not self.has_open_step and now > self.quiet_since + patience
            if is_quiet or now >= self.overdue_at:
                self.end_now(self.due)

    # On any thread.

    def end_soon(self, reason: str, deadline: Optional[float] = None) -> None:
        self.due = self.due or reason
        overdue_at = (deadline or time.monotonic()) + LONGEST_OVERRUN_SECONDS
        self.overdue_at = min(self.overdue_at, overdue_at)

    def abandon(self, failure: Failure) -> None:
        if self.recording:
            self.failure = self.failure or failure
            self.end_soon(failure.args[1])
        elif not self.is_over:
            self.fail(*failure.args)

    def check_time(self) -> None:
        limit = self.started_at + self.request.seconds
        if self.recording and time.monotonic() > limit:
            self.end_soon(f"the limit of {self.request.seconds:g} seconds was reached", limit)

    def end_now(self, reason: str) -> None:
        """From outside a call's start or end. If it is not safe here, it says what it waits for."""
        with self.section:
            recording = self.recording
            if not recording:
                return
            self.end_soon(reason)
            self.overdue_at = min(self.overdue_at, time.monotonic())
            is_here = recording.thread == threading.get_ident()
            obstacle = recording.obstacle()
            if recording.profiler.is_on_device and not recording.is_thread_ending:
                may_interrupt = recording.cannot_wait and is_here
                if calls := [
                    call
                    for call in self.calls
                    if not (may_interrupt and call.thread == recording.thread)
                ]:
                    step = calls[0].number
                    obstacle = f"step {step} to return, as it may be capturing a CUDA graph"
                elif not is_here:
                    obstacle = ITS_THREAD  # Only it can tell whether it is capturing one.
            if not obstacle:
                self.finish(is_whole=False)
                return
            if not is_here:
                recording.ask_its_thread(lambda: self.end_now(reason))
            if time.monotonic() > self.overdue_at + SILENT_WAIT_SECONDS:
                advice = ": send the server a request" if obstacle == ITS_THREAD else ""
                self.answer["waits_for"] = obstacle + advice

    def finish(self, is_whole: bool) -> None:
        recording = self.recording
        assert recording
        began, stage = time.monotonic(), ("stop", "the profiler could not be stopped")
        try:
            try:
                self.explain(recording, is_whole)
                self.move_to("writing")
            finally:
                self.recording = None
                recording.stop()
            if self.failure:
                raise self.failure
            stage = ("write", f"the trace could not be written in {self.folder}")
            self.write(recording)
        except BaseException as fault:
            import shutil

            recording.close()
            shutil.rmtree(self.folder, ignore_errors=True)
            self.fail(*(self.failure or failure_of(*stage, fault)).args)
            if self.is_withdrawn:
                self.reporter.say("stopped the capture and wrote nothing, as its request is gone")
            raise_if_programs(fault)
            return
        recording.close()  # Freeing the events holds up every thread too.
        pause = time.monotonic() - began
        self.move_to("done", pause=round(pause, 6), attached=recording.profiler.stays_attached)
        self.reporter.say(f"wrote the capture, which paused this process for {pause:.2f} s")

    def explain(self, recording: Recording, is_whole: bool) -> None:
        recorded, steps = self.answer["recorded"], self.request.steps
        if recorded < steps:
            self.note(f"only {recorded} of {steps} steps were recorded, as {self.due}")
        if self.has_open_step:
            self.note("the last step had not returned")
        for text in recording.notes:
            self.note(text)
        is_cut_short = self.has_open_step or not is_whole or self.has_had_extra_step
        self.close_calls()
        for annotator in [*annotators(), *([self.lines.annotations] if self.lines else [])]:
            self.annotations.update(annotator())
        if self.request.lines and not self.has_had_extra_step:
            self.note(f"there are no lines, as no step came for them before {self.due}")
        elif self.request.lines and "lines" not in self.annotations:
            if not any(note.startswith("there are no lines") for note in self.answer["notes"]):
                self.note("there are no lines: their step could not be followed")
        if is_cut_short or not self.request.stacks:  # With stacks, this call's frame shows the end.
            with contextlib.ExitStack() as mark:
                self.open_range(mark, CUT_SHORT if is_cut_short else ENDED)

    def write(self, recording: Recording) -> None:
        if recording.profiler.is_raw:
            self.note(RAW_ADVICE)
            self.answer.update(file="raw", raw=True)
        else:
            os.makedirs(self.folder, exist_ok=True)
            path = recording.export(self.folder)
            annotate(path, self.annotations)
            self.answer.update(file=os.path.basename(path))
