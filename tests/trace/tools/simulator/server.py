"""What a simulated server is made of, and the faults that it can have."""

import random
from dataclasses import dataclass

HOST_WORK = "host work"
SYNC = "synchronisation"
LAUNCHES = "small launches"
SLOW_LAYER = "slow layer"
SLOW_KERNEL = "slow kernel"
COMMUNICATION = "communication"
LATE_RANK = "late rank"
STALL = "stall"
RECOMPILE = "recompilation"
GRAPH_MISS = "missing graph"
GRAPH_PADDING = "padded graph"
OTHER_PROCESS = "other process"
HOST_GAP = "host gap"
SLOW_DEVICE = "slow device"
SMALL_GRID = "small grid"
AVOIDABLE = "avoidable work"
DRAINED_QUEUE = "drained queue"
OF_HOST = (HOST_WORK, HOST_GAP, SYNC, LAUNCHES, GRAPH_MISS, OTHER_PROCESS, LATE_RANK)
OF_DEVICE = (SLOW_LAYER, SLOW_KERNEL, SMALL_GRID, AVOIDABLE, GRAPH_PADDING, SLOW_DEVICE)
NOW_AND_THEN = (STALL, RECOMPILE)
FAULTS = (*OF_HOST, DRAINED_QUEUE, *NOW_AND_THEN, *OF_DEVICE, COMMUNICATION)

PRODUCTS = ("qkv", "output", "gate_up", "down")
# The widths of the hidden state and of the MLP, smallest first.
WIDTHS = ((2048, 8192), (4096, 12288), (5120, 25600), (8192, 28672), (12288, 49152), (16384, 53248))
# Names with their SMs, and the bytes and FLOPs that each reaches in a microsecond.
DEVICES = (
    ("NVIDIA H200", 132, 4.2e6, 700e6),
    ("NVIDIA H100 80GB HBM3", 132, 2.9e6, 700e6),
    ("NVIDIA A100-SXM4-80GB", 108, 1.7e6, 270e6),
)
BATCHES = [4, 8, 16, 32, 64, 128, 256]
GRAPH_STRIDE = 8  # A healthy server has a graph for every multiple of this many requests.
VERBS = "update build collect check apply prepare merge refresh select track resolve pack".split()
NOUNS = "statistics tables metadata requests penalties slots masks offsets budget outputs".split()


@dataclass(frozen=True)
class Fault:
    """`size` is microseconds of host work, a count of waits or launches, or else a factor."""

    kind: str
    place: str
    size: float
    layer: int
    rank: int
    steps: tuple[int, ...] = ()  # Those that a fault strikes which comes now and then.


@dataclass(frozen=True)
class Chore:
    """Harmless host work, as a share of the time that the device takes to read the weights."""

    frame: str
    place: str
    share: float


@dataclass(frozen=True)
class Code:
    """The server's frames, and the names of its modules' classes."""

    family: str
    engine_file: str
    loop: str
    step: str
    model: str
    layer: str
    attention: str
    mlp: str
    norm: str
    linear: str
    backend: str
    all_reduce: str
    sampler: str
    piecewise: str
    planted: str
    gap: tuple[str, ...]  # The functions over which a gap between steps is spread.


@dataclass(frozen=True)
class Server:
    seed: int
    code: Code
    device: str
    sms: int
    bandwidth: float
    flops: float
    efficiency: dict[str, float]
    layers: int
    hidden: int
    intermediate: int
    vocabulary: int
    batch: int  # The steps' batches lie around this.
    batches: tuple[int, ...]
    context: int
    prompt: int
    mode: str  # eager, graph or piecewise. Beside whole graphs, prefill is eager.
    streams: int
    ranks: int
    overlap: bool  # Whether a step waits for the one before it, rather than for itself.
    stages: tuple[str, ...]
    chores: tuple[Chore, ...]
    dispatch: float  # The host's time in an operator, unrecorded.
    slowdown: float  # Of the host, while it is recorded.
    shapes: bool
    is_captured: bool  # By `capture`, with its helper and its labels.
    is_timed: bool  # Whether the trace has the steps' time without the profiler.
    label: str  # The framework's own: vllm, sglang or none.
    first_use: float  # What loading a kernel takes, or a chore's first call. 0 in a warm server.
    records_loading: bool  # Older profilers do not say that a kernel is being loaded.
    noise: float  # The spread of the host's speed from step to step.

    def weights_time(self) -> float:
        layer = self.hidden * (4 * self.hidden + 3 * self.intermediate) / self.ranks
        return 2 * (self.layers * layer + self.hidden * self.vocabulary) / self.bandwidth


