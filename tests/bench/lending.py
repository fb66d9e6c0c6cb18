"""`trace report --stacks-from` where no two steps are alike."""

import argparse
import random
from pathlib import Path

from kineto import LABELS, Recording
from measure import PROGRAM, Command, measure, print_costs

LAYER = ("norm", "gemm", "rope", "cache", "attention", "gemm", "norm", "gemm", "act", "gemm")


def write_trace(path: Path, steps: int, kernels: int, is_eager: bool) -> Path:
    """Each step lacks one kernel in a hundred, at random."""
    rng = random.Random(is_eager)
    recording = Recording()
    for number in range(steps):
        kept = [index for index in range(kernels) if rng.random() >= 0.01]
        work = [(f"{LAYER[index % len(LAYER)]}_kernel", 900) for index in kept]
        with recording.range(LABELS["vllm"](number, 0, 8)), recording.frames("engine.py(9): step"):
            if not is_eager:
                recording.launch(*work, call="cudaGraphLaunch")
                continue
            for index, kernel in zip(kept, work):
                layer, line = divmod(index, len(LAYER))
                with recording.frames(f"nn.Module: Layer_{layer}", f"model.py({line}): forward"):
                    recording.launch(kernel)
    return recording.write(path)


def growth(options: argparse.Namespace, work: Path) -> None:
    graph = write_trace(work / "graph.json", 40, 1000, is_eager=False)
    eager = write_trace(work / "eager.json", 40, 1000, is_eager=True)
    more_graph = write_trace(work / "more-graph.json", 400, 1000, is_eager=False)
    more_eager = write_trace(work / "more-eager.json", 400, 1000, is_eager=True)
    pairs = {
        "40 steps of 1,000": (graph, eager),
        "400 in the trace": (more_graph, eager),
        "400 in the reference": (graph, more_eager),
        "400 in both": (more_graph, more_eager),
        "40 steps of 10,000": (
            write_trace(work / "long-graph.json", 40, 10_000, is_eager=False),
            write_trace(work / "long-eager.json", 40, 10_000, is_eager=True),
        ),
    }
    commands: dict[str, Command] = {
        name: [PROGRAM, "trace", "report", trace, "--stacks-from", reference]
        for name, (trace, reference) in pairs.items()
    }
    print_costs("--stacks-from; linear is at most 10", measure(commands), "40 steps of 1,000")
