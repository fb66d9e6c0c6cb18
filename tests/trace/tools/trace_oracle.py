"""What `trace report` must say of a Chrome trace, worked out the plain and slow way.

It shares nothing with the C code. Times are read as decimals, and are nanoseconds from then on.
"""

import gzip
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from typing import Any, Optional

Json = dict[str, Any]
Thread = tuple[object, object]

KINDS = {
    "kernel": "work",
    "gpu_memcpy": "work",
    "gpu_memset": "work",
    "cuda_runtime": "launch",
    "cuda_driver": "launch",
    "user_annotation": "range",
    "python_function": "frame",
    "cpu_op": "operator",
    # As PyTorch wrote them before 1.12.
    "Kernel": "work",
    "Memcpy": "work",
    "Memset": "work",
    "Runtime": "launch",
    "Operator": "operator",
}
NPU_SIGNALS = "Notify|Write Value|EVENT_|PLACE_HOLDER"
NESTING = ["range", "frame", "operator"]
FRAMEWORK_LABELS = [
    r"execute_(?:\d+_)?context_(?P<prefill>\d+)\(.*\)_generation_(?P<decode>\d+)\(.*\)",
    r"execute_new_(?P<prefill>\d+)_cached_(?P<decode>\d+)",
    r"\[Executor\] _forward_step \d+: (?P<prefill>\d+) ctx reqs, (?:\d+ ctx tokens, )?"
    r"(?P<decode>\d+) gen reqs.*",
]
SGLANG_STAGES = {"EXTEND": "prefill", "DECODE": "decode", "MIXED": "mixed"}


@dataclass(eq=False)
class Event:
    kind: str
    name: str
    thread: Thread
    start: int
    end: int
    index: int  # In the file.
    correlation: object = None


@dataclass(eq=False)
class Step:
    label: Event
    stage: str
    end: int
    device_ns: int = 0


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


def load(path: Path) -> Any:
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        content = gzip.decompress(content)
    return json.loads(content, parse_float=Decimal, strict=False)


def records_of(document: Any) -> list[Json]:
    return list(document["traceEvents"] if isinstance(document, dict) else document)


def nanoseconds(microseconds: Any) -> int:
    return int((Decimal(microseconds) * 1000).to_integral_value(ROUND_HALF_UP))


def kind_of(record: Json) -> Optional[str]:
    if record.get("cat") == "async_npu":
        return {"s": "launch", "f": "arrival"}[record["ph"]]
    if record.get("ph") != "X" or "dur" not in record or nanoseconds(record["dur"]) < 0:
        return None
    if task_type := record.get("args", {}).get("Task Type"):
        return None if re.match(NPU_SIGNALS, task_type) else "work"
    if "cat" not in record and record["name"].startswith("hcom_"):
        return "collective"
    if record.get("cat") == "cpu_op" and record["name"].startswith("ProfilerStep#"):
        return "range"
    return KINDS.get(record.get("cat", ""))


def read_events(records: list[Json]) -> dict[str, list[Event]]:
    events: dict[str, list[Event]] = defaultdict(list)
    for index, record in enumerate(records):
        if kind := kind_of(record):
            start = nanoseconds(record["ts"])
            name = record["name"]
            event = Event(
                kind=kind,
                name=re.sub(r" at 0x[0-9a-fA-F]+", "", name) if kind == "frame" else name,
                thread=(record.get("pid"), record.get("tid")),
                start=start,
                end=start + nanoseconds(record.get("dur", 0)),
                index=index,
                correlation=record.get("args", {}).get("correlation", record.get("id")),
            )
            events[kind].append(event)
    if events["arrival"]:
        events["work"] = npu_work(events)
    return events


