"""What `trace report` must say of a Chrome trace, worked out the plain and slow way.

It shares nothing with the C code. This file finds the work, with its stacks and steps, and
oracle_time.py says where the rest of the time went.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Optional

from oracle_events import Event, Events, Json, by_thread, outermost_first, read_events
from oracle_steps import WRAPPERS, Step, end_last_step, find_steps, is_level, step_of

KERNEL_LAUNCH = re.compile("Launch(Cooperative)?Kernel|GraphLaunch|KernelLaunch")
OUR_FRAMES = (*WRAPPERS, "<patch-executor>/")
QUEUED_NS = 200_000


@dataclass
class Work:
    event: Event
    ns: int
    launch: Optional[Event]
    stack: list[Event] = field(default_factory=list)
    step: Optional[Step] = None


@dataclass
class Answer:
    has_device: bool
    work: list[Work]
    steps: list[Step]
    events: Events = field(default_factory=dict)
    # With the dummy batches, and with the steps that are left out of the figures.
    all_steps: list[Step] = field(default_factory=list)


def find_stacks(launches: Iterable[Event], levels: list[Event]) -> dict[Event, list[Event]]:
    """For each launch, all the levels on its thread with start <= launch < end."""
    stacks = {}
    threads = by_thread(sorted(levels, key=outermost_first, reverse=True))
    for thread, calls in by_thread(launches).items():
        waiting = threads[thread]
        around: list[Event] = []
        for launch in sorted(calls, key=lambda call: call.start):
            started = []
            while waiting and waiting[-1].start <= launch.start:
                started.append(waiting.pop())
            around = [level for level in around + started if launch.start < level.end]
            stacks[launch] = around
    return stacks


def launch_of(event: Event, calls: list[Event]) -> Optional[Event]:
    """On ROCm, calls may share a correlation id. Each then names its kernel."""
    return next((call for call in calls if call.kernel == event.name), calls[0] if calls else None)


def device_work(events: Events, levels: list[Event]) -> list[Work]:
    calls = defaultdict(list)
    for call in events["launch"]:
        if call.correlation is not None:
            calls[call.correlation].append(call)
    stacks = find_stacks(events["launch"], levels)
    work = []
    for event in events["work"]:
        launch = launch_of(event, calls[event.correlation])
        work.append(Work(event, event.end - event.start, launch, stacks[launch] if launch else []))
    return work


def operator_work(operators: list[Event], levels: list[Event]) -> list[Work]:
    """Each operator, with the time that it did not spend in the operators directly inside it."""
    stacks = find_stacks(operators, levels)
    work = {}
    for event in sorted(operators, key=outermost_first):
        outer = [each for each in stacks[event] if outermost_first(each) < outermost_first(event)]
        work[event] = Work(event, event.end - event.start, event, outer)
        if parents := [level for level in outer if level.kind == "operator"]:
            work[parents[-1]].ns -= min(event.end, parents[-1].end) - event.start
    return list(work.values())


def lost_launches(events: Events) -> list[Event]:
    """Those without a kernel, but for those captured into a graph, and a few at the edges."""
    launches = []
    for calls in by_thread(events["launch"]).values():
        is_capturing = False
        for call in sorted(calls, key=outermost_first):
            if "BeginCapture" in call.name or "EndCapture" in call.name:
                is_capturing = "BeginCapture" in call.name
            elif KERNEL_LAUNCH.search(call.name) and not is_capturing:
                launches.append(call)
    launches.sort(key=outermost_first)
    ran = Counter(event.correlation for event in events["work"])
    lost_replays = [c for c in launches if "Graph" in c.name and not ran[c.correlation]]
    launches = [call for call in launches if "Graph" not in call.name]
    lost = [call for call in launches if not ran[call.correlation]]
    edge = min(64, math.ceil(len(launches) / 4))
    are_at_edges = all(ran[call.correlation] for call in launches[edge:-edge])
    are_few = len(lost) <= min(len(launches) / 2, max(4, len(launches) / 50))
    # ROCm may file a kernel under another launch's id.
    are_misfiled = sum(ran[each] for each in {c.correlation for c in launches}) >= len(launches)
    return lost_replays + ([] if (are_few and are_at_edges) or are_misfiled else lost)


def counted_steps(steps: list[Step], events: Events) -> list[Step]:
    """Without one that was cut short and those that lost kernels, if their stage has others."""
    if steps and steps[-1].is_cut_short and any(s.stage == steps[-1].stage for s in steps[:-1]):
        counted = steps[:-1]
    else:
        counted = steps
    lost = {step_of(launch, steps) for launch in lost_launches(events)}
    whole_stages = {step.stage for step in counted if step not in lost}
    return [step for step in counted if step not in lost or step.stage not in whole_stages]


def busiest_device(work: list[Work]) -> list[Work]:
    devices = defaultdict(list)
    for piece in work:
        if piece.launch:
            devices[piece.event.thread[0]].append(piece)
    return max(devices.values(), key=lambda pieces: sum(it.ns for it in pieces), default=[])


def end_of_unrecorded_work(first: Step, on_device: list[Work]) -> int:
    """The first twentieth of the first step's work may stand behind what was launched before."""
    end = max((piece.event.end for piece in on_device if piece.step is first), default=0)
    pieces = [piece for piece in on_device if first.start <= piece.event.start < end]
    start, idle_from, left = first.start, first.start, sum(it.ns for it in pieces) // 100 * 5
    for piece in sorted(pieces, key=lambda piece: piece.event.start):
        if piece.launch and piece.step is first and left >= 0:
            is_copy = piece.event.name.startswith("Memcpy")
            asked_at = piece.launch.start if is_copy else piece.launch.end
            if piece.event.start > max(idle_from, asked_at) + (10**6 if is_copy else QUEUED_NS):
                start = piece.event.start
        idle_from, left = max(idle_from, piece.event.end), left - piece.ns
    return start


