"""The oracle's reading of a Chrome trace. Times are read as decimals, and become nanoseconds."""

import gzip
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from fnmatch import fnmatchcase
from functools import cache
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
    "xpu_runtime": "launch",
    "mtia_runtime": "launch",
    "mtia_ccp_events": "work",
    "overhead": "overhead",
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
NESTING = ["range", "frame", "operator", "launch"]
PATCHES = Path(__file__).resolve().parents[3] / "patches"
LONGEST_OVERLAP_NS = 20_000


@dataclass(eq=False)
class Event:
    kind: str
    name: str
    thread: Thread
    start: int
    end: int
    index: int  # In the file.
    correlation: Any = None
    is_copy: bool = False  # Or a memset.
    kernel: Optional[str] = None  # The kernel that a launch names, on ROCm.


Events = dict[str, list[Event]]  # By kind.


@cache
def patterns(title: str) -> list[str]:
    text = re.sub(r"(?m)^#.*", "", (PATCHES / "trace-names.txt").read_text())
    return text.split(f"[{title}]")[1].split("\n[")[0].split()


@cache
def is_listed(name: str, title: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns(title))


@cache
def path_and_function(frame: str) -> tuple[str, str]:
    """Both are empty for a built-in function or a module, which are no Python code."""
    match = re.fullmatch(r"(.*)\(\d+\): (.*)", frame, re.DOTALL)
    return (match[1], match[2]) if match else ("", "")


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
    if record.get("cat") == "mtia_ccp_events" and record["name"].startswith("event_"):
        return None
    if "cat" not in record and record["name"].startswith("hcom_"):
        return "collective"
    if record.get("cat") == "cpu_op" and record["name"].startswith("ProfilerStep#"):
        return "range"
    return KINDS.get(record.get("cat", ""))


def is_copy(record: Json) -> bool:
    if record.get("cat") == "mtia_ccp_events":
        return bool(record["name"].startswith("dma_"))
    kind = record.get("args", {}).get("Task Type") or record.get("cat", "")
    return bool(re.search("DMA|memcpy|memset", kind, re.IGNORECASE))


def read_events(records: list[Json]) -> Events:
    events: Events = defaultdict(list)
    for index, record in enumerate(records):
        if kind := kind_of(record):
            start = nanoseconds(record["ts"])
            name = record["name"]
            correlation = record.get("args", {}).get("correlation", record.get("id"))
            # In SGLang's merged traces, each rank has its own correlation ids.
            if rank := re.match(r"\[.*\]", str(record.get("pid"))):
                correlation = correlation and (rank[0], correlation)
            event = Event(
                kind=kind,
                name=re.sub(r" at 0x[0-9a-fA-F]+", "", name) if kind == "frame" else name,
                thread=(record.get("pid"), record.get("tid")),
                start=start,
                end=start + nanoseconds(record.get("dur", 0)),
                index=index,
                correlation=correlation,
                is_copy=is_copy(record),
                kernel=record.get("args", {}).get("kernel"),
            )
            events[kind].append(event)
    if events["arrival"]:
        events["work"] = npu_work(events)
    else:
        cut_overruns(events["work"])
    return events


def npu_work(events: Events) -> list[Event]:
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


def outermost_first(event: Event) -> tuple[int, int, int, int]:
    return event.start, -event.end, NESTING.index(event.kind), event.index


def by_thread(events: Iterable[Event]) -> dict[Thread, list[Event]]:
    threads = defaultdict(list)
    for event in events:
        threads[event.thread].append(event)
    return threads


def cut_overruns(work: list[Event]) -> None:
    """A kernel that ends long after a later launch's on its stream ends where that one starts."""
    for stream in by_thread(event for event in work if not event.is_copy).values():
        stream.sort(key=lambda event: event.start)
        for event, following in zip(stream, stream[1:]):
            is_same_launch = event.correlation == following.correlation
            if event.end > following.end + LONGEST_OVERLAP_NS and not is_same_launch:
                event.end = following.start
