"""The main job, beside other ways to do it."""

import argparse
import sys
from pathlib import Path

import executors
from measure import PROGRAM, STATIC, Command, measure, print_costs

SIZES = {"112 KB": 112_000, "450 KB": 450_000, "4.5 MB": 4_500_000}


def contenders(options: argparse.Namespace, source: Path, output: Path) -> dict[str, Command]:
    files = ["--source", source, "--output", output]
    commands: dict[str, Command] = {"static build": [STATIC, *files],
                                    "default build": [PROGRAM, *files]}
    if options.script:
        commands["replaced script"] = [sys.executable, options.script, *files]
    return commands


def side_by_side(options: argparse.Namespace, work: Path) -> None:
    source, output = work / "source.py", work / "output.py"
    real = Path(options.executor).read_text() if options.executor else ""
    for label, size in SIZES.items():
        source.write_text(executors.ordinary(size, real))
        costs = measure({**contenders(options, source, output), "cp": ["cp", source, output]},
                        prepare=["rm", "-f", output])
        print_costs(f"Patching an executor of {label}", costs, "static build")


def growth(options: argparse.Namespace, work: Path) -> None:
    output = work / "output.py"
    for shape in (executors.ordinary, executors.many_matches, executors.one_function):
        commands: dict[str, Command] = {}
        for label in ("450 KB", "4.5 MB"):
            source = work / f"{label}.py"
            source.write_text(shape(SIZES[label]))
            commands[label] = [PROGRAM, "--source", source, "--output", output]
        print_costs(f"Ten times the size: {shape.__name__.replace('_', ' ')}",
                    measure(commands, prepare=["rm", "-f", output]), "450 KB")
