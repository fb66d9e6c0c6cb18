"""One live capture: which calls are its steps, and when it has enough of them.

With `--steps 2`, and call 7 as the start that the ranks agreed on:

    calls       | 5 |       | 6 |      | 7 |      | 8 |      | 9 |
    state    timing    ready  waiting  recording             writing, done
                            ^          ^ step 7   ^ step 8   ^ call 9 stops the profiler
                            call 6 is held here until `capture` has given the start

So the calling threads start and stop the profiler, between two steps. Our own threads pass on what
the request says, and keep the limits of time and memory.

The profiler never waits for work. A server that spins would fill it, and one that blocks could not
stop it. So when the wanted steps cease, it stops and writes what it has, and the next wanted step
starts it again:

    calls    | prefill | decode | empty |         | prefill | decode | ...
    state    recording          writing, paused   recording
"""

import os
import shutil
import sys
import threading
from typing import Any, Callable, Optional

from . import clock
from .answer import Answer, State
from .attaching import Arguments, Keywords, Leave
from .backends import Options
from .memory import MemoryMeter
from .process import THREAD_NAME, Reporter, raise_if_programs
from .ranks import current_rank
from .recording import Recording
from .request import Request
from .result import Failure, Result, failure_of
from .section import Section
from .steps import NO_STAGE, Step, StepFunction, StepLog
from .stopping import ITS_THREAD, Call, Moment, StopPolicy
from .threads import CallingThreads

