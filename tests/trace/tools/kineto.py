"""Writes Chrome traces with the shapes that Kineto and torch_npu give a serving engine's."""

import gzip
import json
import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Optional

# In nanoseconds. With its fraction, a time in microseconds has more digits than a double holds.
EPOCH = 1_736_408_883_733_616_141
PID = 251

# Each gives the label for a step's number and its counts of prefill and decode requests.
LABELS: dict[str, Callable[[int, int, int], str]] = {
    "live": lambda n, p, d: f"step {n} {'mixed' if p and d else 'prefill' if p else 'decode'}",
    "vllm": lambda n, p, d: f"execute_context_{p}({p * 888})_generation_{d}({d})",
    "vllm-detailed": lambda n, p, d: f"execute_{p + d}_context_{p}(sq7sk7)_generation_{d}(sq0sk5)",
    "vllm-early": lambda n, p, d: f"execute_new_{p}_cached_{d}",
    "sglang": lambda n, p, d: f"step[{'MIXED' if p and d else 'EXTEND' if p else 'DECODE'} bs=3]",
    "tensorrt-llm": lambda n, p, d: f"[Executor] _forward_step {n}: {p} ctx reqs, {d} gen reqs",
    "pytorch": lambda n, p, d: f"ProfilerStep#{n}",
}


def microseconds(ns: int) -> str:
    return f"{ns // 1000}.{ns % 1000:03}"


class Recording:
    """The host's clock moves on by `tick` with each event. A stream runs its work in order."""

    def __init__(self, rank: Optional[int] = None, npu: bool = False) -> None:
        self.rank = rank
        self.npu = npu
        self.events: list[str] = []
        self.now = EPOCH
        self.tick: Callable[[], int] = lambda: 1001
        self.thread = PID
        self.sm_count: Optional[int] = None
        self.correlation = 0
        self.stream_ends: dict[tuple[int, int], int] = {}

    def add(self, start: int, duration: Optional[int], **fields: Any) -> None:
        ts = f'"{microseconds(start)}"' if self.npu else microseconds(start)
        dur = "" if duration is None else f', "dur": {microseconds(duration)}'
        event = json.dumps({"ph": "X", "pid": PID, "tid": self.thread, **fields})
        self.events.append(f'{event[:-1]}, "ts": {ts}{dur}}}')

    @contextmanager
    def span(self, category: str, *names: str) -> Iterator[None]:
        """Events around the block, outermost first."""
        starts = []
        for _ in names:
            starts.append(self.now)
            self.now += self.tick()
        yield
        for name, start in reversed(list(zip(names, starts))):
            self.now += self.tick()
            self.add(start, self.now - start, cat=category, name=name)

    def frames(self, *names: str) -> Any:
        return self.span("python_function", *names)

    def operator(self, *names: str) -> Any:
        return self.span("cpu_op", *names)

    def range(self, *names: str) -> Any:
        return self.span("user_annotation", *names)

    def launch(
        self,
        *work: tuple[str, int],
        call: Optional[str] = "cudaLaunchKernel",
        device: int = 0,
        stream: int = 7,
        blocks: Optional[int] = None,
    ) -> None:
        """Queues work, given as names and durations. With no `call`, its launch is not recorded."""
        self.correlation += 1
        args = {"correlation": self.correlation}
        flow = {"cat": "async_npu", "name": "torch_to_npu", "id": EPOCH + self.correlation}
        if call and self.npu:
            self.add(self.now, None, ph="s", **flow)
        elif call:
            category = "cuda_driver" if call.startswith("cuL") else "cuda_runtime"
            self.add(self.now, 500, cat=category, name=call, args=args)
        for name, duration in work:
            start = max(self.now + 3000, self.stream_ends.get((device, stream), 0))
            self.stream_ends[device, stream] = start + duration
            place = {"pid": device, "tid": stream}
            if self.npu:
                self.add(start, duration, name=name, args={"Task Type": "AI_CORE"}, **place)
                if call:
                    self.add(start, None, ph="f", **flow, **place)
            else:
                category = {"Memcpy": "gpu_memcpy", "Memset": "gpu_memset"}.get(name[:6], "kernel")
                grid = {"grid": [blocks, 1, 1]} if blocks else {}
                self.add(start, duration, cat=category, name=name, args={**args, **grid}, **place)
        self.now += self.tick()

    def write(self, path: Path, annotations: Optional[dict[str, Any]] = None) -> Path:
        text = "[" + ",\n".join(self.events) + "]"
        if not self.npu:
            rank = "" if self.rank is None else f'"distributedInfo": {{"rank": {self.rank}}}, '
            last = f', "patchExecutor": {json.dumps(annotations)}' if annotations else ""
            device = f'"deviceProperties": [{{"id": 0, "numSms": {self.sm_count}}}], '
            first = rank + (device if self.sm_count else "")
            text = f'{{"schemaVersion": 1, {first}"traceEvents": {text}{last}}}'
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
        return path


