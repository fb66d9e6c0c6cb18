"""Draws a healthy server from a seed, and plants in it a fault that is worth fixing."""

import random
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from . import recording
from .engine import DEQUEUE
from .server import (
    AVOIDABLE,
    COMMUNICATION,
    DRAINED_QUEUE,
    FAULTS,
    GRAPH_MISS,
    GRAPH_PADDING,
    HOST_GAP,
    HOST_WORK,
    LATE_RANK,
    LAUNCHES,
    NOW_AND_THEN,
    OTHER_PROCESS,
    PRODUCTS,
    RECOMPILE,
    SLOW_DEVICE,
    SLOW_KERNEL,
    SLOW_LAYER,
    SMALL_GRID,
    STALL,
    SYNC,
    Fault,
    Server,
    random_server,
)
from .timing import (
    INSTANT_HOST,
    TIMED,
    UNRECORDED,
    Costs,
    Program,
    Timeline,
    build,
    recorded,
    run,
    step_times,
    timed_steps,
)

# What the seeds have, in turn. None is a healthy server.
KINDS = (*FAULTS, *[None] * 7)
# Shares of a step. A real graph server that counts as healthy leaves its device idle for 7%.
MOST_IDLE = 0.06
LEAST_SAVING = 0.08
MOST_SAVING = 0.6  # Of a fault whose size is free to choose.
MARGIN = 1.5  # A fault is worth at least this many times any other cost.
SMALL_KERNEL = 10.0
IN_EACH_LAYER = ("layer", "model")  # Of these, only `layer` is outside a piecewise graph.


@dataclass(frozen=True)
class Case:
    server: Server
    fault: Fault | None
    program: Program
    fixed: Program
    lends: bool  # Whether an eager trace comes with it, for --stacks-from.

    @cached_property
    def timelines(self) -> list[Timeline]:
        return run(self.server, self.program, recorded(self.server))

    def recorded_time(self, rank: int) -> float:
        """From the start of the first step's label until the last one's, and its work, end."""
        timeline = self.timelines[rank]
        first, last = (
            step.label if self.server.is_captured else step.own_label
            for step in (timeline.steps[0], timeline.steps[-1])
        )
        end = max(timeline.clocks[-1][last[1]], timeline.finished[-1])
        return end - timeline.clocks[0][first[0]]

    def write(self, folder: Path) -> list[str]:
        """Writes the traces, and gives the arguments that name them."""
        server = self.server
        folder.mkdir(parents=True, exist_ok=True)
        times: list[dict[str, float]] = [{}] * server.ranks
        if server.is_timed:
            times = [timed_steps(server, each) for each in run(server, self.program, TIMED)]
        arguments = [
            str(recording.write(folder / f"rank-{rank}.json", server, timeline, rank, times[rank]))
            for rank, timeline in enumerate(self.timelines)
        ]
        if self.lends:
            batches = (server.batches[0], *dict.fromkeys(server.batches))  # The same load.
            stages = ("decode",) * len(batches)
            eager = replace(server, mode="eager", stages=stages, batches=batches, first_use=0)
            timeline = run(eager, build(eager, self.fault), recorded(eager))[0]
            path = recording.write(folder / "eager.json", eager, timeline, 0)
            arguments += ["--stacks-from", str(path)]
        return arguments

    def saving(self, stage: str, costs: Costs) -> tuple[float, float]:
        """What the fix saves of the stage's mean step, and that step before the fix."""
        before, after = (
            step_times(self.server, run(self.server, program, costs))[stage]
            for program in (self.program, self.fixed)
        )
        return before - after, before

    def culprits(self) -> set[str] | None:
        """The frames at which a finding may place the fault. None if no one function has it."""
        assert self.fault
        if self.fault.kind == HOST_GAP or self.fault.place in ("anywhere", "graphs", "clock"):
            return None
        code, place = self.server.code, self.fault.place
        module = code.attention if place in ("attention", "qkv", "output") else code.mlp
        return {
            SLOW_LAYER: {code.layer, module},
            SLOW_KERNEL: {code.linear, module},
            SMALL_GRID: {code.backend if place == "attention" else code.linear, module},
            AVOIDABLE: {code.planted, code.sampler if place == "sampler" else code.attention},
            OTHER_PROCESS: {code.planted, DEQUEUE},
            COMMUNICATION: {code.all_reduce, code.attention, code.mlp},
        }.get(self.fault.kind, {code.planted})


def places(server: Server, kind: str) -> list[str]:
    layer = [] if server.mode == "graph" else ["layer"]
    return {
        HOST_WORK: ["between", "before", "after", *layer],
        SYNC: ["sampler", *layer, *layer, *layer],
        LAUNCHES: ["sampler", "model", "model"],
        SLOW_LAYER: ["attention", "mlp", "mlp"],
        SLOW_KERNEL: list(PRODUCTS),
        COMMUNICATION: ["link"],
        LATE_RANK: ["between", "before", "after", *layer],
        STALL: ["anywhere", "anywhere", "before"],
        RECOMPILE: ["before", "sampler"],
        GRAPH_MISS: ["graphs"],
        GRAPH_PADDING: ["graphs"],
        OTHER_PROCESS: ["between"],
        HOST_GAP: ["between", "after"],
        SLOW_DEVICE: ["clock"],
        SMALL_GRID: ["attention", "attention", "output"],
        AVOIDABLE: ["sampler", "weight", "cache"],
        DRAINED_QUEUE: ["before"],
    }[kind]


