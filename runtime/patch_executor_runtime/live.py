"""The live recipe: makes a step function capturable by `patch-executor capture`."""

import atexit
import itertools
import os
import sys
import threading
import time
from typing import Any, Callable, Optional

from .attaching import Arguments, Hook, Keywords, Leave, attach
from .capture import Capture, StepFunction
from .control import Registration, boot_id, control_folder
from .exits import Section
from .process import NEVER_RAN, Reporter, calls_so_far, raise_if_programs, shared
from .ranks import current_rank, rank_and_world
from .request import Request
from .threads import CallingThreads
from .timing import StepTimer

POLL_SECONDS = 0.1
# While calls are timed or held back, and while the memory's growth is watched.
SHORT_POLL_SECONDS = {"holding": 0.005, "recording": 0.02, "timing": 0.02}
STATUS_SECONDS = 0.5
HEARTBEAT_SECONDS = 5
IDLE_SECONDS = 2
ABANDONED_SECONDS = 10
HELPER_VERSION = 2  # The first had no such key in its status.


class Watcher:
    """The thread that keeps this process's status, and looks for requests."""

    def __init__(self, agent: "Agent") -> None:
        self.agent, self.reporter = agent, agent.reporter
        self.identity = {"host": os.uname().nodename, "boot": boot_id(), "pid": os.getpid()}
        self.registration: Optional[Registration] = None
        self.capture: Optional[Capture] = None
        self.problem: Optional[str] = None
        self.publishing = threading.Lock()
        self.published: dict[str, Any] = {}
        self.published_at = self.beat_at = 0.0
        self.stepped_at = -float("inf")
        self.steps = 0
        self.beat: Optional[tuple[str, int]] = None
        self.is_closed = False

    def start(self) -> None:
        atexit.register(self.close)
        if util := sys.modules.get("multiprocessing.util"):
            util.Finalize(None, self.close, exitpriority=0)  # A forked worker skips atexit.
        threading.Thread(target=self.run, name="patch-executor", daemon=True).start()

    def run(self) -> None:
        while not self.is_closed:
            sys.setprofile(None)  # This keeps our frames out of a trace.
            try:
                self.tend()
            except Exception as fault:
                self.reporter.say_once("failed while looking for a request", fault)
            capture = self.capture
            phase = "" if not capture else "holding" if capture.is_holding else capture.state
            phase = "timing" if self.agent.timer else phase
            time.sleep(SHORT_POLL_SECONDS.get(phase, POLL_SECONDS))

    def tend(self) -> None:
        try:
            self.poll()
        except OSError as fault:
            self.reporter.say_once(f"cannot use {self.agent.control}: {fault.strerror or fault}")
            self.unregister()
        if self.capture:
            self.capture.end_if_no_call_does()
        if not self.capture or self.capture.is_over:
            self.agent.capture = None

    def unregister(self) -> None:
        self.agent.timer = None
        if self.capture:
            self.capture.withdraw()
        with self.publishing:
            if self.registration:
                self.registration.remove()
            self.registration = None

    def close(self) -> None:
        if self.identity["pid"] == os.getpid() and not self.is_closed:
            self.is_closed = True
            self.unregister()
            if not calls_so_far(self.agent.calls):
                self.reporter.say(NEVER_RAN)

    def status(self) -> dict[str, Any]:
        steps, now = calls_so_far(self.agent.calls), time.monotonic()
        if steps != self.steps:
            self.steps, self.stepped_at = steps, now
        rank, world = rank_and_world()
        return {
            "format": 1,
            "helper": HELPER_VERSION,
            **self.identity,
            "rank": rank,
            "world": world,
            "functions": list(self.agent.names),
            "steps": steps,
            "idle": now - self.stepped_at > IDLE_SECONDS,
            "problem": self.problem,
            "capture": self.capture and self.capture.status(),
        }

    def publish(self) -> None:
        with self.publishing:
            self.published, self.published_at = self.status(), time.monotonic()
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

    def poll(self) -> None:
        if self.registration and not self.registration.is_intact():
            self.unregister()
        age = time.monotonic() - self.published_at
        state = (self.published.get("capture") or {}).get("state")
        if (
            not self.registration
            or age > HEARTBEAT_SECONDS
            or state != (self.capture and self.capture.state)
            or (age > STATUS_SECONDS and self.status() != self.published)
        ):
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
            self.beat, self.beat_at = (request.id, request.beat), time.monotonic()
        return request if time.monotonic() - self.beat_at < ABANDONED_SECONDS else None

    def serve(self, registration: Registration, request: Optional[Request]) -> None:
        capture = self.capture
        is_chosen = request and request.chooses(current_rank(), os.getpid())
        timer = self.agent.timer
        if timer and not (request and is_chosen and request.id == timer.request_id):
            timer = self.agent.timer = None
        if capture and request and capture.request.id == request.id:
            if is_chosen or capture.state not in ("ready", "waiting"):
                capture.follow(request, request.starts.get(registration.id))
                if capture.awaits_peers:
                    capture.see_peers(self.peers(registration, request))
                return
        if capture:
            capture.withdraw()
            if not capture.is_over:
                return
            if request and not is_chosen:
                self.capture = None
        if request and is_chosen:
            timer = timer or StepTimer(request.id, request.stage)
            # The timing comes before the answer, so that the ranks then agree on their start.
            if not (timer.is_done() or request.finish or self.status()["idle"]):
                self.agent.timer, self.agent.capture = timer, None
                return
            self.agent.timer = None
            folder = f"{registration.folder}/{request.id}"
            earlier, agent, publish = capture, self.agent, self.publish_for_capture
            capture = Capture(request, folder, self.reporter, publish, agent.threads, agent.section)
            capture.annotations.update(timer.annotations())
            if earlier and earlier.was_just_late():
                capture.held = earlier.held  # An older `capture` asks three times in a row.
            # In this order, every call from `next` on is sure to see the capture, and to hold.
            agent.capture = capture
            capture.answer["next"] = calls_so_far(agent.calls)
            self.capture = capture
            self.publish()

    def peers(self, registration: Registration, request: Request) -> list[dict[str, Any]]:
        """The answers of the other busy processes that were given the same start."""
        start = request.starts.get(registration.id)
        statuses = [
            registration.read_peer(peer)
            for peer in request.starts
            if peer != registration.id and request.starts[peer] == start
        ]
        answers = [(status.get("capture") or {}, status.get("idle")) for status in statuses]
        return [
            answer
            for answer, is_idle in answers
            if answer.get("id") == request.id and (answer.get("starting") or not is_idle)
        ]


