"""`trace report`: beside the analyser that it replaces, on huge traces, and on several ranks."""

import argparse
import gzip
import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

from kineto import LABELS, Recording
from measure import PROGRAM, Command, measure, print_costs

REPORT = [PROGRAM, "trace", "report"]
MODULES = ("RMSNorm", "QKVParallelLinear", "Attention", "RowParallelLinear", "MLP")
KERNEL = "void cutlass::Kernel<cutlass_80_tensorop_s1688gemm_128x64_16x6_tn_align{}>(Params)"
# Kineto's events carry arguments, which make up much of a real file.
FRAME_ARGS = ', "args": {"Python parent id": 1121882, "Python id": 1121883, "Ev Idx": 1177824}}'


def record_step(recording: Recording, number: int) -> None:
    """32 layers of five kernels, with 16 Python frames and two operators for each kernel."""
    with recording.range(LABELS["vllm"](number, 0, 32)), recording.frames("engine.py(9): step"):
        for layer in range(32):
            with recording.frames(f"nn.Module: DecoderLayer_{layer}", "model.py(40): forward"):
                for index, module in enumerate(MODULES):
                    for _ in range(13):
                        with recording.frames("torch/nn/modules/module.py(1951): __getattr__"):
                            pass
                    with recording.frames(
                        f"nn.Module: {module}_{layer}",
                        "torch/nn/modules/module.py(1778): _call_impl",
                        f"layers.py({index + 1}): forward",
                    ), recording.operator("aten::linear", "aten::mm"):
                        recording.launch((KERNEL.format(index), 20_000 + layer))


def write_trace(path: Path, megabytes: int) -> Path:
    recording = Recording()
    with path.open("w") as file:
        file.write('{"schemaVersion": 1, "traceEvents": [\n')
        number = 0
        while file.tell() < megabytes * 10**6:
            record_step(recording, number)
            for event in recording.events:
                file.write((event if '"args"' in event else event[:-1] + FRAME_ARGS) + ",\n")
            recording.events.clear()
            number += 1
        file.write('{"ph": "i", "name": "Record Window End"}]}')
    return path


def gzip_trace(options: argparse.Namespace, work: Path) -> Path:
    if options.trace:
        return Path(options.trace)
    print("\nThe trace is generated; give a real .json.gz with --trace.")
    path = work / "trace.json.gz"
    path.write_bytes(gzip.compress(write_trace(work / "plain.json", 60).read_bytes(), 6))
    return path


def print_goal(what: str, ratio: float, most: float) -> None:
    print(f"{what}: {ratio:.3f}; the goal of at most {most:.3g} is", end=" ")
    print("met" if ratio <= most else "MISSED", flush=True)


def beside_analyser(options: argparse.Namespace, work: Path) -> None:
    trace = gzip_trace(options, work)
    commands: dict[str, Command] = {
        "trace report": [*REPORT, trace],
        "gzip -dc": ["gzip", "-dc", trace],
        "trace check": [PROGRAM, "trace", "check", trace],
    }
    if options.released:
        commands["released trace report"] = [options.released, "trace", "report", trace]
        commands["released trace check"] = [options.released, "trace", "check", trace]
    if options.analyser:
        commands["analyser"] = [sys.executable, options.analyser, "--input", trace]
    else:
        print("The analyser is left out; give its path with --analyser.")
    costs = measure(commands)
    unpacked = len(gzip.decompress(trace.read_bytes()))
    print_costs(f"{trace.name}, {unpacked // 10**6} MB unpacked", costs, "trace report")
    ours, check = costs["trace report"], costs["trace check"]
    print_goal("Time against gzip", ours.milliseconds / costs["gzip -dc"].milliseconds, 1)
    if analyser := costs.get("analyser"):
        print_goal("Time against the analyser", ours.milliseconds / analyser.milliseconds, 1 / 25)
        print_goal("Memory against the analyser", ours.megabytes / analyser.megabytes, 1 / 6)
    print_goal("MB for trace report", ours.megabytes, 40)
    print_goal("MB for trace check", check.megabytes, 32)
    if released := costs.get("released trace report"):
        print_goal("Memory against the release", ours.megabytes / released.megabytes, 2)


def growth(options: argparse.Namespace, work: Path) -> None:
    small, large = write_trace(work / "small.json", 200), write_trace(work / "large.json", 2000)
    costs = measure(
        {
            "200 MB": [*REPORT, small],
            "2 GB": [*REPORT, large],
            "trace check, 2 GB": [PROGRAM, "trace", "check", large],
        }
    )
    print_costs("trace report on generated traces; linear is 10", costs, "200 MB")
    peak_bytes = costs["2 GB"].megabytes * 2**20
    print_goal("Memory against the file's size", peak_bytes / large.stat().st_size, 1 / 4)


def write_threads(path: Path, steps: int, threads: int) -> Path:
    """The threads take turns to run the steps."""
    recording = Recording()
    for number in range(steps):
        recording.thread = number % threads
        with recording.range(f"step {number} decode"), recording.frames("engine.py(9): step"):
            recording.launch((KERNEL.format(0), 2000))
    return recording.write(path)


def write_deep_stacks(path: Path, depth: int) -> Path:
    """A recursion that launches 20 kernels at each level."""
    recording = Recording()
    with recording.range("step 0 decode"), ExitStack() as frames:
        for _ in range(depth):
            frames.enter_context(recording.frames("model.py(40): forward"))
            for index in range(20):
                recording.launch((f"kernel_{index}", 2000))
    return recording.write(path)


def shapes(options: argparse.Namespace, work: Path) -> None:
    """Traces whose shape, rather than their size, could make the cost grow faster than linearly."""
    for title, turns in [("A thread for each step", 1), ("A thread for every ten steps", 10)]:
        threads: dict[str, Command] = {
            f"{n} steps": [*REPORT, write_threads(work / f"steps-{n}.json", n, n // turns)]
            for n in (5000, 50_000)
        }
        print_costs(f"{title}; linear is 10", measure(threads), "5000 steps")
    page = [*REPORT, "--format=html"]
    pages: dict[str, Command] = {
        f"{depth} levels": [*page, write_deep_stacks(work / f"deep-{depth}.json", depth)]
        for depth in (200, 2000)
    }
    costs = measure(pages)
    print_costs("The page of deep stacks; linear is 10", costs, "200 levels")
    memory = costs["2000 levels"].megabytes / costs["200 levels"].megabytes
    print_goal("Growth of memory", memory, 10)


def ranks(options: argparse.Namespace, work: Path) -> None:
    trace = gzip_trace(options, work)
    folder = work / "ranks"
    folder.mkdir()
    for rank in range(8):
        shutil.copy(trace, folder / f"rank-{rank}.pt.trace.json.gz")
    cores = os.sched_getaffinity(0)
    costs = measure(
        {
            "all cores": [*REPORT, folder],
            "one core": ["taskset", "-c", min(cores), *REPORT, folder],
        }
    )
    print_costs(f"trace report on eight copies, with {len(cores)} cores", costs, "all cores")
