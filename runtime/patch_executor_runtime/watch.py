"""One watch, from its request to its trace. It starts no profiler, and holds back no call.

The calling threads only add to the log of steps. A thread of its own does the rest, and undoes its
changes to the interpreter however it ends.
"""

import os
import shutil
import sys
import threading
from typing import Callable, Optional

from . import clock
from .annotations import MEMBER
from .answer import Answer, State
from .attaching import Arguments, Keywords, Leave
from .floor import FloorFacts
from .process import THREAD_NAME, Reporter
from .ranks import rank_and_world
from .request import Request
from .section import Section
from .slices import Slices
from .steps import StepFunction, StepLog

MOST_WAITING_STEPS = 20_000  # The most steps that may wait to be written.
LARGEST_TRACE_MEGABYTES = 1024
LONGEST_EXIT_SECONDS = 2


class Watch:
    recording, awaits_peers = None, False  # The listener reads these, as it does on a Capture.

    def __init__(
        self,
        request: Request,
        folder: str,
        reporter: Reporter,
        publish: Callable[[], None],
        role: Callable[[], str],
        section: Section,
    ) -> None:
        self.request, self.folder, self.reporter = request, folder, reporter
        self.role, self.section = role, section
        self.answer = Answer(request.id, section, publish)
        self.log = StepLog(MOST_WAITING_STEPS)
        self.slices: Optional[Slices] = None
        self.thread = threading.Thread(target=self.run, name=THREAD_NAME, daemon=True)
        self.problems: set[str] = set()
        self.floor = FloorFacts(self.note)
        self.ends_at = clock.now() + request.seconds
        self.is_withdrawn = False

    @property
    def state(self) -> State:
        return self.answer.state

    def is_over(self) -> bool:
        return clock.now() >= self.ends_at

    # On a calling thread.

    def enter(
        self, function: StepFunction, number: int, arguments: Arguments, keywords: Keywords
    ) -> Optional[Leave]:
        if self.is_over() or not self.slices:
            return None
        step = function.describe(number, arguments, keywords, self.note)
        if step.stage is not None:
            self.floor.see_step(function, number, arguments, keywords)
        latest = self.log.latest
        if step.stage is not None or not latest or latest.stage is not None:
            self.log.add(step)
        return step.leave

    def note(self, problem: str) -> None:
        if len(self.problems) < 8:  # Messages may quote values, so there could be any number.
            self.problems.add(problem)

    def before_fork(self) -> None:
        pass

    def drop_in_child(self) -> None:
        if self.slices:
            self.slices.restore()

    def at_exit(self) -> None:
        if not self.is_over():
            self.note("the watch ended early, as the process is exiting")
        self.ends_at = 0
        if self.thread.is_alive():
            self.thread.join(LONGEST_EXIT_SECONDS)

    # On the listener's thread.

    def follow(self, request: Request) -> None:
        self.request = request
        if request.finish:
            self.ends_at = 0
        if self.thread.ident is None and not self.answer.is_over:
            try:
                self.thread.start()
            except RuntimeError as fault:
                self.fail("start", f"the sampling thread could not be started: {fault}")

    def keep_time(self) -> None:
        pass  # The watch's own thread does this.

    def withdraw(self) -> None:
        self.is_withdrawn, self.ends_at = True, 0

    # On its own thread.

    def run(self) -> None:
        try:
            slices = self.record()
            if self.is_withdrawn:
                self.fail("no-step", "the request was withdrawn")
            else:
                self.deliver(slices)
        except OSError as fault:
            self.fail("write", f"the trace could not be written in {self.folder}: {fault}")
        except Exception as fault:
            self.fail("stop", f"sampling failed: {fault!r:.300}")
        finally:
            self.slices = None  # The listener keeps this watch until the next request.
            self.log.steps.clear()

    def record(self) -> Slices:
        os.mkdir(self.folder)
        path = f"{self.folder}/trace.json"
        slices = self.slices = Slices(path, self.log, self.request, self.role)
        try:
            slices.collections.start()
            while not self.is_over():
                sys.setprofile(None)  # This keeps our frames out of the program's own profile.
                slices.record_next(self.is_over)
                if slices.timeline.size > LARGEST_TRACE_MEGABYTES << 20:
                    self.note(f"the watch ended early, at {LARGEST_TRACE_MEGABYTES} MB of trace")
                    break
        finally:
            self.ends_at = 0
            slices.restore()
        return slices

    def deliver(self, slices: Slices) -> None:
        with self.section:
            self.answer.move_to(State.WRITING)
        facts = {**slices.finish(), "devices": self.request.devices}
        members = {MEMBER: {"format": 1, "watch": facts, **self.floor.annotations()}}
        if facts["role"] == "worker":
            rank, world = rank_and_world()
            members["distributedInfo"] = {"rank": rank, **({"world_size": world} if world else {})}
        slices.timeline.close(members)
        if self.log.has_dropped_steps:
            self.note("some steps are missing, as they came faster than they could be written")
        if not slices.has_stacks:
            self.note("there are no samples, as this Python runs without the interpreter's lock")
        with self.section:
            self.answer.update(notes=sorted(self.problems), **slices.steps.counts)
            self.answer.move_to(State.DONE, file="trace.json", raw=False)

    def fail(self, cause: str, message: str) -> None:
        self.ends_at = 0
        shutil.rmtree(self.folder, ignore_errors=True)
        with self.section:
            self.answer.move_to(State.FAILED, cause=cause, message=message)
        if not self.is_withdrawn:
            self.reporter.say(f"the watch failed: {message}")
