"""The main job, beside other ways to do it."""

import argparse
import ast
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import executors
from measure import PROGRAM, STATIC, Command, measure, print_costs

HERE = Path(__file__).parent
SIZES = {"112 KB": 112_000, "450 KB": 450_000, "4.5 MB": 4_500_000}


def contenders(options: argparse.Namespace, source: Path, output: Path) -> dict[str, Command]:
    files = ["--source", source, "--output", output]
    commands: dict[str, Command] = {
        "static build": [STATIC, *files],
        "default build": [PROGRAM, *files],
    }
    if options.released:
        commands["released static build"] = [options.released, *files]
    if options.script:
        commands["script, system Python"] = [sys.executable, options.script, *files]
        # Asked for its path, so that the time of a version manager's shim is not counted.
        ask = ["python3", "-c", "import sys; print(sys.executable)"]
        usual = subprocess.check_output(ask, text=True).strip()
        if not Path(usual).samefile(sys.executable):
            commands["script, python3 on PATH"] = [usual, options.script, *files]
    ast_grep, python = Path(options.peers, "ast-grep"), Path(options.peers, "python")
    if ast_grep.exists():
        commands["ast-grep"] = [
            ast_grep,
            "scan",
            "--rule",
            HERE / "rewrite.yml",
            "--update-all",
            source,
        ]
        commands["LibCST"] = [python, HERE / "codemod.py", source, output]
    return commands


def require_same_result(commands: dict[str, Command], reset: Command, files: list[Path]) -> None:
    """A tool that made other edits, or none, would not be a fair one to time."""
    trees = set()
    for command in commands.values():
        for words in (reset, command):
            subprocess.run(list(map(str, words)), check=True, capture_output=True)
        trees.add(ast.dump(ast.parse(next(file for file in files if file.exists()).read_text())))
    if len(trees) != 1:
        raise SystemExit("the tools do not give the same syntax tree")


def side_by_side(options: argparse.Namespace, work: Path) -> None:
    original, source, output = work / "original.py", work / "source.py", work / "output.py"
    real = Path(options.executor).read_text() if options.executor else ""
    commands = contenders(options, source, output)
    reset = ["sh", "-c", 'cp "$0" "$1" && rm -f "$2" && sync "$1"', original, source, output]
    for label, size in SIZES.items():
        original.write_text(executors.ordinary(size, real))
        if size == min(SIZES.values()):
            require_same_result(commands, reset, [output, source])
        costs = measure({**commands, "cp": ["cp", source, output]}, prepare=reset)
        print_costs(f"Patching an executor of {label}", costs, "static build")


def growth(options: argparse.Namespace, work: Path) -> None:
    output = work / "output.py"
    shapes: list[Callable[[int], str]]
    shapes = [
        executors.ordinary,
        executors.many_matches,
        executors.one_function,
        executors.assignment_chain,
        executors.guarded_ifs,
    ]
    for shape in shapes:
        commands: dict[str, Command] = {}
        for label in ("450 KB", "4.5 MB"):
            source = work / f"{label}.py"
            source.write_text(shape(SIZES[label]))
            commands[label] = [PROGRAM, "--source", source, "--output", output]
        print_costs(
            f"Ten times the size: {shape.__name__.replace('_', ' ')}",
            measure(commands, prepare=["rm", "-f", output]),
            "450 KB",
        )