def random_code(rng: random.Random) -> tuple[Code, list[str]]:
    """Also gives spare frames, which are named like the planted one."""
    package = rng.choice(["serving/", "llm/runtime/", "inference/srt/", "app/"])
    family = rng.choice(["Llama", "Qwen3", "Mistral", "Gemma", "Falcon"])
    model_file = rng.choice(["models/{}.py", "modeling_{}.py"]).format(family.lower())
    engine_file = rng.choice(["engine.py", "worker.py", "core/executor.py"])
    lines = iter(rng.sample(range(10, 290), 40))

    def frame(file: str, function: str) -> str:
        return f"{package}{file}({next(lines)}): {function}"

    files = [engine_file, "scheduler.py", "utils.py", "metrics.py", "cache/manager.py"]
    names = rng.sample([f"{verb}_{noun}" for verb in VERBS for noun in NOUNS], rng.randint(15, 21))
    planted, *spare = [frame(rng.choice(files), name) for name in names]
    code = Code(
        family=family,
        engine_file=package + engine_file,
        loop=frame(engine_file, rng.choice(["serve", "run_loop", "event_loop"])),
        step=frame(engine_file, rng.choice(["step", "run_batch", "execute"])),
        model=frame(model_file, "forward"),
        layer=frame(model_file, "forward"),
        attention=frame(model_file, "forward"),
        mlp=frame(model_file, "forward"),
        norm=frame("layers/norm.py", "forward"),
        linear=rng.choice(
            ["torch/nn/modules/linear.py(130): forward", frame("layers/linear.py", "forward")]
        ),
        backend=frame("layers/attention.py", "attend"),
        all_reduce=frame("parallel.py", rng.choice(["reduce_shards", "all_reduce"])),
        sampler=frame("sampler.py", "sample"),
        piecewise=frame("compilation/graphs.py", "__call__"),
        planted=planted,
        gap=tuple(spare[6:]),
    )
    return code, spare[:6]


def random_batches(rng: random.Random, batch: int, steps: int, must_cross: bool) -> list[int]:
    """Requests come or go, so that the batch passes `batch`; or the load is even."""
    if not must_cross and rng.random() < 0.5:
        return [batch] * steps
    reach = max(3, batch // 16)
    sizes = rng.sample(range(batch - reach, batch + 1), 2)
    sizes += rng.sample(range(batch + 1, batch + reach + 1), rng.randint(1, 2))
    sizes.sort(reverse=rng.random() < 0.5)
    return [sizes[number * len(sizes) // steps] for number in range(steps)]


def random_server(rng: random.Random, kind: str | None) -> Server:
    """A server in which a fault of that kind could show. It may still prove to be unhealthy."""
    code, spare = random_code(rng)
    device, sms, bandwidth, flops = rng.choice(DEVICES)
    is_of_graphs = kind in (GRAPH_MISS, GRAPH_PADDING)
    mode = "graph" if is_of_graphs else rng.choice(["eager", "graph", "piecewise"])
    # A graph matters to a small model, and padding where the products outweigh attention.
    hidden, intermediate = rng.choice(WIDTHS[:1] if kind == GRAPH_MISS else WIDTHS)
    batches = {GRAPH_MISS: [8, 16, 32], GRAPH_PADDING: [128, 256]}.get(kind or "", BATCHES)
    overlap = kind == DRAINED_QUEUE or (kind != HOST_GAP and rng.random() < 0.4)
    batch = rng.choice(batches)
    is_captured = rng.random() < 0.6
    labels = ["vllm", "sglang"] + ["none"] * (is_captured and kind != GRAPH_PADDING)
    has_peers = kind in (COMMUNICATION, LATE_RANK, SLOW_DEVICE)
    stages = ["decode"] * rng.randint(8, 12)
    if rng.random() < 0.35:
        stages[rng.randrange(1, len(stages))] = "prefill"
    chores = [
        Chore(frame, rng.choice(["between", "before", "after"]), rng.uniform(0.0005, 0.005))
        for frame in spare[: rng.randint(1, 4)]
    ]
    # Overlap hides a slow scheduler. Beside a fault of the host, that would be a second one.
    if overlap and kind not in OF_HOST and (kind == DRAINED_QUEUE or rng.random() < 0.6):
        chores.append(Chore(spare[-1], "between", rng.uniform(0.05, 0.3)))
        chores.append(Chore(spare[-2], "inputs", rng.uniform(0.05, 0.3)))
    return Server(
        seed=rng.getrandbits(32),
        code=code,
        device=device,
        sms=sms,
        bandwidth=bandwidth,
        flops=flops,
        efficiency={name: rng.uniform(0.9, 0.97) for name in (*PRODUCTS, "attention")},
        layers=rng.randint(4, 8),
        hidden=hidden,
        intermediate=intermediate,
        vocabulary=rng.choice([32000, 65536, 128256, 151936]),
        batch=batch,
        batches=tuple(random_batches(rng, batch, len(stages), is_of_graphs)),
        context=rng.choice([128, 256] if is_of_graphs else [256, 512, 1024, 2048]),
        prompt=rng.choice([256, 384, 512]),
        mode=mode,
        streams=rng.choice([1, 1, 2]),
        ranks=rng.choice([2, 2, 3, 4] if has_peers else [1] * 7 + [2, 2, 4]),
        overlap=overlap,
        stages=tuple(stages),
        chores=tuple(chores),
        dispatch=rng.uniform(3, 8),
        slowdown=rng.uniform(1.3, 3.6),
        shapes=kind == SLOW_KERNEL or rng.random() < 0.5,
        is_captured=is_captured,
        is_timed=is_captured and rng.random() < 0.85,
        label=rng.choice(labels),
        first_use=1000 * 30 ** rng.random() if rng.random() < 0.3 else 0,
        records_loading=rng.random() < 0.7,
        noise=rng.uniform(0.02, 0.2),
    )