class Agent:
    """The one of the process. All its live functions count their calls together."""

    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self.control = control_folder()
        self.names: list[str] = []
        self.calls = itertools.count()
        self.threads = CallingThreads()
        self.section = Section()
        self.capture: Optional[Capture] = None
        self.timer: Optional[StepTimer] = None
        self.watcher: Optional[Watcher] = None
        self.starting = threading.Lock()

    def watch(self) -> None:
        with self.starting:
            if not self.watcher:
                self.watcher = Watcher(self)
                self.watcher.start()

    def before_fork(self) -> None:
        if recording := self.capture and self.capture.recording:
            recording.before_fork()

    def after_fork(self) -> None:
        """Most children never step, so one is watched only from its first call on."""
        if self.watcher and self.watcher.registration:
            self.watcher.registration.let_go()
        if self.capture:
            self.capture.drop_in_child()
        self.calls, self.starting = itertools.count(), threading.Lock()
        self.threads = CallingThreads()
        self.capture = self.timer = self.watcher = None

    def arm(self, name: str, function: StepFunction) -> Hook:
        def enter(arguments: Arguments, keywords: Keywords) -> Optional[Leave]:
            number = next(self.calls)
            self.threads.see(number)
            capture = self.capture
            if capture is not None:
                return capture.enter(function, number, arguments, keywords)
            timer = self.timer
            if timer is not None:
                return timer.enter(function, number, arguments, keywords)
            if self.watcher is None:
                self.watch()
            return None

        if not self.names:
            self.section.guard_forks(self.before_fork, self.after_fork)
        if name not in self.names:
            self.names.append(name)
        function.reporter.say(f"armed; `patch-executor capture` reaches it through {self.control}")
        self.watch()
        return Hook(enter, function.reporter, is_outer=True)


def process_agent(reporter: Reporter) -> Agent:
    return shared("live 2", lambda: Agent(reporter))


def is_turned_off() -> bool:
    return os.environ.get("PATCH_EXECUTOR_LIVE", "").strip() == "off"


def wrap(
    function: Any,
    name: str,
    is_async: bool,
    backend: str,
    stage: Optional[Callable[..., Any]] = None,
) -> Any:
    reporter = Reporter("live", name)
    if is_turned_off():
        return function

    def arm() -> Hook:
        return process_agent(reporter).arm(name, StepFunction(reporter, backend, stage))

    return attach(function, is_async, reporter, arm)
