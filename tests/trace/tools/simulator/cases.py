"""Draws a healthy server from a seed, and plants in it a fault that is worth fixing."""

import random
from dataclasses import dataclass, replace
from pathlib import Path

from . import recording
from .server import (
    COMMUNICATION,
    FAULTS,
    HOST_WORK,
    LATE_RANK,
    LAUNCHES,
    PRODUCTS,
    SLOW_KERNEL,
    SLOW_LAYER,
    SYNC,
    Fault,
    Server,
    random_server,
)
from .timing import INSTANT_HOST, UNRECORDED, Costs, Program, build, recorded, run, step_times

# Shares of a step. A real graph server that counts as healthy leaves its device idle for 7%.
MOST_IDLE = 0.06
LEAST_SAVING = 0.08
MOST_SAVING = 0.6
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

    def write(self, folder: Path) -> list[str]:
        """Writes the traces, and gives the arguments that name them."""
        server = self.server
        folder.mkdir(parents=True, exist_ok=True)
        arguments = [
            str(recording.write(folder / f"rank-{rank}.json", server, timeline, rank))
            for rank, timeline in enumerate(run(server, self.program, recorded(server)))
        ]
        if self.lends:
            eager = replace(server, mode="eager", stages=("decode",) * 2)
            timeline = run(eager, build(eager, self.fault), recorded(eager))[0]
            path = recording.write(folder / "eager.json", eager, timeline, 0)
            arguments += ["--stacks-from", str(path)]
        return arguments

    def saving(self, stage: str, costs: Costs) -> tuple[float, float]:
        """What the fix saves of the stage's median step, and that step before the fix."""
        before, after = (
            step_times(self.server, run(self.server, program, costs))[stage]
            for program in (self.program, self.fixed)
        )
        return before - after, before

    def culprits(self) -> set[str]:
        """The frames at which a finding may place the fault."""
        assert self.fault
        code, place = self.server.code, self.fault.place
        module = code.attention if place in ("attention", "qkv", "output") else code.mlp
        return {
            SLOW_LAYER: {code.layer, module},
            SLOW_KERNEL: {code.linear, module},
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
    }[kind]


def sizes(server: Server, kind: str, place: str, step: float) -> tuple[float, float]:
    """The least and the most that is plausible, and that keeps the trace small."""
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
    }[kind]


def plant(rng: random.Random, server: Server, kind: str, other_cost: float) -> Fault | None:
    """Bisects toward a saving drawn at random. Gives None if no size is worth enough."""
    brief = replace(server, stages=("decode",) * 4)

    def step_time(fault: Fault | None) -> float:
        return step_times(brief, run(brief, build(brief, fault), UNRECORDED))["decode"]

    healthy = step_time(None)
    place = rng.choice(places(server, kind))
    low, high = sizes(server, kind, place, healthy)
    fault = Fault(kind, place, high, rng.randrange(server.layers), rng.randrange(server.ranks))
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
    slowed = step_times(server, run(server, program, Costs(server.slowdown)))
    ideal = step_times(server, run(server, program, INSTANT_HOST))
    if any(ideal[stage] < (1 - MOST_IDLE) * slowed[stage] for stage in slowed):
        return None
    kernels = program[0][0].kernels()
    return max(
        slowed["decode"] - ideal["decode"],
        sum(kernel.time for kernel in kernels if kernel.collective),
        sum(kernel.time for kernel in kernels if kernel.time < SMALL_KERNEL),
    )


def case_of(seed: int) -> Case:
    """Of every ten seeds in a row, three are healthy, and each fault has one."""
    rng = random.Random(seed)
    kind = (*FAULTS, None, None, None)[seed % 10]
    while True:
        server = random_server(rng, kind)
        fixed = build(server, None)
        other_cost = largest_cost(server, fixed)
        if other_cost is None:
            continue
        fault = plant(rng, server, kind, other_cost) if kind else None
        if kind and not fault:
            continue
        in_model = fault and (
            fault.kind in (SLOW_LAYER, SLOW_KERNEL, COMMUNICATION) or fault.place == "model"
        )
        lends = server.mode != "eager" and (bool(in_model) or rng.random() < 0.2)
        return Case(server, fault, build(server, fault) if fault else fixed, fixed, lends)
