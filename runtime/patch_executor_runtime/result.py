"""What a capture delivers: a trace with a range for each step, and the notes that go with it."""

import contextlib
import os
import time
from typing import Iterator, NamedTuple, Optional

from . import clock, garbage
from .annotations import Annotations, annotate, annotators
from .answer import Answer, State
from .backends import RAW_ADVICE, Unsupported
from .floor import FloorFacts
from .process import Reporter, raise_if_programs
from .ranges import open_trace_range
from .recording import ProfilerBusy, Recording
from .request import Request
from .steps import CUT_SHORT, ENDED, Step
from .stopping import Call
from .tracefile import add_ranges, export_after

CLOCK_ERROR_NS = 25_000  # At most, between the profiler's clock and ours.


class Failure(NamedTuple):
    """Why a capture failed, with the fields that the capture protocol gives."""

    cause: str
    message: str


def failure_of(cause: str, doing: str, fault: BaseException) -> Failure:
    if isinstance(fault, ProfilerBusy):
        return Failure("busy", str(fault))
    if isinstance(fault, Unsupported):
        return Failure("unsupported", str(fault))
    detail = str(fault) if isinstance(fault, OSError) else repr(fault)
    return Failure(cause, f"{doing}: {detail:.300}")


class Result:
    def __init__(self, request: Request, folder: str, reporter: Reporter, answer: Answer) -> None:
        self.request, self.folder, self.reporter, self.answer = request, folder, reporter, answer
        self.path = f"{folder}/trace.json"
        self.steps = 0  # The steps that count towards the requested number.
        self.has_extra_step = False  # The step for `lines` follows, and is too slow to be timed.
        self.floor = FloorFacts(answer.note)
        self.annotators = [*annotators(), self.floor.annotations]
        self.annotations: Annotations = {}
        self.collections = garbage.CollectionLog()
        self.longest_pause = 0.0
        self.failure: Optional[Failure] = None  # There is then no trace.

    def is_complete(self) -> bool:
        return self.steps == self.request.steps and self.has_extra_step == self.request.lines

    @contextlib.contextmanager
    def failing_as(self, cause: str, doing: str) -> Iterator[None]:
        try:
            yield
        except BaseException as fault:
            self.failure = self.failure or failure_of(cause, doing, fault)
            raise

    def writing(self) -> "contextlib.AbstractContextManager[None]":
        return self.failing_as("write", f"the trace could not be written in {self.folder}")

    def add_step(self, recording: Recording, call: Call, step: Step, counts: bool) -> None:
        is_extra = counts and self.steps == self.request.steps
        if not is_extra:
            self.steps += counts
            first = self.answer.fields.get("first", call.number)
            self.answer.update(first=first, last=call.number, recorded=self.steps)
        recording.see_call()
        self.open_range(recording, call.ranges, step.name())
        if step.batch:
            with contextlib.ExitStack() as mark:
                self.open_range(recording, mark, step.batch_name())
        if is_extra:
            self.has_extra_step = True
            if recording.covers(call.thread):
                self.follow_lines(call)

    def open_range(self, recording: Recording, ranges: contextlib.ExitStack, name: str) -> None:
        try:
            open_trace_range(ranges, recording.backend, name)
        except Exception as fault:
            doing = "the profiler could not mark a step"
            self.failure = self.failure or failure_of("start", doing, fault)
            raise_if_programs(fault)

    def follow_lines(self, call: Call) -> None:
        from .lines import LineRanges
        from .tracing import TracerBusy

        try:
            lines = LineRanges(self.reporter)
            call.ranges.callback(lines.close)
            self.annotators.append(lines.annotations)
        except TracerBusy as obstacle:
            self.answer.note(f"there are no lines: {obstacle}")
        except Exception as fault:
            self.reporter.swallow("could not follow the program's lines", fault)

    def end_step(self, call: Call) -> None:
        call.is_step = False
        try:
            call.ranges.close()
        except Exception as fault:
            self.reporter.swallow("the profiler could not mark the end of a step", fault)

    def add_recording(self, recording: Recording, calls: list[Call], is_whole: bool) -> None:
        """Stops, writes and closes a recording. `is_whole` says that the next call is starting."""
        began = clock.now()
        try:
            with self.failing_as("stop", "the profiler could not be stopped"):
                try:
                    self.mark_end(recording, [call for call in calls if call.is_step], is_whole)
                finally:
                    self.stop(recording)
            if not self.failure:
                with self.writing():
                    self.write(recording)
        finally:
            recording.close()  # Freeing the events holds up every thread too.
            self.longest_pause = max(self.longest_pause, clock.now() - began)

    def mark_end(self, recording: Recording, open_steps: list[Call], is_whole: bool) -> None:
        if open_steps:
            self.answer.note("the last step had not returned")
        for call in reversed(open_steps):
            self.end_step(call)
        is_cut_short = open_steps or not is_whole or self.has_extra_step
        with contextlib.ExitStack() as mark:
            self.open_range(recording, mark, CUT_SHORT if is_cut_short else ENDED)

    def stop(self, recording: Recording) -> None:
        try:
            self.collections.stop()
            self.answer.move_to(State.WRITING)
        finally:
            recording.stop()

    def write(self, recording: Recording) -> None:
        profiler = recording.profiler
        for text in recording.notes:
            self.answer.note(text)
        if recording.has_missed_calls:
            self.annotations["unmarked_steps"] = True
        self.answer.update(attached=profiler.stays_attached, raw=profiler.is_raw)
        if profiler.is_raw:
            self.answer.note(RAW_ADVICE)
        else:
            os.makedirs(self.folder, exist_ok=True)
            export_after(profiler, self.path)
            self.write_collections()

    def write_collections(self) -> None:
        """Adds the collections afterwards, since one may begin inside the profiler's own code.

        Each is made a little shorter, so that it surely lies within the frame that it interrupted.
        """
        offset_ns = time.time_ns() - round(clock.now() * 1e9)
        start_ns, end_ns = offset_ns + CLOCK_ERROR_NS, offset_ns - CLOCK_ERROR_NS
        ranges = [
            (thread, start_ns + round(start * 1e9), end_ns + round(end * 1e9))
            for start, end, thread in self.collections.take()
        ]
        if ranges:
            add_ranges(self.path, garbage.RANGE_NAME, ranges)

    def complete(self, reason: str) -> None:
        """Finishes the result after the last recording, which ended for `reason`."""
        is_raw = self.answer.fields["raw"]
        with self.writing():
            for annotator in self.annotators:
                self.annotations.update(annotator())
            if not is_raw:
                annotate(self.path, self.annotations)
        self.explain(reason)
        file = "raw" if is_raw else os.path.basename(self.path)
        self.answer.move_to(State.DONE, file=file, pause=round(self.longest_pause, 6))
        pause = f"{self.longest_pause:.2f} s"
        self.reporter.say(f"wrote the capture, which paused this process for {pause}")

    def explain(self, reason: str) -> None:
        notes, wanted = self.answer.fields["notes"], self.request.steps
        if self.steps < wanted:
            shortfall = f"only {self.steps} of {wanted} steps were recorded, as {reason}"
            self.answer.update(notes=[shortfall, *notes])
        if self.request.lines and not self.has_extra_step:
            self.answer.note(f"there are no lines, as no step came for them before {reason}")
        elif self.request.lines and "lines" not in self.annotations:
            if not any(note.startswith("there are no lines") for note in notes):
                self.answer.note("there are no lines: their step could not be followed")
