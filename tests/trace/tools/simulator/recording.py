"""Writes one rank's run as Kineto would."""

import json
from functools import lru_cache
from pathlib import Path

from .server import Server
from .step import Shapes
from .timing import Timeline

EPOCH = 7_648_291_314.0
PID = 654
THREAD = f'"pid":{PID},"tid":{PID}'
INSET = 0.01  # Nested events that share their actions start and end this far apart.
INNERMOST = 30 * INSET


@lru_cache(maxsize=4096)
def host_fields(category: str, name: str, shapes: Shapes = ()) -> str:
    fields = f'"cat":"{category}","name":{json.dumps(name)},{THREAD}'
    if not shapes:
        return fields
    arguments = {"Input type": ["c10::BFloat16"] * len(shapes), "Input Dims": shapes}
    return f'{fields},"args":{json.dumps(arguments)}'


def event(fields: str, start: float, end: float) -> str:
    return f'{{"ph":"X",{fields},"ts":{EPOCH + start:.3f},"dur":{end - start:.3f}}}'


def own_label(server: Server, number: int) -> str:
    batch, prompt = server.batches[number], server.prompt
    if server.stages[number] == "decode":
        vllm = f"execute_context_0(0)_generation_{batch}({batch})"
        return vllm if server.label == "vllm" else f"step[DECODE bs={batch}]"
    vllm = f"execute_context_1({prompt})_generation_0(0)"
    return vllm if server.label == "vllm" else f"step[EXTEND bs=1 toks={prompt}]"


def host_events(server: Server, timeline: Timeline) -> list[str]:
    end = timeline.clocks[-1][-1]
    outer = (f"{server.code.engine_file}(1): <module>", server.code.loop)
    events = [
        event(host_fields("python_function", frame), depth - 2, end + 2 - depth)
        for depth, frame in enumerate(outer)
    ]
    for number, (step, clock) in enumerate(zip(timeline.steps, timeline.clocks)):
        labels = []
        if server.is_captured:
            stage = server.stages[number]
            labels.append((f"step {server.seed % 5000 + number} {stage}", step.label))
        if server.label != "none":
            labels.append((own_label(server, number), step.own_label))
        events += [
            event(host_fields("user_annotation", label), clock[first], clock[last])
            for label, (first, last) in labels
        ]
        events += [
            event(
                host_fields(category, name, shapes if server.shapes else ()),
                clock[first] + depth * INSET,
                clock[last] - depth * INSET,
            )
            for category, name, shapes, first, last, depth in step.spans
        ]
    for correlation, (call, start, end) in enumerate(timeline.calls, 1):
        category = "cuda_runtime" if call.startswith("cuda") else "cuda_driver"
        fields = f'{host_fields(category, call)},"args":{{"correlation":{correlation}}}'
        events.append(event(fields, start + INNERMOST, end - INNERMOST))
    for name, start, end in timeline.overheads:
        events.append(event(f'"cat":"overhead","name":"{name}","pid":-1,"tid":0', start, end))
    return events


def device_events(timeline: Timeline, device: int) -> list[str]:
    events = []
    for kernel, start, end, call in timeline.kernels:
        if kernel.name.startswith("Memcpy"):
            category, size = "gpu_memcpy", '"bytes":128'
        else:
            category, size = "kernel", f'"grid":[{kernel.grid},1,1],"block":[128,1,1]'
        fields = (
            f'"cat":"{category}","name":"{kernel.name}","pid":{device},"tid":{kernel.stream},'
            f'"args":{{"device":{device},"stream":{kernel.stream},"correlation":{call + 1},{size}}}'
        )
        events.append(event(fields, start, end))
    return events


def write(
    path: Path, server: Server, timeline: Timeline, rank: int, timed: dict[str, float] | None = None
) -> Path:
    """`timed` has each stage's step time without the profiler."""
    devices = [
        {"id": device, "name": server.device, "numSms": server.sms}
        for device in range(server.ranks)
    ]
    header: dict[str, object] = {"schemaVersion": 1, "deviceProperties": devices, "with_stack": 1}
    if server.shapes:
        header["record_shapes"] = 1
    if server.ranks > 1:
        header["distributedInfo"] = {"backend": "nccl", "rank": rank, "world_size": server.ranks}
    events = ",\n".join(host_events(server, timeline) + device_events(timeline, rank))
    last = ""
    if timed:
        times = {stage: round(time * 1000) for stage, time in timed.items()}
        last = f', "patchExecutor": {json.dumps({"format": 1, "unrecorded_wall_ns": times})}'
    path.write_text(f'{json.dumps(header)[:-1]}, "traceEvents": [\n{events}]{last}}}\n')
    return path