def time_steps(steps: list[Step], on_device: list[Work], work: list[Work]) -> None:
    """A step starts once the host has started it and the device has done the one before."""
    for step in steps:
        step.wall_ns = step.end - step.start
    pids = {piece.launch.thread[0] for piece in on_device or work if piece.launch}
    own = [step for step in steps if not pids or step.label.thread[0] in pids]
    reached = end_of_unrecorded_work(own[0], on_device) if own else 0
    for step, following in zip(own, [*own[1:], None]):
        start = max(reached, step.start)
        ends = [piece.event.end for piece in on_device if piece.step is step]
        reached = max(start, min(step.end, following.start if following else step.end), *ends)
        step.wall_ns = reached - start


def answer(records: list[Json]) -> Answer:
    events = read_events(records)
    levels = [event for event in events["range"] if is_level(event)]
    levels += [event for event in events["frame"] if not event.name.startswith(OUR_FRAMES)]
    levels += events["operator"]
    work = device_work(events, levels) or operator_work(events["operator"], levels)
    all_steps = find_steps(events, [piece.launch for piece in work if piece.launch])
    for piece in work:
        piece.step = step_of(piece.launch, all_steps) if piece.launch else None
        if piece.step:
            piece.step.device_ns += piece.ns
    for step in all_steps:
        if step.is_last:
            end_last_step(step, [piece.event for piece in work if piece.step is step], events)
    steps = [step for step in all_steps if step.stage != "dummy"]
    time_steps(steps, busiest_device(work) if events["work"] else [], work)
    return Answer(bool(events["work"]), work, counted_steps(steps, events), events, all_steps)


def busy_ns(work: list[Work], has_device: bool) -> int:
    """The length of the union on each device, or without one on each thread, summed."""
    total = 0
    reached: dict[object, int] = {}
    for event in sorted((piece.event for piece in work), key=lambda event: event.start):
        device = event.thread[0] if has_device else event.thread
        start = max(event.start, reached.get(device, event.start))
        reached[device] = max(start, event.end)
        total += reached[device] - start
    return total


def is_replayed(piece: Work) -> bool:
    return piece.launch is not None and "GraphLaunch" in piece.launch.name


def operator_of(piece: Work) -> Optional[str]:
    names = [level.name for level in [*piece.stack, piece.event] if level.kind == "operator"]
    return names[-1] if names else None
