"""The oracle's account of idle time, waits, host time, ranges and exposed communication."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple, Optional

from oracle_events import Event, Thread, by_thread, is_listed, outermost_first, path_and_function
from oracle_steps import WRAPPERS, Step, is_level, step_of
from trace_oracle import OUR_FRAMES, Answer, Work, find_stacks

HELPER_FUNCTIONS = ("is_compiling", "enter", "leave_all", "around")
PROFILER = "(profiler)"
MISSING = "(missing work)"
MILLISECOND = 10**6
FOREVER = 10**30

Span = tuple[int, int]


class Share(NamedTuple):
    """Some time, and the row and the step that it counts for."""

    name: str
    call: Optional[str]
    ns: int
    step: Optional[Step]


class Gap(NamedTuple):
    start: int
    end: int
    before: Work


def overlap(start: int, end: int, spans: Iterable[Span]) -> int:
    return sum(max(0, min(end, last) - max(start, first)) for first, last in spans)


def union(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def order_on_device(piece: Work) -> tuple[int, int, Any]:
    """Of those that start together, the one that was launched first ends the gap."""
    launch = piece.launch
    return piece.event.start, launch.start if launch else FOREVER, piece.event.correlation or 0


def by_device(work: list[Work]) -> Iterable[list[Work]]:
    devices = defaultdict(list)
    for piece in sorted(work, key=order_on_device):
        devices[piece.event.thread[0]].append(piece)
    return devices.values()


def find_gaps(work: list[Work]) -> Iterator[Gap]:
    for pieces in by_device(work):
        reached = pieces[0].event.start
        for piece in pieces:
            if piece.event.start > reached:
                yield Gap(reached, piece.event.start, piece)
            reached = max(reached, piece.event.end)


@cache
def is_own_code(frame: str) -> bool:
    path = path_and_function(frame)[0]
    package = path.split("/")[0].removesuffix(".py")
    in_library = is_listed(package, "library packages") or is_listed(path, "library paths")
    return bool(path) and not in_library and not is_listed(path, "generated paths")


@cache
def is_torch_profiler(frame: str) -> bool:
    return is_listed(":".join(path_and_function(frame)), "profiler")


def name_of(stack: list[Event]) -> str:
    levels = [level for level in reversed(stack) if not level.name.startswith(OUR_FRAMES)]
    frames = [level.name for level in levels if level.kind == "frame"]
    names = [frame for frame in frames if is_own_code(frame)]
    names = names or [frame for frame in frames if path_and_function(frame)[0]]
    return (names or [level.name for level in levels] or ["(no frames)"])[0]


def is_recording(stack: list[Event]) -> bool:
    """Whether this is PyTorch's profiler at work, or our helper."""
    frames = [level.name for level in stack if level.kind == "frame"]
    return any(map(is_torch_profiler, frames)) or any(
        outer.startswith(WRAPPERS)
        and ("<patch-executor>/" in inner or path_and_function(inner)[1] in HELPER_FUNCTIONS)
        for outer, inner in zip(frames, frames[1:])
    )


class Activity(NamedTuple):
    name: str
    call: Optional[Event]


class Timeline:
    """What one thread was doing from each moment at which anything began or ended."""

    def __init__(self, events: list[Event], overhead: list[Span]) -> None:
        edges = {time for event in events for time in (event.start, event.end)}
        self.times = [-FOREVER, *sorted(edges.union(*overhead)), FOREVER]
        self.activities: list[Activity] = []
        waiting = sorted(events, key=outermost_first, reverse=True)
        around: list[Event] = []
        for time in self.times:
            while waiting and waiting[-1].start <= time:
                around.append(waiting.pop())
            around = [event for event in around if time < event.end]
            stack = [event for event in around if event.kind != "launch"]
            calls = [event for event in around if event.kind == "launch"]
            call = min(calls, key=lambda c: (c.start, -c.end, c.correlation or 0), default=None)
            is_overhead = overlap(time, time + 1, overhead) or (call and "GraphLaunch" in call.name)
            name = PROFILER if is_overhead or is_recording(stack) else name_of(stack)
            self.activities.append(Activity(name, call))

    def split(self, start: int, end: int) -> Iterator[tuple[Activity, int]]:
        index = bisect_right(self.times, start) - 1
        while start < end:
            until = min(end, self.times[index + 1])
            yield self.activities[index], until - start
            start, index = until, index + 1


