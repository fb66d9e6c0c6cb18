"""When a recording may stop. `live` and `window` both leave that to this one policy.

Its owner asks for the stop, and tells it of each call. The recording then stops at the first moment
that nothing forbids:

    what forbids it                          why
    another thread than the profiler's       Most profilers are bound to the thread that began them.
    on a device, a call that is under way    The stop synchronises, which breaks a graph's capture.
    a backward pass                          Autograd would put the profiler's state back.

The best moment is the start of a call, where the step before it ends. Once the stop is overdue any
moment will do, and the profiler's thread is interrupted for it.
"""

import atexit
import contextlib
import enum
import os
import sys
import threading
import weakref
from typing import Any, Callable, Optional

from . import clock
from .backends import Options
from .other_profilers import other_profilers
from .process import Reporter
from .recording import Recording
from .section import Section
from .threads import on_main_thread

# The total that one recording may wait for the other ranks and for other threads' calls.
LONGEST_HOLD_SECONDS = 2
ITS_THREAD = "the thread that runs the steps to wake, as only it can stop the profiler"
NEVER = float("inf")


class Moment(enum.Enum):
    """Where the thread is that tries to stop."""

    CALL_START = enum.auto()
    CALL_END = enum.auto()
    ANYWHERE = enum.auto()  # The thread is one of ours, or we interrupted it.
    URGENT = enum.auto()  # The thread cannot wait for its call to return, as at exit.
    THREAD_END = enum.auto()  # A profiler that is bound to its thread crashes if it outlives it.


class Call:
    """A call that is under way. It has ranges only if it is a recorded step."""

    def __init__(self, number: int) -> None:
        self.number, self.thread = number, threading.get_ident()
        self.is_step = False
        self.ranges = contextlib.ExitStack()
        self.asyncio: Any = sys.modules.get("asyncio")
        self.loop = hasattr(self.asyncio, "current_task") and self.asyncio._get_running_loop()
        self.task = self.loop and self.asyncio.current_task(self.loop)

    def is_suspended(self) -> bool:
        """Whether the call awaits something, so that its thread runs other code."""
        return bool(self.loop) and self.asyncio.current_task(self.loop) is not self.task