# A rank that has not begun to start its profiler by then does not step together with this one.
PEER_SECONDS = 0.5
# The last step lasts until the next call starts, since frameworks sample between calls. That call
# is given this long, or twice the longest gap between the recorded calls. Others get twice as long.
LAST_STEP_SECONDS = 1
LONGEST_OVERRUN_SECONDS = 2  # How long a stop that is due may wait for a good moment.
SILENT_WAIT_SECONDS = 0.5
MOST_UNWANTED_CALLS = 3  # This many in a row are recorded, since a restart costs more.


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
        self.request, self.folder, self.reporter = request, folder, reporter
        self.threads, self.section = threads, section
        self.answer = Answer(request.id, section, publish)
        self.policy = StopPolicy(section, reporter, self.stop, self.waits_for)
        self.log = StepLog()
        self.meter = MemoryMeter(request.megabytes, request.stacks)
        self.result = Result(request, folder, reporter, self.answer)
        self.start = self.turn = 0  # The first call that may be a step, and the next one.
        self.unwanted_calls = 0
        self.has_routine_empty_calls = False
        self.awaits_peers_at: Optional[int] = None  # The step that waits for their profilers.
        self.ends_at = float("inf")
        self.started_at = self.quiet_since = self.longest_gap = 0.0
        self.is_withdrawn = False

    @property
    def state(self) -> State:
        return self.answer.state

    @property
    def recording(self) -> Optional[Recording]:
        return self.policy.recording

    @property
    def awaits_peers(self) -> bool:
        return self.awaits_peers_at is not None

    # On a calling thread.

    def enter(
        self, function: StepFunction, number: int, arguments: Arguments, keywords: Keywords
    ) -> Optional[Leave]:
        if not self.request.chooses_role(function.role):
            return None  # The process has made no call yet, and may turn out to be a worker.
        with self.section:
            self.await_turn(number)
            self.check_time()
            self.policy.try_to_stop(Moment.CALL_START)
            if self.answer.is_over:
                return None
            step = self.describe(function, number, arguments, keywords)
            if self.state is State.TIMING:
                self.log.add(step)
            stage = step.stage
            is_wanted = stage is not None and self.request.stage in (None, stage)
            self.pause_unless_wanted(stage, is_wanted)
            call = Call(number)
            self.policy.calls.append(call)
            try:
                if stage is not None and number >= self.start and not self.policy.reason:
                    self.begin_step(function, call, step, is_wanted)
            except BaseException:
                self.policy.calls.remove(call)
                raise
            return lambda: self.leave(call)

    def await_turn(self, number: int) -> None:
        if not self.policy.hold(lambda: self.state is not State.READY):
            self.fail(Failure("late", "no start was agreed in time"))
        if self.state is not State.TIMING and number >= self.start:
            # Calls from a pool of threads are taken in order, so that ranks count the same.
            self.policy.hold(lambda: self.turn >= number or self.answer.is_over)
            self.turn = max(self.turn, number + 1)
            self.section.changed.notify_all()

    def describe(
        self, function: StepFunction, number: int, arguments: Arguments, keywords: Keywords
    ) -> Step:
        problems: list[str] = []
        step = function.describe(number, arguments, keywords, problems.append)
        for problem in problems:
            self.answer.note(problem)
        if step.stage is not None:
            self.result.floor.see_step(function, number, arguments, keywords)
        if step.stage == NO_STAGE and self.request.stage and not self.result.steps:
            reason = problems[0] if function.stage else "the function was patched without a stage"
            self.fail(Failure("no-stage", reason))
        return step

    def pause_unless_wanted(self, stage: Optional[str], is_wanted: bool) -> None:
        if not self.recording:
            return
        self.meter.see_call(is_step=stage is not None)
        self.unwanted_calls = 0 if is_wanted else self.unwanted_calls + 1
        overdue_at = clock.now() + LONGEST_OVERRUN_SECONDS
        if stage is None and not self.has_routine_empty_calls:
            self.pause("the server ran out of work", overdue_at)
        elif self.unwanted_calls > MOST_UNWANTED_CALLS and self.recording.profiler.can_restart:
            self.pause("other steps came", overdue_at)
        self.policy.try_to_stop(Moment.CALL_START)

    def begin_step(self, function: StepFunction, call: Call, step: Step, is_wanted: bool) -> None:
        if is_wanted and self.state in (State.WAITING, State.PAUSED):
            self.begin_recording(function, call.number)
        if not self.recording:
            return
        if self.quiet_since and not self.policy.has_open_step:
            self.longest_gap = max(self.longest_gap, clock.now() - self.quiet_since)
        call.is_step = True
        # Without this wait, the first step would include the other ranks' start-up.
        if not self.policy.hold(lambda: not self.awaits_peers):
            self.awaits_peers_at = None
            self.answer.note("a step may hold the wait for another rank's profiler to start")
        if self.recording:
            self.result.add_step(self.recording, call, step, is_wanted)
        if self.result.failure:
            self.fail(self.result.failure)
        elif self.result.is_complete():
            self.end("its steps have run", self.ends_at)

    def begin_recording(self, function: StepFunction, number: int) -> None:
        request, rank = self.request, current_rank()
        if not request.chooses(rank, os.getpid()):
            return  # The process has joined a process group since it was asked.
        options = Options(
            function.backend,
            request.stacks,
            request.shapes,
            request.memory,
            self.threads.vary_at(number),
            request.detach,
            request.lines,
        )
        if not self.result.steps:
            self.reporter.say(f"starting a capture at step {number} on rank {rank}")
        self.answer.move_to(State.STARTING)
        try:
            self.policy.start(options, f"{self.folder}/raw")
        except BaseException as fault:
            failure = failure_of("start", "the profiler could not be started", fault)
            if self.result.steps:
                self.answer.move_to(State.PAUSED)
                self.end(failure.message)
            else:
                self.fail(failure)
            raise_if_programs(fault)
            return
        self.started_at, self.quiet_since, self.unwanted_calls = clock.now(), 0, 0
        self.ends_at = min(self.ends_at, self.started_at + request.seconds)
        self.meter.restart()
        self.result.collections.start()
        has_peers = list(request.starts.values()).count(self.start) > 1
        self.awaits_peers_at = number if has_peers else None
        self.answer.move_to(State.RECORDING)

    def leave(self, call: Call) -> None:
        with self.section:
            if call not in self.policy.calls:
                return
            self.policy.calls.remove(call)
            self.section.changed.notify_all()
            if call.is_step:
                self.quiet_since = clock.now()
                self.result.end_step(call)
            self.policy.try_to_stop(Moment.CALL_END)

    def before_fork(self) -> None:
        self.policy.before_fork()

    def drop_in_child(self) -> None:
        """Drops the capture in a forked child, which may be inside a step."""
        while self.policy.calls:
            self.result.end_step(self.policy.calls.pop())
        self.result.collections.stop()
        self.policy.drop_in_child()

    # On the listener's thread.

    def time_steps(self, is_steady: bool, calls: Callable[[], int], least_seconds: float) -> None:
        """The timing gives way unless steps keep coming, since it could use up a lone request."""
        with self.section:
            if self.state is not State.TIMING:
                return
            self.meter.observe_server(calls())
            if not is_steady or self.log.has_enough(self.request.stage, least_seconds):
                self.result.annotations.update(self.log.annotations())
                self.has_routine_empty_calls = self.log.has_routine_empty_calls()
                threading.Thread(target=self.keep_memory, name=THREAD_NAME, daemon=True).start()
                # Inside the section, so every call from `next` on is sure to be held.
                self.answer.move_to(State.READY, next=calls())

    def follow(self, request: Request, start: Optional[int]) -> None:
        with self.section:
            if request.finish and not self.result.steps and not self.recording:
                self.fail(Failure("no-step", "it was told to finish before a step had begun"))
            elif request.finish:
                self.end("it was told to finish")
            elif self.state is State.READY and start is not None:
                self.request, self.start, self.turn = request, start, start
                self.answer.move_to(State.WAITING)

    def see_peers(self, statuses: list[dict[str, Any]]) -> None:
        """Lets a recording's first step begin, unless another rank is not yet recording."""

        def is_behind(status: dict[str, Any], number: int) -> bool:
            state = status["capture"].get("state")
            if state in (State.STARTING.value, State.WRITING.value):
                return True
            is_there = state == State.RECORDING.value and status.get("steps", 0) > number
            is_over = state in (State.DONE.value, State.FAILED.value)
            return not (is_there or is_over) and clock.now() < self.started_at + PEER_SECONDS

        with self.section:
            number = self.awaits_peers_at
            if number is not None and not any(is_behind(status, number) for status in statuses):
                self.awaits_peers_at = None
                self.section.changed.notify_all()

    def withdraw(self) -> None:
        with self.section:
            self.is_withdrawn = self.is_withdrawn or not self.answer.is_over
            self.fail(Failure("no-step", "the request was withdrawn"))

    def at_exit(self) -> None:
        with self.section:
            if self.state is State.PAUSED:
                self.end("the process is exiting")

    def keep_time(self) -> None:
        with self.section:
            self.check_time()
            recording = self.recording
            if recording and self.quiet_since and not self.policy.has_open_step:
                is_due = bool(self.policy.reason)
                patience = max(LAST_STEP_SECONDS * (1 if is_due else 2), 2 * self.longest_gap)
                is_quiet = clock.now() > self.quiet_since + patience
                if is_quiet and (is_due or recording.profiler.can_restart):
                    self.pause("no step came", clock.now())
            self.policy.try_to_stop(Moment.ANYWHERE)

    # On a thread of its own, since the listener's work with files would make it late.

    def keep_memory(self) -> None:
        while not self.answer.is_over:
            sys.setprofile(None)  # This keeps our frames out of the trace.
            with self.policy.faults_logged(), self.section:
                self.check_memory()
            clock.sleep(self.meter.seconds_to_next_reading())
            if not self.recording:
                with self.section:
                    self.section.changed.wait_for(lambda: self.recording or self.answer.is_over)

    def check_memory(self) -> None:
        if not self.recording:
            return
        is_in_step = any(call.is_step and not call.is_suspended() for call in self.policy.calls)
        self.meter.observe_recording(is_in_step)
        if self.meter.is_full():
            limit = f"{self.request.megabytes} MB (--max-memory)"
            self.policy.ask(f"stopping it later could take over {limit}", clock.now())
        elif self.meter.is_filled_by_waiting() and not is_in_step:
            self.pause("the server ran much Python between its steps", clock.now())
        else:
            return
        self.policy.try_to_stop(Moment.ANYWHERE)

    # On any thread, inside the section.

    def pause(self, reason: str, overdue_at: float) -> None:
        """Pauses the recording, or ends the capture if the profiler cannot start again."""
        assert self.recording
        self.policy.ask(reason, overdue_at, is_final=not self.recording.profiler.can_restart)

    def end(self, reason: str, deadline: Optional[float] = None) -> None:
        self.policy.ask(reason, (deadline or clock.now()) + LONGEST_OVERRUN_SECONDS)
        if self.state is State.PAUSED:
            self.deliver()

    def check_time(self) -> None:
        if clock.now() > self.ends_at:
            self.end(f"the limit of {self.request.seconds:g} seconds was reached", self.ends_at)

    def fail(self, failure: Failure) -> None:
        """The capture ends without a trace, as soon as its profiler can be stopped."""
        if self.recording:
            self.result.failure = self.result.failure or failure
            self.end(failure.message)
        elif not self.answer.is_over:
            shutil.rmtree(self.folder, ignore_errors=True)
            self.answer.move_to(State.FAILED, cause=failure.cause, message=failure.message)
            if not self.is_withdrawn:
                self.reporter.say(f"the capture failed: {failure.message}")
            elif self.result.steps:
                self.reporter.say("stopped the capture and wrote nothing, as its request is gone")

    def waits_for(self, obstacle: str) -> None:
        if clock.now() > self.policy.overdue_at + SILENT_WAIT_SECONDS:
            advice = ": send the server a request" if obstacle == ITS_THREAD else ""
            self.answer.update(waits_for=obstacle + advice)

    def stop(self, recording: Recording, moment: Moment) -> None:
        self.awaits_peers_at = None
        try:
            self.result.add_recording(recording, self.policy.calls, moment is Moment.CALL_START)
        except BaseException as fault:
            self.fail(self.result.failure or failure_of("stop", "stopping failed", fault))
            raise_if_programs(fault)
            return
        if self.result.failure:
            self.fail(self.result.failure)
        elif self.policy.is_final:
            self.deliver()
        else:
            self.policy.reset()
            self.answer.move_to(State.PAUSED)

    def deliver(self) -> None:
        try:
            self.result.complete(str(self.policy.reason))
        except BaseException as fault:
            self.fail(self.result.failure or failure_of("write", "writing failed", fault))
            raise_if_programs(fault)