class Account:
    def __init__(self, answer: Answer) -> None:
        self.answer = answer
        events = answer.events
        self.levels = [event for event in events["range"] if is_level(event)]
        self.levels += events["frame"] + events["operator"]
        self.threads = by_thread(self.levels + events["launch"])
        self.overhead = union(
            (event.start, event.end)
            for event in events["overhead"]
            if not re.search("Loading", event.name)
        )
        self.timelines: dict[Thread, Timeline] = {}
        self.gaps = list(find_gaps(answer.work)) if answer.has_device else []
        self.wait_stacks = self.find_waits()

    def timeline(self, thread: Thread) -> Timeline:
        if thread not in self.timelines:
            self.timelines[thread] = Timeline(self.threads[thread], self.overhead)
        return self.timelines[thread]

    def find_waits(self) -> dict[Event, list[Event]]:
        pageable = {piece.launch for piece in self.answer.work if "Pageable" in piece.event.name}
        calls = self.answer.events["launch"]
        calls = [call for call in calls if is_listed(call.name, "waits") or call in pageable]
        return {
            call: stack
            for call, stack in find_stacks(calls, self.levels).items()
            if not any(is_torch_profiler(level.name) for level in stack)
        }

    def waits(self) -> Iterator[Share]:
        for call, stack in self.wait_stacks.items():
            step = step_of(call, self.answer.all_steps)
            step = step if step and call.start < step.end else None
            yield Share(name_of(stack), call.name, call.end - call.start, step)

    def waits_for_missing_work(self) -> Iterator[Event]:
        busy = union((piece.event.start, piece.event.end) for piece in self.answer.work)
        explained = union(busy + self.overhead)
        for call in self.wait_stacks:
            if (ns := call.end - call.start) > MILLISECOND:
                if ns - overlap(call.start, call.end, explained) > max(MILLISECOND, ns / 2):
                    yield call

    def idle(self) -> Iterator[Share]:
        waits = set(self.waits_for_missing_work())
        missing = union((call.start, call.end) for call in waits)
        for start, end, piece in self.gaps:
            if not piece.launch:
                yield Share("(unattributed)", None, end - start, piece.step)
                continue
            queued = min(end, max(start, piece.launch.end))
            for (name, call), ns in self.timeline(piece.launch.thread).split(start, queued):
                name = MISSING if call in waits and name != PROFILER else name
                yield Share(name, call.name if call else None, ns, piece.step)
            is_missing = 2 * overlap(queued, end, missing) > end - queued
            yield Share(MISSING if is_missing else "(device)", None, end - queued, piece.step)

    def activities_of(self, step: Step) -> Iterator[tuple[Activity, int]]:
        return self.timeline(step.label.thread).split(step.start, step.end)

    def host(self) -> Iterator[Share]:
        steps = [step for step in self.answer.all_steps if step.stage != "dummy"]
        for step in steps:
            for activity, ns in self.activities_of(step):
                yield Share(activity.name, None, ns, step)
        if not steps and (work := self.answer.work):
            start = min(piece.event.start for piece in work)
            end = max(piece.event.end for piece in work)
            for thread in {piece.launch.thread for piece in work if piece.launch}:
                for activity, ns in self.timeline(thread).split(start, end):
                    yield Share(activity.name, None, ns, None)

    def steps_of_busiest_device(self) -> list[Step]:
        devices = [*by_device([piece for piece in self.answer.work if piece.launch])] or [[]]
        busiest = max(devices, key=lambda pieces: sum(piece.ns for piece in pieces))
        pids = {piece.launch.thread[0] for piece in busiest if piece.launch}
        return [step for step in self.answer.steps if not pids or step.label.thread[0] in pids]

    def median_wall_ns(self, stage: str) -> Optional[int]:
        steps = [step for step in self.steps_of_busiest_device() if step.stage == stage]
        walls = sorted(step.wall_ns for step in steps)
        return (walls[(len(walls) - 1) // 2] + walls[len(walls) // 2]) // 2 if walls else None


def range_of(piece: Work) -> Optional[str]:
    return next((level.name for level in reversed(piece.stack) if level.kind == "range"), None)


@cache
def is_collective(kernel: str) -> bool:
    bare = re.split("[<(]", kernel.replace("(anonymous namespace)::", ""))[0].removeprefix("void ")
    if mangled := re.match(r"_ZN?((?:\d+\D+)+)", bare):
        bare = mangled_name(bare[mangled.start(1) :])
    short = bare if bare.startswith("gloo:") else bare.split("::")[-1]
    return is_listed(short, "collectives") or is_listed(kernel, "collective namespaces")


def mangled_name(text: str) -> str:
    """`4vllm6reduceILi2E` is `reduce`: each part follows its length."""
    name = ""
    while digits := re.match(r"\d+", text):
        end = digits.end() + int(digits[0])
        name, text = text[digits.end() : end], text[end:]
    return name


def exposed_collectives(answer: Answer) -> Iterator[Share]:
    """The time in which a device runs a collective and no other kernel."""
    for pieces in by_device(answer.work if answer.has_device else []):
        events = [piece.event for piece in pieces if not piece.event.is_copy]
        others = union((e.start, e.end) for e in events if not is_collective(e.name))
        reached = -FOREVER
        for piece in pieces:
            if is_collective(piece.event.name) and piece.event.end > reached:
                start, reached = max(reached, piece.event.start), piece.event.end
                ns = reached - start - overlap(start, reached, others)
                yield Share(piece.event.name, None, ns, piece.step)
