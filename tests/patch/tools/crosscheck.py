"""Check the program against CPython on every Python file of some trees."""

import argparse
import ast
import collections
import subprocess
import sys
from pathlib import Path

import oracle

BUILD = Path(__file__).resolve().parents[3] / "build"
KEYWORD = "crosscheck_marker"
# The other outcomes are listed, but are no fault: nothing wrong is written, and nothing is missed.
FAULTS = {"outline-rejected", "differ", "wrong tree", "wrong revert", "wrong status"}


def program(source: bytes, *arguments: str) -> "subprocess.CompletedProcess[bytes]":
    command = [str(BUILD / "patch-executor"), *arguments, "--source=-", "--output=-"]
    return subprocess.run(command, input=source, capture_output=True)


def add_keyword(call: ast.Call) -> None:
    """Makes in the tree the edit that the manual promises."""
    key, value = ast.Constant(KEYWORD), ast.Constant(1)
    mappings = [keyword for keyword in call.keywords if keyword.arg is None]
    if not any(
        not isinstance(mapping.value, ast.Dict)
        or not all(isinstance(known, ast.Constant) for known in mapping.value.keys)
        for mapping in mappings
    ):
        call.keywords.append(ast.keyword(KEYWORD, value))
    elif isinstance(mappings[0].value, ast.Dict):
        mappings[0].value.keys.append(key)
        mappings[0].value.values.append(value)
    else:
        mappings[0].value = ast.Dict([None, key], [mappings[0].value, value])


def check_keyword(source: bytes, tree: ast.Module, callees: list[str]) -> tuple[str, int]:
    calls = [call for call, _ in oracle.calls(tree, callees)]
    done = program(
        source,
        "--patch=keyword",
        f"--set=call={','.join(callees)}",
        f"--set=name={KEYWORD}",
        "--set=value=1",
    )
    if b": refused" in done.stderr:
        reason = done.stderr.decode(errors="replace").split("keyword: ")[2].split("\n")[0]
        return f"refused: {reason}", 0
    if done.returncode != (0 if calls else 1):
        return "wrong status", 0
    if not calls:
        return "no call", 0
    for call in calls:
        add_keyword(call)
    result = oracle.parse(done.stdout)
    if not result or ast.dump(result) != ast.dump(tree):
        return "wrong tree", 0
    reverts = program(done.stdout, "revert").stdout == source
    return "exact" if reverts else "wrong revert", len(calls)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev crosscheck", description=__doc__)
    parser.add_argument("trees", nargs="+", type=Path)
    parser.add_argument(
        "--call", default="torch.empty,os.path.join", help="dotted names, with commas"
    )
    options = parser.parse_args()
    callees = options.call.split(",")
    sys.setrecursionlimit(20000)
    counts: collections.Counter[str] = collections.Counter()

    def tally(path: object, outcome: str) -> None:
        counts[outcome.split(":")[0]] += 1
        if outcome not in ("agree", "exact", "no call"):
            print(f"{path}: {outcome}", flush=True)

    compiled = []
    for path in sorted(
        path for tree in options.trees for path in tree.rglob("*.py") if path.is_file()
    ):
        source = path.read_bytes()
        tree = oracle.parse(source)
        counts["files that CPython compiles" if tree else "files that it does not"] += 1
        if tree:
            compiled.append(path)
        if tree and any(callee.split(".")[-1].encode() in source for callee in callees):
            outcome, edited = check_keyword(source, tree, callees)
            tally(path, outcome)
            counts["calls edited"] += edited
    answers = subprocess.run(
        [BUILD / "tests/parse-agreement"],
        check=True,
        text=True,
        input="".join(f"{path}\n" for path in compiled),
        stdout=subprocess.PIPE,
    )
    for path, answer in zip(compiled, answers.stdout.splitlines()):
        outcome, line, statements = answer.split()
        tally(f"{path}:{line}", outcome)
        counts["statements"] += int(statements)
    for name, count in sorted(counts.items()):
        print(f"{count:>10}  {name}")
    return 1 if not compiled or FAULTS & set(counts) else 0


if __name__ == "__main__":
    sys.exit(main())