def sizes(server: Server, kind: str, place: str, step: float) -> tuple[float, float] | None:
    """The least and the most that is plausible. None if the server itself sets the cost."""
    repeats = server.layers if place in IN_EACH_LAYER else 1
    host_work = (0.08 * step / repeats, 2.5 * step / repeats)
    return {
        HOST_WORK: host_work,
        SYNC: (1, 4) if place == "layer" else (4, 64),
        LAUNCHES: (8, 300 // repeats),
        SLOW_LAYER: (2, 10),
        SLOW_KERNEL: (2, 10),
        COMMUNICATION: (2, 60),
        LATE_RANK: host_work,
        OTHER_PROCESS: host_work,
        HOST_GAP: host_work,
        SLOW_DEVICE: (1.1, 2),
        SMALL_GRID: (2.5, 16),
    }.get(kind)


def briefly(server: Server) -> Server:
    return replace(server, stages=("decode",) * 3, batches=(server.batch,) * 3)


def plant(rng: random.Random, server: Server, kind: str, other_cost: float) -> Fault | None:
    """Bisects toward a saving drawn at random. Gives None if no size is worth enough."""
    brief = briefly(server)

    def step_time(fault: Fault | None) -> float:
        return step_times(brief, run(brief, build(brief, fault), UNRECORDED))["decode"]

    place = rng.choice(places(server, kind))
    fault = Fault(kind, place, 1, rng.randrange(server.layers), rng.randrange(server.ranks))
    if kind in NOW_AND_THEN:
        # What follows the last step's work may be past the end of the recording.
        inner = [n for n in range(1, len(server.stages) - 1) if server.stages[n] == "decode"]
        steps = tuple(rng.sample(inner, rng.randint(1, 3)))
        return replace(fault, size=10_000 * 30 ** rng.random(), steps=steps)
    healthy = step_time(None)
    limits = sizes(server, kind, place, healthy)
    if not limits:
        return fault
    low, high = limits
    fault = replace(fault, size=high)
    wanted = LEAST_SAVING * (MOST_SAVING / LEAST_SAVING) ** rng.random()
    best = None
    for attempt in range(4):
        step = step_time(fault)
        share = 1 - healthy / step
        enough = share >= LEAST_SAVING and step - healthy >= MARGIN * other_cost
        if enough and share <= MOST_SAVING:
            best = fault
        if enough and share > wanted:
            high = fault.size
        elif attempt == 0:
            break
        else:
            low = fault.size
        fault = replace(fault, size=(low * high) ** 0.5)
    return best


def largest_cost(server: Server, program: Program) -> float | None:
    """The most that a decode step loses to one cause. None if the host holds the device back."""
    # Without the true step time, nothing tells a host that recording slows from a slow one.
    costs = UNRECORDED if server.is_timed else Costs(server.slowdown)
    slowed = step_times(server, run(server, program, costs))
    ideal = step_times(server, run(server, program, INSTANT_HOST))
    if any(ideal[stage] < (1 - MOST_IDLE) * slowed[stage] for stage in slowed):
        return None
    kernels = program[0][0].kernels()
    return max(
        slowed["decode"] - ideal["decode"],
        sum(kernel.time for kernel in kernels if kernel.collective),
        sum(kernel.time for kernel in kernels if kernel.time < SMALL_KERNEL),
    )


def draw(rng: random.Random, kind: str | None) -> Case | None:
    """None if the server is unhealthy without its fault, or the fault is not worth fixing."""
    server = random_server(rng, kind)
    brief = briefly(server)
    other_cost = largest_cost(brief, build(brief, None))
    if other_cost is None:
        return None
    fault = plant(rng, server, kind, other_cost) if kind else None
    if kind and not fault:
        return None
    fixed = build(server, None)
    other_cost = largest_cost(server, fixed)
    if other_cost is None:
        return None
    in_model = fault and (
        fault.kind in (SLOW_LAYER, SLOW_KERNEL, SMALL_GRID, COMMUNICATION)
        or fault.place in ("model", "weight", "cache")
    )
    lends = server.mode != "eager" and (bool(in_model) or rng.random() < 0.2)
    case = Case(server, fault, build(server, fault) if fault else fixed, fixed, lends)
    if not fault:
        return case
    saving, step = case.saving("decode", UNRECORDED)
    return case if saving >= max(LEAST_SAVING * step, MARGIN * other_cost) else None


def case_of(seed: int) -> Case:
    rng = random.Random(seed)
    while True:
        if case := draw(rng, KINDS[seed % len(KINDS)]):
            return case
