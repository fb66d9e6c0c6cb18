"""Runs a server's steps: when each action of the host starts, and when each kernel runs."""

import math
import random
from collections.abc import Generator
from dataclasses import dataclass, field
from statistics import mean, median
from typing import NamedTuple

from .engine import Engine
from .server import LATE_RANK, NOW_AND_THEN, SLOW_DEVICE, Fault, Server
from .step import MAIN_STREAM, Do, Kernel, Step

JITTER = 0.03
FACTORS = [random.Random(n).uniform(1 - JITTER, 1 + JITTER) for n in range(1021)]
LAUNCH_LATENCY = 2.0  # From the end of a call to the start of its kernel on an idle device.
WAKE_LATENCY = 4.0  # From the end of a kernel to the return of the call that waits for it.
QUEUED_GAP = 1.0
GRAPH_GAP = 0.3
EARLY_START = -0.6  # On Hopper, a matrix product starts before the kernel ahead of it ends.
RECORDED_REPLAY = 1.1  # For each kernel in the graph.
DEVICE_SPREAD = 0.015  # Healthy devices of one kind differ by this share, up or down.
LATEST_START = 3000.0  # Ranks start to record within this time of each other.
COLDEST_START = 3.4  # The host is up to this many times slower in a recording's first step.
PREEMPTION_PERIOD = 20000.0  # The system takes the CPU from the host about this often,
PREEMPTIONS = (20.0, 1000.0)  # for a time in this range.


class Costs(NamedTuple):
    """Factors on the host's times, and whether the profiler and the helper add their own."""

    python: float
    loop: float = 1
    profiler: bool = False
    noise: bool = False


UNRECORDED = Costs(1)
TIMED = Costs(1, noise=True)  # The steps that `capture` times before it records.
INSTANT_HOST = Costs(0, 0)


def recorded(server: Server) -> Costs:
    return Costs(server.slowdown, profiler=True, noise=True)


@dataclass
class Timeline:
    """One rank's run. A step's `clock` has the start of each action, and the end of the last."""

    steps: list[Step]
    clocks: list[list[float]] = field(default_factory=list)
    calls: list[tuple[str, float, float]] = field(default_factory=list)
    kernels: list[tuple[Kernel, float, float, int]] = field(default_factory=list)  # And its call.
    finished: list[float] = field(default_factory=list)  # When the device ends each step.
    overheads: list[tuple[str, float, float]] = field(default_factory=list)


Program = list[list[Step]]  # Each rank's steps.


def build(server: Server, fault: Fault | None) -> Program:
    built: dict[tuple[Fault | None, str, int], Step] = {}

    def step(rank: int, number: int) -> Step:
        own = fault
        if fault and fault.kind in (LATE_RANK, SLOW_DEVICE) and rank != fault.rank:
            own = None
        if fault and fault.kind in NOW_AND_THEN and number not in fault.steps:
            own = None
        key = (own, server.stages[number], server.batches[number])
        if key not in built:
            built[key] = Engine(server, *key).step
        if own and own.place == "anywhere":  # As the garbage collector stops a program.
            return built[key].paused(random.Random(server.seed + number).random(), own.size)
        return built[key]

    numbers = range(len(server.stages))
    return [[step(rank, number) for number in numbers] for rank in range(server.ranks)]


class Noise:
    """What makes one run differ from the next. A quiet run has none of it."""

    def __init__(self, server: Server, rank: int, costs: Costs) -> None:
        self.rng = rng = random.Random(f"{server.seed} {rank} {costs.profiler}")
        self.spread = server.noise * costs.noise
        self.start = rng.uniform(0, LATEST_START if costs.profiler and costs.noise else 50)
        self.cold_start = rng.uniform(1, COLDEST_START) if costs.profiler and costs.noise else 1
        own = random.Random(f"{server.seed} {rank}").uniform(-DEVICE_SPREAD, DEVICE_SPREAD)
        self.device = 1 + own * costs.noise
        self.preempted_at = rng.expovariate(1 / PREEMPTION_PERIOD) if costs.noise else math.inf

    def host(self, number: int) -> float:
        return self.rng.lognormvariate(0, self.spread) * (1 if number else self.cold_start)

    def preempt(self, end: float, is_waiting: bool) -> float:
        """When an action ends that would have ended at `end`."""
        while self.preempted_at < end:
            least, most = PREEMPTIONS
            time = least * (most / least) ** self.rng.random()
            end = max(end, self.preempted_at + time) if is_waiting else end + time
            self.preempted_at += time + self.rng.expovariate(1 / PREEMPTION_PERIOD)
        return end


def kernels_in_graphs(steps: list[Step]) -> set[str]:
    replays = [action for step in steps for action in step.actions if action.do is Do.REPLAY]
    return {kernel.name for replay in replays for kernel in replay.kernels}


