"""Shows that two builds behave alike: compare.py OLD_PROGRAM NEW_PROGRAM PATH...

Finds the traces, folders of traces and Python files under each PATH, and runs every command that
applies to them with both programs. Lists each difference in standard output, standard error, exit
code or a written file, and exits with 1 if there is any.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path

Command = list[str]
# Commands that share a working folder. Those after the first run only if it succeeds.
Case = list[Command]
# What a command left behind, by name: "stdout", "stderr", "exit code" and "file NAME".
Outcome = dict[str, bytes]

LARGE_BYTES = 1_000_000
TRACE_SUFFIXES = (".json", ".json.gz", ".sqlite")
GROUPINGS = ("kernel", "frame", "op", "layer", "step", "rank")
STAGES = ("prefill", "decode", "mixed", "unknown")
JSON = ["--format", "json"]


def is_large(*files: Path) -> bool:
    return sum(file.stat().st_size for file in files) > LARGE_BYTES


def trace_commands(path: Path, large: bool) -> Iterator[Command]:
    """For one trace, or one folder of them."""
    check, report = ["trace", "check", str(path)], ["trace", "report", str(path)]
    yield from (check + JSON, report, report + JSON)
    if large:
        return
    yield check
    yield from (report + ["--format", name] for name in ("markdown", "folded"))
    yield from (report + ["--by", name] for name in GROUPINGS)
    yield from (report + ["--stage", name] for name in STAGES)


def layers_commands(export: Path) -> Iterator[Command]:
    layers = ["trace", "layers", "--eager-trace", str(export), "--layer-indices", "0,1"]
    for options in (["--target-ctx-reqs", "0"], ["--iteration-label", "step"]):
        yield layers + options + ["--output", "layers.json"]
        for other in sorted(export.parent.glob("*graph*.sqlite")):
            yield layers + options + ["--graph-trace", str(other)]


def file_commands(trace: Path) -> Iterator[Command]:
    yield from trace_commands(trace, is_large(trace))
    if trace.suffix == ".sqlite":
        yield from layers_commands(trace)
    else:
        yield ["trace", "repair", str(trace), "--output", "repaired.json"]
    for reference in sorted(trace.parent.glob("capture_traces/*.json.gz")):
        report = ["trace", "report", str(trace), "--stacks-from", str(reference)]
        yield from (report, report + JSON)


def diff_commands(before: Path, after: Path) -> Iterator[Command]:
    diff = ["trace", "diff", str(before), str(after)]
    yield diff + JSON
    if not is_large(before, after):
        yield from (diff + ["--fail-above", "5"], diff + ["--format", "markdown"])
        yield from (diff + ["--by", name] for name in GROUPINGS if name not in ("kernel", "step"))


def trace_cases(traces: list[Path]) -> Iterator[Case]:
    for folder in sorted({trace.parent for trace in traces}):
        siblings = [trace for trace in traces if trace.parent == folder]
        commands = [command for trace in siblings for command in file_commands(trace)]
        for before, after in zip(siblings[::2], siblings[1::2]):
            commands += diff_commands(before, after)
        if len(siblings) > 1:
            commands += trace_commands(folder, is_large(*siblings))
        yield from ([command] for command in commands)


def last_function(source: Path) -> str:
    """The last function or method, going by the indentation, so that any file will do."""
    text = source.read_text(errors="replace")
    owner, function = "", "main"
    for keyword, name in re.findall(r"(?m)^(class|def|    def) (\w+)", text):
        if keyword != "    def":
            owner = name if keyword == "class" else ""
        if keyword == "def":
            function = name
        elif keyword == "    def" and owner:
            function = f"{owner}.{name}"
    return function


def recipe_options(recipe: str, function: str) -> Command:
    settings = {
        "keyword": ["call=print", "name=flush", "value=True"],
        **dict.fromkeys(("live", "nvtx", "window"), [f"function={function}"]),
    }
    return ["--patch", recipe, *(f"--set={each}" for each in settings.get(recipe, []))]


def executor_cases(source: Path, recipes: list[str]) -> Iterator[Case]:
    yield [["scan", str(source)], ["scan", str(source), *JSON]]
    function = last_function(source)
    choices: list[Command] = [[], *(recipe_options(recipe, function) for recipe in recipes)]
    for options in choices:
        apply = ["apply", "--source", str(source), *options]
        yield [
            apply + ["--dry-run"],
            apply + ["--check"],
            apply + ["--output", "patched.py", *JSON],
            ["apply", "--source", "patched.py", *options, "--check"],
            ["scan", "patched.py"],
            ["status", "patched.py"],
            ["revert", "--source", "patched.py", "--in-place"],
        ]


def find_cases(program: Path, paths: list[Path]) -> list[Case]:
    below = (file for path in paths for file in (path, *path.rglob("*")))
    files = sorted({file for file in below if file.is_file()})
    listing = json.loads(subprocess.check_output([str(program), "list", *JSON]))
    recipes = [recipe["name"] for recipe in listing["recipes"]]
    cases = list(trace_cases([file for file in files if file.name.endswith(TRACE_SUFFIXES)]))
    for source in (file for file in files if file.suffix == ".py"):
        cases += executor_cases(source, recipes)
    return cases


def digest(file: Path) -> bytes:
    with file.open("rb") as stream:
        return b"SHA-256 " + hashlib.file_digest(stream, "sha256").hexdigest().encode()


def run_case(program: Path, case: Case, folder: Path) -> list[Outcome]:
    """Leaves the folder empty again."""
    outcomes: list[Outcome] = []
    for command in case:
        done = subprocess.run([program, *command], cwd=folder, input=b"", capture_output=True)
        outcome = {"stdout": done.stdout, "stderr": done.stderr}
        outcome["exit code"] = b"%d" % done.returncode
        outcomes.append(outcome | {f"file {file.name}": digest(file) for file in folder.iterdir()})
        if outcomes[0]["exit code"] != b"0":
            break
    for file in folder.iterdir():
        file.unlink()
    return outcomes


def first_difference(old: bytes, new: bytes) -> str:
    """The first line that differs, from a little before where it does."""
    pairs = zip_longest(old.splitlines(True), new.splitlines(True), fillvalue=b"")
    number, lines = next((n, pair) for n, pair in enumerate(pairs, 1) if pair[0] != pair[1])
    start = max(0, len(os.path.commonprefix(lines)) - 60)
    return f"line {number}\n    - {lines[0][start:][:160]!r}\n    + {lines[1][start:][:160]!r}"


def compare(old: Path, new: Path, case: Case) -> list[list[str]]:
    """The differences of each command that ran."""
    # Both run in the same folder, since messages name it.
    with tempfile.TemporaryDirectory() as folder:
        outcomes = [run_case(program, case, Path(folder)) for program in (old, new)]
    return [
        [
            f"{name}: " + first_difference(before.get(name, b""), after.get(name, b""))
            for name in sorted(before | after)
            if before.get(name) != after.get(name)
        ]
        for before, after in zip(*outcomes)
    ]


def absolute(text: str) -> Path:
    if not os.path.exists(text):
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).absolute()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=absolute)
    parser.add_argument("new", type=absolute)
    parser.add_argument("paths", type=absolute, nargs="+")
    arguments = parser.parse_args()
    cases = find_cases(arguments.old, arguments.paths)
    if not cases:
        parser.error("there is no trace or Python file in those paths")
    ran = differing = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(lambda case: compare(arguments.old, arguments.new, case), cases)
        for case, result in zip(cases, results):
            for command, differences in zip(case, result):
                ran += 1
                if differences:
                    differing += 1
                    steps = case[:1] + [command] if command != case[0] else [command]
                    print("; then ".join(map(shlex.join, steps)), *differences, sep="\n  ")
    print(f"{differing} of {ran} commands differ")
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
