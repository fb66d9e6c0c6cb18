"""The thread that keeps a live process's status in the control folder, and looks for requests."""

import atexit
import importlib
import os
import sys
import threading
from typing import TYPE_CHECKING, Any, Optional, Union, cast

from . import clock
from .answer import State
from .control import Registration, boot_id
from .process import NEVER_RAN, THREAD_NAME, calls_so_far, raise_if_programs
from .ranks import current_rank, rank_and_world
from .request import HELPER_VERSION, Request

if TYPE_CHECKING:
    from .capture import Capture
    from .live import Agent
    from .watch import Watch

Observer = Union["Capture", "Watch"]  # What answers a request.

POLL_SECONDS = 0.1
ANSWERING_POLL_SECONDS = 0.025
HOLDING_POLL_SECONDS = 0.005  # While calls are held back.
STATUS_SECONDS = 0.5
HEARTBEAT_SECONDS = 5
IDLE_SECONDS = 2
ABANDONED_SECONDS = 10
# Steps are steady once they have come for STEADY_SECONDS with no gap of STEADY_GAP_SECONDS.
STEADY_SECONDS, STEADY_GAP_SECONDS = 0.5, 0.3
# Timing takes at most this share of the steady load's time, as a new load may be a lone request.
MOST_TIMED_SHARE = 1 / 3
OUR_GAPS = (State.STARTING, State.WRITING, State.DONE)  # In these, or just before, we held it up.
# Compiling these together would add some 20 ms to one step, so they are imported with pauses.
WATCH_MODULES = ("procfs", "usage", "tracing", "sampler", "tracefile", "slices")
IMPORT_PAUSE_SECONDS = 0.015


def import_watch_slowly() -> None:
    for name in WATCH_MODULES:
        if f"{__package__}.{name}" not in sys.modules:
            importlib.import_module(f".{name}", __package__)
            clock.sleep(IMPORT_PAUSE_SECONDS)


