"""The window recipe: profiles a stretch of calls of a function."""

import atexit
import itertools
import os
import time
from typing import Any, Callable, Container, Optional

from . import clock
from .attaching import Arguments, Hook, Keywords, Leave, attach
from .backends import RAW_ADVICE, Options
from .other_profilers import other_profilers
from .process import Reporter, calls_so_far
from .ranks import current_rank, parse_ranks
from .recording import ProfilerBusy, Recording
from .section import Section
from .sigterm import SigtermGuard
from .stopping import Call, Moment, StopPolicy
from .threads import CallingThreads


def parse_window(text: str) -> Optional[tuple[int, int]]:
    if text == "off":
        return None
    start, steps = map(int, text.split(":"))
    if min(start, steps) < 0:
        raise ValueError(text)
    return start, steps


def setting(reporter: Reporter, variable: str, parse: Callable[[str], Any], patched: Any) -> Any:
    text = os.environ.get(variable, "").strip()
    try:
        return parse(text) if text else patched
    except ValueError:
        reporter.say(f"ignoring {variable}={text!r}, which is not valid")
        return patched


def reserve_name(folder: str, rank: int, ending: str) -> str:
    second = int(time.time())
    while True:
        stamp = time.strftime("%Y-%m-%d_%H-%M-%S", time.localtime(second))
        path = f"{folder}/{stamp}.rank{rank}.{os.uname().nodename}.pt.trace.json{ending}"
        try:
            open(path, "x").close()
            return path
        except FileExistsError:
            second += 1


def save_trace(recording: Recording, folder: str, rank: int, compress: bool) -> str:
    import gzip
    import shutil
    import tempfile

    from .tracefile import EXPORT_PREFIX, export

    os.makedirs(folder, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=EXPORT_PREFIX, dir=folder) as work:
        trace, ending = f"{work}/trace.json", ".gz" if compress else ""
        export(recording.profiler, trace)
        if compress:
            with open(trace, "rb") as plain, gzip.open(trace + ending, "wb", 1) as packed:
                shutil.copyfileobj(plain, packed)
        path = reserve_name(folder, rank, ending)
        os.replace(trace + ending, path)
    return path


class Window:
    def __init__(
        self,
        reporter: Reporter,
        start: int,
        steps: int,
        ranks: Optional[Container[int]],
        folder: str,
        compress: bool,
        with_stack: bool,
        backend: str,
        record_shapes: bool = False,
        profile_memory: bool = False,
        profiler: Optional[Callable[..., Any]] = None,
    ) -> None:
        span = setting(reporter, "PATCH_EXECUTOR_WINDOW", parse_window, (start, steps))
        self.start: int = span[0] if span else 0
        self.steps: int = span[1] if span else 0
        self.ranks = setting(reporter, "PATCH_EXECUTOR_RANKS", parse_ranks, ranks)
        self.folder = os.path.expanduser(setting(reporter, "PATCH_EXECUTOR_TRACE_DIR", str, folder))
        self.reporter, self.compress, self.own_profiler = reporter, compress, profiler
        self.options = Options(backend, with_stack, record_shapes, profile_memory)
        self.calls = itertools.count()
        self.threads = CallingThreads()
        self.section = Section()
        self.policy = StopPolicy(self.section, reporter, self.stop, self.waits_for)
        self.sigterm = SigtermGuard(self.section, self.policy.stop_now)
        self.is_over = span is None
        self.returned = 0

    def arm(self) -> Hook:
        if self.is_over:
            self.reporter.say("off, by PATCH_EXECUTOR_WINDOW")
        else:
            end = f"to {self.start + self.steps - 1}" if self.steps else "onwards"
            self.reporter.say(f"armed for calls {self.start} {end}")
            atexit.register(self.at_exit)
            other_profilers()
            self.section.guard_forks(self.policy.before_fork, self.after_fork)
        return Hook(self.enter, self.reporter, is_outer=True)

    def after_fork(self) -> None:
        if self.policy.recording:
            self.policy.drop_in_child()
            self.sigterm.remove()
            self.is_over = True

    def enter(self, arguments: Arguments, keywords: Keywords) -> Optional[Leave]:
        number = next(self.calls)
        self.threads.see(number)
        if number < self.start or self.is_over:
            return None
        with self.section:
            self.policy.try_to_stop(Moment.CALL_START)
            counts = not self.steps or number < self.start + self.steps
            if counts and not self.policy.recording and not self.is_over:
                self.open(number, arguments, keywords)
            if not self.policy.recording:
                return None
            if counts:
                self.policy.recording.see_call()
            self.policy.calls.append(call := Call(number))
            return lambda: self.leave(call, counts)

    def open(self, number: int, arguments: Arguments, keywords: Keywords) -> None:
        self.rank, make = current_rank(), self.own_profiler
        own = (lambda: make(number, *arguments, **keywords)) if make else None
        try:
            if self.ranks is not None and self.rank not in self.ranks:
                self.reporter.say(f"skipped, because rank {self.rank} is not chosen")
            else:
                self.reporter.say(f"starting at call {number} on rank {self.rank}")
                options = self.options._replace(calls_change_threads=self.threads.vary_at(number))
                if not self.policy.start(options, self.folder, own).profiler.covers_all_threads:
                    self.sigterm.install()
        except ProfilerBusy as busy:
            self.reporter.say(f"skipped, because {busy}")
        except Exception as fault:
            self.reporter.swallow("could not start", fault)
        finally:
            self.is_over = not self.policy.recording

    def leave(self, call: Call, counts: bool) -> None:
        with self.section:
            self.policy.calls.remove(call)
            self.section.changed.notify_all()
            self.returned += counts
            if self.returned == self.steps:
                self.policy.ask("its calls have returned", clock.now())
            self.policy.try_to_stop(Moment.CALL_END)

    def stop_profiler(self) -> None:
        self.policy.stop_now("stop_profiler() was called")

    def waits_for(self, obstacle: str) -> None:
        reason = self.policy.reason
        self.reporter.say_once(f"{reason}; it is lost unless it can wait for {obstacle}")

    def stop(self, recording: Recording, _: Moment) -> None:
        self.is_over = True
        try:
            recording.stop()
            self.report(recording)
        except ProfilerBusy as busy:
            self.reporter.say(f"lost, because {busy}")
        except Exception as fault:
            self.reporter.swallow("could not write the trace", fault)
        finally:
            self.sigterm.remove()
            recording.close()

    def report(self, recording: Recording) -> None:
        notes, reason = list(recording.notes), self.policy.reason
        if self.returned < self.steps:
            notes.append(f"only {self.returned} of {self.steps} calls had returned, as {reason}")
        if self.own_profiler:
            news = "stopped its own profiler"
        elif recording.profiler.is_raw:
            news = f"wrote into {self.folder}; {RAW_ADVICE}"
        else:
            news = "wrote " + save_trace(recording, self.folder, self.rank, self.compress)
        self.reporter.say("; ".join([news, *notes]))

    def at_exit(self) -> None:
        if not self.is_over and not self.policy.recording:
            self.reporter.say(
                f"never ran: it starts at call {self.start}, and this process made "
                f"{calls_so_far(self.calls)} outside compiled code"
            )


def wrap(function: Any, name: str, is_async: bool, **settings: Any) -> Any:
    reporter = Reporter("window", name)
    window = Window(reporter, **settings)
    wrapper = attach(function, is_async, reporter, window.arm)
    if hasattr(wrapper, "_patch_executor_hooks"):
        wrapper.stop_profiler = window.stop_profiler
    return wrapper
