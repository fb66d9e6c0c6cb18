"""The trace commands on large traces."""

import argparse
import json
import sys
from pathlib import Path

from measure import PROGRAM, Command, measure, print_costs
from nsight import Export, Part


def event(number: int) -> str:
    """Half Python frames, then operators and kernels, laid out as Kineto does."""
    category, name = [
        ("python_function", f"engine/layer_{number % 97}.py({number % 900}): forward"),
        ("cpu_op", "aten::addmm"),
        ("python_function", "torch/nn/modules/module.py(1778): _call_impl"),
        ("kernel", "void gemm_kernel<float, 128, 64>(Params)"),
    ][number % 4]
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": {json.dumps(name)}, "pid": 2911, '
        f'"tid": 2911,\n    "ts": {7325414197323 + number * 7}.088, "dur": {number % 500}.412,\n'
        f'    "args": {{\n      "Python parent id": {number - 1}, "Python id": {number}, '
        f'"Ev Idx": {number}\n    }}\n  }},\n'
    )


def check(options: argparse.Namespace, work: Path) -> None:
    trace = work / "trace.json"
    block = "".join(map(event, range(100_000, 140_000)))
    with trace.open("w") as file:
        file.write('{"schemaVersion": 1, "traceEvents": [\n')
        while file.tell() < 500_000_000:
            file.write(block)
        file.write('{"ph": "i", "name": "Record Window End"}]}')
    load = "import json, sys; json.load(open(sys.argv[1]))"
    costs = measure(
        {
            "trace check": [PROGRAM, "trace", "check", trace],
            "json.load": [sys.executable, "-c", load, trace],
        }
    )
    print_costs(f"A Chrome trace of {trace.stat().st_size // 10**6} MB", costs, "trace check")


def layers(options: argparse.Namespace, work: Path) -> None:
    eager: list[Part] = [(layer, [f"kernel_{k}" for k in range(200)]) for layer in range(100)]
    graph: list[Part] = [(layer, [*names[:50], "fused", *names[52:]]) for layer, names in eager]
    commands: dict[str, Command] = {}
    for count in (5, 50):
        paths = [work / f"eager{count}.sqlite", work / f"graph{count}.sqlite"]
        for path, parts in zip(paths, (eager, graph)):
            export = Export(path)
            for number in range(count):
                export.iteration(f"step {number}", parts, 100, graph=parts is graph)
            export.close()
        commands[f"{count} iterations"] = [
            PROGRAM,
            "trace",
            "layers",
            "--eager-trace",
            paths[0],
            "--graph-trace",
            paths[1],
            "--iteration-label=step",
            "--warmup-times=0",
            "--layer-indices=5,6,7",
        ]
    print_costs(
        "trace layers, eager and graph, 20,000 kernels an iteration",
        measure(commands),
        "5 iterations",
    )
