"""Runs a server's steps: when each action of the host starts, and when each kernel runs."""

import random
from collections.abc import Generator
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from .engine import Engine
from .server import LATE_RANK, Fault, Server
from .step import MAIN_STREAM, Do, Kernel, Step

JITTER = 0.03
FACTORS = [random.Random(n).uniform(1 - JITTER, 1 + JITTER) for n in range(1021)]
LAUNCH_LATENCY = 2.0  # From the end of a call to the start of its kernel on an idle device.
WAKE_LATENCY = 4.0  # From the end of a kernel to the return of the call that waits for it.
QUEUED_GAP = 1.0
GRAPH_GAP = 0.3
EARLY_START = -0.6  # On Hopper, a matrix product starts before the kernel ahead of it ends.
RECORDED_REPLAY = 1.1  # For each kernel in the graph.


class Costs(NamedTuple):
    """Factors on the host's times, and whether the profiler and the helper add their own."""

    python: float
    loop: float = 1
    profiler: bool = False


UNRECORDED = Costs(1)
INSTANT_HOST = Costs(0, 0)


def recorded(server: Server) -> Costs:
    return Costs(server.slowdown, profiler=True)


@dataclass
class Timeline:
    """One rank's run. A step's `clock` has the start of each action, and the end of the last."""

    steps: list[Step]
    clocks: list[list[float]] = field(default_factory=list)
    calls: list[tuple[str, float, float]] = field(default_factory=list)
    kernels: list[tuple[Kernel, float, float, int]] = field(default_factory=list)  # And its call.
    finished: list[float] = field(default_factory=list)  # When the device ends each step.
    buffer_request: tuple[float, float] | None = None


Program = list[list[Step]]  # Each rank's steps.


def build(server: Server, fault: Fault | None) -> Program:
    def steps(rank: int) -> list[Step]:
        built = {stage: Engine(server, fault, stage, rank).step for stage in set(server.stages)}
        return [built[stage] for stage in server.stages]

    late = fault.rank if fault and fault.kind == LATE_RANK else None
    usual = steps(-1)
    return [steps(rank) if rank == late else usual for rank in range(server.ranks)]


def run_rank(
    server: Server, rank: int, costs: Costs, timeline: Timeline
) -> Generator[float, float, None]:
    """At a collective, yields when this rank reaches it, and is sent when the last one does."""
    rng = random.Random(server.seed + rank)
    now = rng.uniform(0, 50)
    buffer_request = rng.uniform(400, 3500) * costs.profiler
    main_end = side_end = 0.0
    hopper = " H" in server.device
    scale = {Do.LOOP: costs.loop, Do.HELPER: float(costs.profiler)}
    for step in timeline.steps:
        offset = rng.randrange(len(FACTORS))
        clock = [now]
        for do, time, jitter, call, kernels in step.actions:
            factor = FACTORS[(offset + jitter) % len(FACTORS)]
            if not call:
                now += time * factor * (costs.python if do is Do.PYTHON else scale[do])
                clock.append(now)
                continue
            if buffer_request:
                timeline.buffer_request = (now, now + buffer_request)
                now += buffer_request
                buffer_request = 0
            called = now
            now += time * factor * costs.python
            if do is Do.REPLAY and costs.profiler:
                now += RECORDED_REPLAY * len(kernels) * factor
            for kernel in kernels:
                gap = GRAPH_GAP if do is Do.REPLAY else QUEUED_GAP
                if hopper and do is Do.REPLAY and kernel.name.startswith("nvjet"):
                    gap = EARLY_START
                ahead = max(main_end, side_end) if kernel.joins else main_end
                start = max(now + LAUNCH_LATENCY, ahead + gap)
                ready = (yield start) if kernel.collective else start
                end = ready + kernel.time * FACTORS[(offset + kernel.jitter) % len(FACTORS)]
                if kernel.stream == MAIN_STREAM:
                    main_end = end
                else:
                    side_end = end
                timeline.kernels.append((kernel, start, end, len(timeline.calls)))
            if do is Do.BLOCKING_COPY or do is Do.WAIT:
                now = max(now, main_end + WAKE_LATENCY)
            elif do is Do.WAIT_FOR_LAST_STEP and timeline.finished:
                now = max(now, timeline.finished[-1] + WAKE_LATENCY)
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
    """For each stage, the median time from the tokens of one step to those of the next."""
    finished = timelines[0].finished
    times: dict[str, list[float]] = {}
    for stage, before, after in zip(server.stages[1:], finished, finished[1:]):
        times.setdefault(stage, []).append(after - before)
    return {stage: median(each) for stage, each in times.items()}
