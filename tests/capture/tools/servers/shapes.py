"""The shape of the server that each seed gives."""

import random
import sys
from typing import Any

Shape = dict[str, Any]

AUTOGRAD = "torch.autograd.profiler"
# Each call that the helper makes into the profiler, and those inside which do its work.
PROFILER_CALLS = [
    ("torch.profiler", "supported_activities"),
    ("torch.profiler.profile", "__init__"),
    ("torch.profiler.profile", "start"),
    (AUTOGRAD, "_prepare_profiler"),
    (AUTOGRAD, "_enable_profiler"),
    ("torch._C._autograd", "_record_function_with_args_enter"),
    ("torch._C._autograd", "_record_function_with_args_exit"),
    ("torch.profiler.profile", "stop"),
    (f"{AUTOGRAD}.profile", "__exit__"),
    (AUTOGRAD, "_disable_profiler"),
    ("torch.profiler.profile", "export_chrome_trace"),
]
# Each kind of kinds.py, and what its shape must have for the kind to make sense.
KINDS: dict[str, Shape] = {
    "plain": {},
    "open-ranges": {"ends in a capture": True},  # Two record, even if the first capture fails.
    "frozen-heap": {},
    # Its profiler would hit the planted fault. After it has run, Kineto hangs a child's exit.
    "frozen-profiler": {"steps": "loop", "fault": None, "own profiler": False, "fork": None},
    # Nothing else may fill the recording.
    "spinning": {"side threads": 0, "traffic": "steady"},
    # Its hook is judged after the captures.
    "profile-function": {"ends in a capture": False},
    "monitoring-tool": {},
    # A mode belongs to one thread, and would count the operators under the server's profiler.
    "dispatch-mode": {"steps": "loop", "own profiler": False},
    # Nothing else may lengthen a step, or end the recording before a prefill.
    "overlap": {"steps": "loop", "fork": None, "traffic": "steady", "own profiler": False},
}
# These kinds can only be harmed by Python's tracers.
TRACED_KINDS = ("spinning", "profile-function", "monitoring-tool")
COVERAGE_TOOL = 1
DEVICE_SECONDS = {"prefill": 0.06, "decode": 0.004}


def stage_of(number: int) -> str:
    return "decode" if number % 5 else "prefill"


def kind_of(seed: int) -> str:
    """Kinds take turns, as faults do, so that a short range of seeds has them all."""
    kind = list(KINDS)[seed % len(KINDS)]
    if kind == "monitoring-tool" and not hasattr(sys, "monitoring"):
        return "profile-function"
    return kind


def shape_of(seed: int) -> Shape:
    chance = random.Random(seed)
    faults = [(*call, when) for call in PROFILER_CALLS for when in ("before", "after")]
    fault = faults[seed // 2 % len(faults)] if seed % 2 else None
    steps = chance.choice(["loop", "loop", "pool", "asyncio", "a thread each"])
    shape: Shape = {
        "steps": steps,
        "main": chance.choice(["serves", "serves", "pause", "poll", "sleep", "join"]),
        "side threads": chance.choice([0, 0, 2]),
        "fork": chance.choice([None, None, "in a step", "between steps"]),
        "handlers": chance.random() < 0.5,
        "fault": fault,
        "own profiler": not fault and steps != "asyncio" and chance.random() < 0.3,
        "traffic": chance.choice(["steady"] * 8 + ["blocks", "polls"]),
        "flags": [it for it in ("--shapes", "--memory", "--no-stacks") if chance.random() < 0.3],
        "ends in a capture": chance.random() < 0.4,
        "ending": chance.choice([0, 3, "SIGTERM", "exception"]),
    }
    kind = shape["kind"] = kind_of(seed)
    if kind in TRACED_KINDS and "--no-stacks" in shape["flags"]:
        shape["flags"].remove("--no-stacks")
    wants_lines = chance.random() < 0.7 or kind == "monitoring-tool"
    if wants_lines and "--no-stacks" not in shape["flags"]:
        shape["flags"].append("--lines")
    shape["graphs"] = chance.random() < 0.5
    return {**shape, **KINDS[kind]}