def npu_work(events: dict[str, list[Event]]) -> list[Event]:
    """A flow ends where its task starts. A collective stands for the SDMA tasks inside it."""
    arrivals = {(flow.thread, flow.start): flow.correlation for flow in events["arrival"]}
    for task in events["work"] + events["collective"]:
        task.correlation = arrivals.get((task.thread, task.start))
    collectives = [each for each in events["collective"] if each.correlation is not None]
    for collective in collectives:
        collective.name = collective.name.split("__")[0]
        collective.thread = events["work"][0].thread
    return collectives + [
        task
        for task in events["work"]
        if task.name != "SDMA" or not any(c.start <= task.start < c.end for c in collectives)
    ]


def stage_of(label: str) -> Optional[str]:
    """The stage that a step's label gives, or None if it is no step's label."""
    for pattern in FRAMEWORK_LABELS:
        if match := re.fullmatch(pattern, label):
            prefills, decodes = int(match["prefill"]), int(match["decode"])
            if prefills:
                return "mixed" if decodes else "prefill"
            return "decode" if decodes else "unknown"
    if match := re.fullmatch(r"step \d+ (prefill|decode|mixed|unknown)", label):
        return match[1]
    if match := re.fullmatch(r"step\[(\w+).*\]", label):
        return SGLANG_STAGES.get(match[1], "unknown")
    return "unknown" if re.fullmatch(r"ProfilerStep#\d+", label) else None


def outermost_first(event: Event) -> tuple[int, int, int, int]:
    return event.start, -event.end, NESTING.index(event.kind), event.index


def find_steps(ranges: list[Event]) -> list[Step]:
    """A thread's last step ends with its label here; `answer` extends it over its work."""
    labels = [event for event in ranges if stage_of(event.name)]
    labels = [event for event in labels if not event.name.startswith("ProfilerStep#")] or labels
    steps = []
    latest: dict[Thread, Step] = {}
    for label in sorted(labels, key=outermost_first):
        if previous := latest.get(label.thread):
            if label.start < previous.label.end:
                continue
            previous.end = label.start
        latest[label.thread] = Step(label, stage_of(label.name) or "", label.end)
        steps.append(latest[label.thread])
    return steps


def step_of(launch: Event, steps: list[Step]) -> Optional[Step]:
    """The last step to start before it: on its thread if that has steps, else in its process."""
    own = [step for step in steps if step.label.thread == launch.thread]
    own = own or [step for step in steps if step.label.thread[0] == launch.thread[0]]
    started = [step for step in own if step.label.start <= launch.start]
    return started[-1] if started else None


def by_thread(events: Iterable[Event]) -> dict[Thread, list[Event]]:
    threads = defaultdict(list)
    for event in events:
        threads[event.thread].append(event)
    return threads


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


def device_work(events: dict[str, list[Event]], levels: list[Event]) -> list[Work]:
    launches: dict[object, Event] = {}
    for call in events["launch"]:
        if call.correlation is not None:
            launches.setdefault(call.correlation, call)
    stacks = find_stacks(launches.values(), levels)
    work = []
    for event in events["work"]:
        launch = launches.get(event.correlation)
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


def answer(records: list[Json]) -> Answer:
    events = read_events(records)
    levels = [event for event in events["range"] if not stage_of(event.name)]
    levels += [event for event in events["frame"] if "<patch-executor>" not in event.name]
    levels += events["operator"]
    work = device_work(events, levels) or operator_work(events["operator"], levels)
    steps = find_steps(events["range"])
    last_steps = {step.label.thread: step for step in steps}.values()
    for piece in work:
        piece.step = step_of(piece.launch, steps) if piece.launch else None
        if piece.step:
            piece.step.device_ns += piece.ns
            if piece.step in last_steps:
                piece.step.end = max(piece.step.end, piece.event.end)
    wrapped_calls = [event for event in events["frame"] if "<patch-executor>" in event.name]
    for step in last_steps:
        starts = [call.start for call in wrapped_calls if call.thread == step.label.thread]
        step.end = max([step.end, *starts])
    return Answer(bool(events["work"]), work, steps)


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
