"""The oracle's steps. It knows the labels by itself, and does not read step-labels.txt."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Optional

from oracle_events import Event, Events, Thread, outermost_first, path_and_function

FRAMEWORK_LABELS = [
    r"execute_(?:\d+_)?context_(?P<prefill>\d+)\(.*\)_generation_(?P<decode>\d+)\(.*\)",
    r"execute_new_(?P<prefill>\d+)_cached_(?P<decode>\d+)",
    r"\[Executor\] _forward_step(?: \d+)?: (?P<prefill>\d+) ctx reqs, "
    r"(?:\d+ ctx tokens, )?(?P<decode>\d+) gen reqs.*",
    r"decode\[bs=.* p=(?P<prefill>\d+) d=(?P<decode>\d+).*",
]
SGLANG_STAGES = {
    "EXTEND": "prefill",
    "SPLIT_PREFILL": "prefill",
    "DECODE": "decode",
    "MIXED": "mixed",
    "VERIFY": "verify",
    "TARGET_VERIFY": "verify",
    "DRAFT": "draft",
    "DRAFT_EXTEND": "draft-extend",
    "DRAFT_EXTEND_V2": "draft-extend",
}
# Each with how the path of its file ends.
STEP_FUNCTIONS = {
    "_forward_step": "",
    "execute_model": "",
    "run_batch": "scheduler.py",
    "_generation_step": "continuous_api.py",
    "execute_forward_op": "",
    "execute_idle_forward": "",
    "forward": "basemodel/basemodel.py",
    "microbatch_overlap_prefill": "basemodel/basemodel.py",
    "microbatch_overlap_decode": "basemodel/basemodel.py",
    "_async_step": "model_agent/agent.py",
    "_async_step_background": "model_agent.py",
}
WRAPPERS = ("<patch-executor>(", "/dev/null(")
CUT_SHORT = "last step cut short"
ENDED = "last step ended"


@dataclass(eq=False)
class Step:
    label: Event
    stage: str
    start: int
    end: int
    is_last: bool = True
    is_cut_short: bool = False
    device_ns: int = 0
    wall_ns: int = 0  # Unlike `start` and `end`, this allows for a device that lags behind.


@cache
def stage_of(label: str) -> Optional[str]:
    """The stage that a step's label gives, or None if it is no step's label."""
    for pattern in FRAMEWORK_LABELS:
        if match := re.fullmatch(pattern, label):
            prefills, decodes = int(match["prefill"]), int(match["decode"])
            if prefills:
                return "mixed" if decodes else "prefill"
            return "decode" if decodes else "unknown"
    if match := re.fullmatch(r"step \d+(?: (prefill|decode|mixed))?", label):
        return match[1] or "unknown"
    if match := re.match(r"(dummy_)?(?:eager_)?(prefill|decode)\[bs=", label):
        return "dummy" if match[1] else match[2]
    if match := re.fullmatch(r"step\[(\w+).*\]", label):
        return SGLANG_STAGES.get(match[1], "unknown")
    return "unknown" if re.fullmatch(r"ProfilerStep#\d+", label) else None


def is_level(event: Event) -> bool:
    """Whether a range is in stacks. Labels and the marks at a recording's end are not."""
    return not stage_of(event.name) and event.name not in (CUT_SHORT, ENDED)


def is_step_function(frame: Event) -> bool:
    path, function = path_and_function(frame.name)
    return function in STEP_FUNCTIONS and path.endswith(STEP_FUNCTIONS[function])


def find_labels(events: Events, launches: list[Event]) -> list[tuple[Event, str]]:
    """The best kind of label that the trace has, and the dummy batches; each with its stage."""
    ranges = [(event, stage) for event in events["range"] if (stage := stage_of(event.name))]
    dummies = [(event, stage) for event, stage in ranges if stage == "dummy"]
    dummies += [(f, "dummy") for f in events["frame"] if f.name.endswith(": execute_dummy_batch")]
    ranges = [(event, stage) for event, stage in ranges if stage != "dummy"]
    own = [(event, stage) for event, stage in ranges if not event.name.startswith("ProfilerStep")]
    calls = [
        (frame, "unknown")
        for frame in filter(is_step_function, events["frame"])
        if any(e.thread == frame.thread and frame.start <= e.start < frame.end for e in launches)
    ]
    return sorted((own or ranges or calls) + dummies, key=lambda pair: outermost_first(pair[0]))


def join_rounds(runs: list[Step]) -> list[Step]:
    """A round has its verification's label, and starts with its drafts."""
    verifies = any(run.stage == "verify" for run in runs)
    steps: list[Step] = []
    drafts: list[Step] = []
    may_extend = False  # Whether the next draft may be the step before's extension.
    for run in runs:
        if run.stage == "draft-extend":
            drafts, may_extend = [], False
            if steps:
                steps[-1].end = run.end
        elif run.stage == "draft" or (verifies and run.stage == "decode"):
            if may_extend and len(drafts) == 1 and run.stage == "draft":
                drafts, may_extend = [], False
            drafts.append(run)
        else:
            if run.stage == "verify":
                run.stage, run.start = "decode", (drafts or [run])[0].start
            steps.append(run)
            drafts, may_extend = [], True
    return steps


def find_steps(events: Events, launches: list[Event]) -> list[Step]:
    """With the dummy batches. A last step ends with its label here; see `end_last_step`."""
    threads: dict[Thread, list[Step]] = {}
    for label, stage in find_labels(events, launches):
        own = threads.setdefault(label.thread, [])
        if not own or label.start >= own[-1].end:
            own.append(Step(label, stage, label.start, label.end))
    steps = [step for own in threads.values() for step in join_rounds(own)]
    steps.sort(key=lambda step: step.start)
    for process in {step.label.thread[0] for step in steps}:
        own = [step for step in steps if step.label.thread[0] == process]
        for number, step in enumerate(own):
            for later in own[number + 1 :]:
                takes_turn = later is own[number + 1] and step.end <= later.start
                if takes_turn or later.label.thread == step.label.thread:
                    step.end, step.is_last = later.start, False
                    break
    return steps


def end_last_step(step: Step, work: list[Event], events: Events) -> None:
    """It lasts until its work has ended and, in a live capture, until the next call."""
    marks = [frame for frame in events["frame"] if frame.name.startswith(WRAPPERS)]
    marks += [event for event in events["range"] if event.name == ENDED]
    starts = [mark.start for mark in marks if mark.thread[0] == step.label.thread[0]]
    step.is_cut_short = any(event.name == CUT_SHORT for event in events["range"])
    ends = [event.end for event in work]
    step.end = max([step.end, *ends, *([] if step.is_cut_short else starts)])


def step_of(launch: Event, steps: list[Step]) -> Optional[Step]:
    """The last step to start before it: on its thread if that has steps, else in its process."""
    own = [step for step in steps if step.label.thread == launch.thread]
    own = own or [step for step in steps if step.label.thread[0] == launch.thread[0]]
    started = [step for step in own if step.start <= launch.start]
    return started[-1] if started else None