LEVELS = [
    ("python_function", "engine/model.py(40): forward"),
    ("python_function", "engine/linear.py(7): apply"),
    ("python_function", "torch/nn/modules/module.py(1778): _call_impl"),
    ("python_function", "nn.Module: DecoderLayer_0"),
    ("python_function", "nn.Module: DecoderLayer_1"),
    ("python_function", "<built-in method mm of type object at 0x7f17c92d5f40>"),
    ("python_function", "<patch-executor>(12): wrapper"),
    ("cpu_op", "aten::linear"),
    ("cpu_op", "aten::mm"),
    ("user_annotation", "attention"),
]
WORK = [
    "void gemm_kernel<float, 128, 64>(Params)",
    "void gemm_kernel<float, 64, 64>(Params)",
    "_ZN4vllm15rms_norm_kernelEv",
    "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
    "Memcpy DtoD (Device -> Device)",
    "Memset (Device)",
]
CALLS = ["cudaLaunchKernel", "hipLaunchKernel", "cuLaunchKernelEx", None]


def random_calls(recording: Recording, rng: random.Random, depth: int) -> None:
    for _ in range(rng.randint(1, 3)):
        if depth and rng.random() < 0.7:
            with recording.span(*rng.choice(LEVELS)):
                random_calls(recording, rng, depth - 1)
            continue
        replay = not recording.npu and rng.random() < 0.15
        call = rng.choice(["cudaGraphLaunch", "hipGraphLaunch"]) if replay else rng.choice(CALLS)
        recording.launch(
            *[(rng.choice(WORK), rng.randint(1, 9000)) for _ in range(4 if replay else 1)],
            call=call,
            device=rng.choice([0, 0, 1]),
            stream=rng.choice([7, 7, 20]),
        )


def random_recording(seed: int, writer: str, npu: bool = False) -> Recording:
    """Steps on one thread, with a helper thread beside it. Many events start or end together."""
    rng = random.Random(seed)
    recording = Recording(rank=seed % 8, npu=npu)
    recording.tick = lambda: rng.choice([0, 0, 1, rng.randint(2, 3000)])
    random_calls(recording, rng, 2)
    for number in range(rng.randint(2, 6)):
        requests = rng.choice([(2, 0), (0, 32), (1, 31)])
        writers = rng.choice([[writer], ["pytorch", writer], ["live", writer]])
        start = recording.now
        with ExitStack() as labels:
            for each in dict.fromkeys(writers):
                labels.enter_context(recording.range(LABELS[each](number, *requests)))
                recording.now += 1
            random_calls(recording, rng, 5)
        random_calls(recording, rng, 1)  # Sampling, after the label has ended.
        end, recording.now, recording.thread = recording.now, start, PID + 1 + number
        random_calls(recording, rng, 2)
        recording.now, recording.thread = end + 1, PID
    rng.shuffle(recording.events)
    return recording