class Listener:
    def __init__(self, agent: "Agent") -> None:
        self.agent, self.reporter = agent, agent.reporter
        self.identity = {"host": os.uname().nodename, "boot": boot_id(), "pid": os.getpid()}
        self.registration: Optional[Registration] = None
        self.capture: Optional[Observer] = None  # The latest, also once it is over.
        self.problem: Optional[str] = None
        self.publishing = threading.Lock()
        self.published: dict[str, Any] = {}
        self.published_at = self.beat_at = self.counted_at = 0.0
        self.steps, self.stepped_at, self.busy_since = 0, -float("inf"), 0.0
        self.beat: Optional[tuple[str, int]] = None
        self.is_closed = False

    def start(self) -> None:
        atexit.register(self.close)
        if util := sys.modules.get("multiprocessing.util"):
            util.Finalize(None, self.close, exitpriority=0)  # A forked worker skips atexit.
        threading.Thread(target=self.run, name=THREAD_NAME, daemon=True).start()

    def run(self) -> None:
        while not self.is_closed:
            sys.setprofile(None)  # This keeps our frames out of a trace.
            try:
                self.tend()
            except Exception as fault:
                self.reporter.say_once("failed while looking for a request", fault)
            clock.sleep(self.seconds_to_next_poll())

    def seconds_to_next_poll(self) -> float:
        capture = self.agent.capture
        if not capture or capture.request.watch:
            return POLL_SECONDS
        is_holding = (capture.state is State.READY and self.steps) or capture.awaits_peers
        return HOLDING_POLL_SECONDS if is_holding else ANSWERING_POLL_SECONDS

    def tend(self) -> None:
        self.count_steps()
        try:
            self.poll()
        except OSError as fault:
            self.reporter.say_once(f"cannot use {self.agent.control}: {fault.strerror or fault}")
            self.unregister()
        if self.capture and not self.capture.answer.is_over:
            self.capture.keep_time()
        else:
            self.agent.capture = None

    def calls(self) -> int:
        return calls_so_far(self.agent.calls)

    def count_steps(self) -> None:
        steps, now = self.calls(), clock.now()
        if self.agent.capture and self.agent.capture.state in OUR_GAPS:
            self.stepped_at = now
        if steps != self.steps:
            # A profiler's start or stop holds up this thread too, and is no gap in the load.
            if min(now, self.counted_at + POLL_SECONDS) > self.stepped_at + STEADY_GAP_SECONDS:
                self.busy_since = now
            self.steps, self.stepped_at = steps, now
        self.counted_at = now

    def are_steps_steady(self) -> bool:
        has_lasted = self.stepped_at >= self.busy_since + STEADY_SECONDS
        return has_lasted and clock.now() < self.stepped_at + STEADY_GAP_SECONDS

    def unregister(self) -> None:
        if self.capture:
            self.capture.withdraw()
        with self.publishing:
            if self.registration:
                self.registration.remove()
            self.registration = None

    def close(self) -> None:
        if self.identity["pid"] == os.getpid() and not self.is_closed:
            if self.capture:
                self.capture.at_exit()
            self.is_closed = True
            self.unregister()
            if not self.calls():
                self.reporter.say(NEVER_RAN)

    def status(self) -> dict[str, Any]:
        steps, (rank, world) = self.calls(), rank_and_world()
        return {
            "format": 1,
            "helper": HELPER_VERSION,
            **self.identity,
            "rank": rank,
            "world": world,
            "role": self.agent.role(),
            "functions": list(self.agent.names),
            "steps": steps,
            "idle": steps == self.steps and clock.now() - self.stepped_at > IDLE_SECONDS,
            "problem": self.problem,
            "capture": self.capture and self.capture.answer.fields,
        }

    def publish(self) -> None:
        with self.publishing:
            self.published, self.published_at = self.status(), clock.now()
            if self.registration:
                self.registration.publish(self.published)
            elif not self.is_closed:
                self.registration = Registration(self.agent.control, self.published)

    def publish_for_capture(self) -> None:
        try:
            self.publish()
        except OSError as fault:
            self.published = {}  # The next poll tries again, and says what is wrong.
            raise_if_programs(fault)

    def is_status_due(self) -> bool:
        age, capture = clock.now() - self.published_at, self.capture
        state = (self.published.get("capture") or {}).get("state")
        if age > HEARTBEAT_SECONDS or state != (capture and capture.state.value):
            return True
        is_urgent = capture and capture.state is State.READY  # `capture` may wait for a first call.
        return bool(is_urgent or age > STATUS_SECONDS) and self.status() != self.published

    def poll(self) -> None:
        if self.registration and not self.registration.is_intact():
            self.unregister()
        if not self.registration or self.is_status_due():
            self.publish()
        if registration := self.registration:
            self.serve(registration, self.current_request(registration))

    def current_request(self, registration: Registration) -> Optional[Request]:
        try:
            request, self.problem = registration.read_request(), None
        except ValueError as fault:
            self.problem = str(fault)
            self.reporter.say_once(f"ignoring the request in {self.agent.control}: {fault}")
            return None
        if not request:
            return None
        if self.beat != (request.id, request.beat):
            self.beat, self.beat_at = (request.id, request.beat), clock.now()
        return request if clock.now() - self.beat_at < ABANDONED_SECONDS else None

    def serve(self, registration: Registration, request: Optional[Request]) -> None:
        capture = self.capture
        is_chosen = request and request.chooses(current_rank(), os.getpid())
        if capture and request and capture.request.id == request.id:
            # A process that has learnt its rank since it was asked may no longer be chosen.
            if is_chosen or capture.state not in (State.TIMING, State.READY, State.WAITING):
                self.follow(capture, registration, request)
                return
        if capture:
            capture.withdraw()
            if not capture.answer.is_over:
                return
            if request and not is_chosen:
                self.capture = None
        if request and is_chosen and request.chooses_role(self.agent.role()):
            capture = self.observer_for(request, f"{registration.folder}/{request.id}")
            self.capture = self.agent.capture = capture
            self.count_steps()
            self.follow(capture, registration, request)

    def observer_for(self, request: Request, folder: str) -> Observer:
        agent, publish = self.agent, self.publish_for_capture
        if request.watch:
            import_watch_slowly()
            from .watch import Watch

            return Watch(request, folder, self.reporter, publish, agent.role, agent.section)
        from .capture import Capture

        return Capture(request, folder, self.reporter, publish, agent.threads, agent.section)

    def follow(self, observer: Observer, registration: Registration, request: Request) -> None:
        if observer.request.watch:
            cast("Watch", observer).follow(request)
        else:
            self.follow_capture(cast("Capture", observer), registration, request)

    def follow_capture(
        self, capture: "Capture", registration: Registration, request: Request
    ) -> None:
        start = request.starts.get(registration.id)
        affordable = (clock.now() - self.busy_since) * MOST_TIMED_SHARE
        capture.time_steps(self.are_steps_steady(), self.calls, min(request.timing, affordable))
        capture.follow(request, start)
        if capture.awaits_peers:
            peers = [it for it, its in request.starts.items() if its == start]
            statuses = [registration.read_peer(it) for it in peers if it != registration.id]
            capture.see_peers(
                [it for it in statuses if (it.get("capture") or {}).get("id") == request.id]
            )