def run_rank(
    server: Server, rank: int, costs: Costs, timeline: Timeline
) -> Generator[float, float, None]:
    """At a collective, yields when this rank reaches it, and is sent when the last one does."""
    rng, noise = random.Random(server.seed + rank), Noise(server, rank, costs)
    now = noise.start
    buffer_request = rng.uniform(400, 3500) * costs.profiler
    main_end = side_end = 0.0
    hopper = " H" in server.device
    is_cold = server.first_use and costs.profiler and costs.noise
    loaded = kernels_in_graphs(timeline.steps) if is_cold else set()
    for number, step in enumerate(timeline.steps):
        offset = rng.randrange(len(FACTORS))
        python = costs.python * noise.host(number)
        scale = {
            Do.PYTHON: python,
            Do.LOOP: costs.loop * noise.rng.lognormvariate(0, noise.spread),
            Do.HELPER: float(costs.profiler),
            Do.FIRST_USE: float(bool(is_cold and not number)),
        }
        clock = [now]
        for do, time, jitter, call, kernels in step.actions:
            factor = FACTORS[(offset + jitter) % len(FACTORS)]
            if not call:
                now = noise.preempt(now + time * factor * scale[do], False)
                clock.append(now)
                continue
            if buffer_request:
                timeline.overheads.append(("Activity Buffer Request", now, now + buffer_request))
                now += buffer_request
                buffer_request = 0
            called = now
            # cuBLAS has a kernel for each size, which is loaded as it is first launched.
            if is_cold and call == "cuLaunchKernelEx" and kernels[0].name not in loaded:
                loaded.add(kernels[0].name)
                now += server.first_use * factor
                if server.records_loading:
                    timeline.overheads.append(("Runtime Triggered Module Loading", called + 1, now))
            now += time * factor * (costs.loop if do is Do.ALLOCATE else python)
            if do is Do.REPLAY and costs.profiler:
                now += RECORDED_REPLAY * len(kernels) * factor
            now = noise.preempt(now, False)
            for kernel in kernels:
                gap = GRAPH_GAP if do is Do.REPLAY else QUEUED_GAP
                if hopper and do is Do.REPLAY and kernel.name.startswith("nvjet"):
                    gap = EARLY_START
                ahead = max(main_end, side_end) if kernel.joins else main_end
                start = max(now + LAUNCH_LATENCY, ahead + gap)
                ready = (yield start) if kernel.collective else start
                speed = noise.device * FACTORS[(offset + kernel.jitter) % len(FACTORS)]
                end = ready + kernel.time * speed
                if kernel.stream == MAIN_STREAM:
                    main_end = end
                else:
                    side_end = end
                timeline.kernels.append((kernel, start, end, len(timeline.calls)))
            if do is Do.BLOCKING_COPY or do is Do.WAIT:
                now = max(now, main_end + WAKE_LATENCY)
            elif do is Do.WAIT_FOR_LAST_STEP and timeline.finished:
                now = max(now, timeline.finished[-1] + WAKE_LATENCY)
            now = noise.preempt(now, True)
            timeline.calls.append((call, called, now))
            clock.append(now)
        timeline.clocks.append(clock)
        timeline.finished.append(main_end)


def run(server: Server, program: Program, costs: Costs) -> list[Timeline]:
    timelines = [Timeline(steps) for steps in program]
    ranks = [run_rank(server, rank, costs, each) for rank, each in enumerate(timelines)]

    def resume(rank: Generator[float, float, None], ready: float) -> float | None:
        try:
            return rank.send(ready)
        except StopIteration:
            return None

    arrivals = [next(rank, None) for rank in ranks]
    while times := [time for time in arrivals if time is not None]:
        arrivals = [resume(rank, max(times)) for rank in ranks]
    return timelines


def step_times(server: Server, timelines: list[Timeline]) -> dict[str, float]:
    """Each stage's mean, from when the host and the device are both at a step. Not of the first."""
    clocks, finished = timelines[0].clocks, timelines[0].finished
    ends = [max(clock[-1], end) for clock, end in zip(clocks, finished)]
    times: dict[str, list[float]] = {}
    for stage, start, end in zip(server.stages[1:], ends, ends[1:]):
        times.setdefault(stage, []).append(end - start)
    return {stage: mean(each) for stage, each in times.items()}


def timed_steps(server: Server, timeline: Timeline) -> dict[str, float]:
    """As `capture` times them: medians from call to call, of steps that follow their own stage."""
    times: dict[str, list[float]] = {}
    for before, stage, clock in zip(server.stages, server.stages[1:], timeline.clocks[1:]):
        if stage == before:
            times.setdefault(stage, []).append(clock[-1] - clock[0])
    return {stage: median(each) for stage, each in times.items()}