class StopPolicy:
    """Use it under the lock of section.py. `stop` must stop and close the given recording."""

    def __init__(
        self,
        section: Section,
        reporter: Reporter,
        stop: Callable[[Recording, Moment], None],
        waits_for: Callable[[str], None],
    ) -> None:
        self.section, self.reporter, self.stop, self.waits_for = section, reporter, stop, waits_for
        self.recording: Optional[Recording] = None
        self.guards = contextlib.ExitStack()
        self.calls: list[Call] = []
        self.is_final = False  # No recording is to follow.
        self.reset()

    def reset(self) -> None:
        """Call this before each recording."""
        self.reason: Optional[str] = None  # Why it is to stop.
        self.overdue_at = NEVER
        self.held = 0.0
        self.has_held_a_fork = False

    @property
    def has_open_step(self) -> bool:
        return any(call.is_step for call in self.calls)

    def hold(self, until: Callable[[], bool]) -> bool:
        """Holds this call back, but no longer than there is time left for that."""
        if until():
            return True
        held, began = self.held, clock.now()
        has_come = clock.wait(self.section.changed, until, LONGEST_HOLD_SECONDS - held)
        self.held = max(self.held, held + clock.now() - began)
        return has_come

    def start(
        self, options: Options, raw_folder: str, own: Optional[Callable[[], Any]] = None
    ) -> Recording:
        options = options._replace(patience=LONGEST_HOLD_SECONDS - self.held)
        with contextlib.ExitStack() as guards:
            self.guard_exit(guards)
            other_profilers().give_way.append(self.give_way)
            guards.callback(other_profilers().give_way.remove, self.give_way)
            recording = self.recording = Recording(options, raw_folder, own)
            self.guards = guards.pop_all()
        self.held += recording.waited
        self.local = threading.local()  # A thread drops its locals as it ends.
        self.local.token = threading.Event()
        self.thread_end = weakref.finalize(self.local.token, self.end_with_thread, recording)
        self.thread_end.atexit = False
        self.guards.callback(self.thread_end.detach)
        return recording

    def ask(self, reason: str, overdue_at: float, is_final: bool = True) -> None:
        if not self.reason or (is_final and not self.is_final):
            self.reason = reason
        self.is_final = self.is_final or is_final
        self.overdue_at = min(self.overdue_at, overdue_at)

    def is_good_moment(self, recording: Recording, moment: Moment) -> bool:
        if clock.now() >= self.overdue_at:
            return True
        # A worker thread may block for good after its call, and then nobody could stop.
        may_block = not on_main_thread() and not recording.profiler.covers_all_threads
        is_between = moment is Moment.CALL_START or (moment is Moment.CALL_END and may_block)
        return is_between and not self.has_open_step

    def calls_in_the_way(self, recording: Recording, moment: Moment) -> list[Call]:
        """Between calls, this thread's own are suspended coroutines, which capture no graph."""
        exempt = None if moment is Moment.ANYWHERE else threading.get_ident()
        on_device = recording.profiler.is_on_device
        return [call for call in self.calls if on_device and call.thread != exempt]

    def obstacle(self, recording: Recording, moment: Moment) -> Optional[str]:
        if moment is Moment.THREAD_END:
            return None
        if calls := self.calls_in_the_way(recording, moment):
            return f"step {calls[0].number} to return, as it may be capturing a CUDA graph"
        thread = threading.get_ident()
        is_between = moment in (Moment.CALL_START, Moment.CALL_END)
        # Only the steps' thread can tell whether it is capturing a graph outside a call.
        may_capture = recording.profiler.is_on_device and not is_between and self.thread_end.alive
        if not recording.covers(thread) or (may_capture and thread != recording.thread):
            return ITS_THREAD
        return recording.profiler.obstacle()

    def try_to_stop(self, moment: Moment) -> None:
        """Stops, if that has been asked for and nothing forbids it."""
        if not (self.recording and self.reason and self.is_good_moment(self.recording, moment)):
            return
        recording: Recording = self.recording
        if moment in (Moment.CALL_START, Moment.CALL_END):
            # Each thread that comes by waits here, so the calls under way run out.
            self.hold(lambda: not self.calls_in_the_way(recording, moment))
            if self.recording is not recording:
                return
        if obstacle := self.obstacle(recording, moment):
            self.waits_for(obstacle)
            if recording.thread != threading.get_ident() and self.thread_end.alive:
                recording.hook.request(lambda: self.on_interruption(recording))
            return
        self.recording = None
        with self.guards:
            self.stop(recording, moment)

    def stop_now(self, reason: str, moment: Moment = Moment.URGENT) -> None:
        with self.section:
            if self.recording:
                self.ask(reason, clock.now())
                self.try_to_stop(moment)

    # What follows is called from the program's own code, which must not see our faults.

    @contextlib.contextmanager
    def faults_logged(self) -> Any:
        try:
            yield
        except Exception as fault:
            self.reporter.swallow("failed while ending a recording", fault)

    def on_interruption(self, recording: Recording) -> None:
        if recording.pid == os.getpid() and not self.section.is_entered():
            with self.faults_logged(), self.section:
                if self.recording is recording:
                    self.try_to_stop(Moment.ANYWHERE)

    def insist(self, reason: str) -> None:
        """Waits a short while for the obstacles to go."""
        deadline = clock.now() + LONGEST_HOLD_SECONDS
        with self.section:
            while self.recording and clock.now() < deadline:
                with self.faults_logged():
                    self.stop_now(reason)
                clock.wait(self.section.changed, lambda: not self.recording, 0.05)

    def guard_exit(self, guards: contextlib.ExitStack) -> None:
        def at_exit() -> None:
            self.insist("the process is exiting")

        atexit.register(at_exit)
        guards.callback(atexit.unregister, at_exit)
        # A child of multiprocessing ends with os._exit, after running only these.
        if util := sys.modules.get("multiprocessing.util"):
            guards.callback(util.Finalize(None, at_exit, exitpriority=100).cancel)

    def give_way(self) -> None:
        with self.section:
            self.insist("the program started a profiler of its own")
            if self.recording:
                self.recording.has_given_way = True

    def end_with_thread(self, recording: Recording) -> None:
        # A fork ends all other threads in the child.
        if not recording.profiler.covers_all_threads and recording.pid == os.getpid():
            self.stop_now("its thread is ending", Moment.THREAD_END)

    def before_fork(self) -> None:
        if self.recording and not (self.recording.can_stop_in_child() or self.has_held_a_fork):
            self.has_held_a_fork = True
            self.insist("the process forked")

    def drop_in_child(self) -> None:
        recording, self.recording = self.recording, None
        if recording:
            with self.guards:
                recording.drop_in_child()
