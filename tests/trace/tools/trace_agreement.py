"""Compare `trace report` with trace_oracle.py, on any Chrome traces that are valid JSON."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Optional

import oracle_time
import trace_oracle as oracle
from oracle_events import Json, load, records_of
from oracle_steps import Step
from oracle_time import Share
from trace_oracle import Answer, Work

PROGRAM = Path(__file__).resolve().parents[3] / "build/patch-executor"
MOST_SHOWN = 3


def run_report(program: Path, trace: Path, *options: str) -> str:
    command = [str(program), "trace", "report", str(trace), *options]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def mismatches(what: str, found: Mapping[Any, Any], right: Mapping[Any, Any]) -> Iterator[str]:
    keys = [key for key in {**right, **found} if found.get(key) != right.get(key)]
    for key in keys[:MOST_SHOWN]:
        yield f"{what} ({len(keys)} differ) {key}: {found.get(key)}, not {right.get(key)}"


def totals(named: Iterable[tuple[Optional[str], int, int]]) -> dict[str, tuple[int, int]]:
    """The count and the time for each name."""
    sums: dict[str, tuple[int, int]] = {}
    for name, count, ns in named:
        if name is not None:
            count_so_far, ns_so_far = sums.get(name, (0, 0))
            sums[name] = count_so_far + count, ns_so_far + ns
    return sums


def is_remark(name: str) -> bool:
    """Whether the report wrote this in place of a name, as it does for work without a launch."""
    return name.startswith("(") and name.endswith(")")


def compare_sums(report: Json, work: list[Work], has_device: bool) -> Iterator[str]:
    right = {
        "device_ns": sum(piece.ns for piece in work),
        "busy_ns": oracle.busy_ns(work, has_device),
        "graph_ns": sum(piece.ns for piece in work if oracle.is_replayed(piece)),
        "unattributed_ns": sum(piece.ns for piece in work if not piece.launch),
    }
    yield from mismatches("sum", {key: report[key] for key in right}, right)
    for table in ("kernels", "frames", "ops", "layers"):
        times = [row["ns"] for row in report[table]]
        if sum(times) != right["device_ns"] or times != sorted(times, reverse=True):
            yield f"{table} are out of order, or do not add up"
    row_names: dict[str, list[Optional[str]]] = {
        "kernels": [piece.event.name for piece in work],
        "ops": [oracle.operator_of(piece) for piece in work],
        "ranges": [oracle_time.range_of(piece) for piece in work],
    }
    for table, names in row_names.items():
        rows = [row for row in report[table] if table == "kernels" or not is_remark(row["name"])]
        yield from mismatches(
            table,
            totals((row["name"], row["count"], row["ns"]) for row in rows),
            totals((name, 1, piece.ns) for name, piece in zip(names, work)),
        )


def compare_steps(report: Json, steps: list[Step]) -> Iterator[str]:
    found = [(s["label"], s["stage"], s["wall_ns"], s["device_ns"]) for s in report["steps"]]
    right = [(s.label.name, s.stage, s.wall_ns, s.device_ns) for s in steps]
    yield from mismatches("step", dict(enumerate(found)), dict(enumerate(right)))


def compare_medians(report: Json, account: oracle_time.Account) -> Iterator[str]:
    found = {row["stage"]: row["median_wall_ns"] for row in report["stages"]}
    right = {stage: account.median_wall_ns(stage) for stage in found}
    yield from mismatches("median", found, right)


def compare_shares(table: str, report: Json, shares: list[Share]) -> Iterator[str]:
    found: Counter[tuple[str, Optional[str]]] = Counter()
    for row in report[table]:
        found[row["name"], row.get("call")] += row["ns"]
    right: Counter[tuple[str, Optional[str]]] = Counter()
    for share in shares:
        right[share.name, share.call] += share.ns
    yield from mismatches(table, +found, +right)
    if table == "waits":
        counts = {(row["name"], row["call"]): row["count"] for row in report[table]}
        yield from mismatches("count", counts, Counter((s.name, s.call) for s in shares))
    if table == "idle" and report["has_device"] and report["idle_ns"] != sum(right.values()):
        yield f"idle_ns: {report['idle_ns']}, not {sum(right.values())}"


def own_name(piece: Work) -> str:
    """A collective of torch_npu is known by its prefix."""
    return f"{'hcom_' if piece.event.kind == 'collective' else 'work'}{piece.event.index}"


def write_numbered(records: list[Json], answer: Answer, path: Path) -> None:
    """Gives each piece of device work a name of its own, so that each gets its own folded line."""
    numbered = list(records)
    for piece in answer.work:
        index = piece.event.index
        numbered[index] = {**records[index], "name": own_name(piece)}
    text = json.dumps(numbered, default=lambda decimal: f"\0{decimal}\0")
    path.write_text(text.replace('"\\u0000', "").replace('\\u0000"', ""))


def compare_stacks(folded: str, answer: Answer) -> Iterator[str]:
    found: Counter[tuple[str, ...]] = Counter()
    for line in folded.split("\n")[:-1]:
        stack, ns = line.rsplit(" ", 1)
        *levels, last = stack.split(";")
        levels = [level for level in levels if not is_remark(level)]
        found[(*levels, last if answer.has_device else "")] += int(ns)
    right: Counter[tuple[str, ...]] = Counter()
    for piece in answer.work:
        levels = [level.name.replace(";", r"\x3b") for level in piece.stack]
        right[(*levels, own_name(piece) if answer.has_device else "")] += piece.ns
    yield from mismatches("stack", +found, +right)


def compare(program: Path, trace: Path) -> tuple[Answer, list[str]]:
    """The oracle's answer, and each way in which the program's differs."""
    records = records_of(load(trace))
    answer = oracle.answer(records)
    account = oracle_time.Account(answer)
    tables = {"idle": [*account.idle()], "waits": [*account.waits()], "host": [*account.host()]}
    exposed = [*oracle_time.exposed_collectives(answer)]
    faults: list[str] = []
    for stage in (None, *sorted({step.stage for step in answer.steps})):
        options = ["--stage", stage] if stage else []
        (report,) = json.loads(run_report(program, trace, "--format=json", *options))["traces"]
        steps = [step for step in answer.steps if stage in (None, step.stage)]
        work = [piece for piece in answer.work if not stage or piece.step in steps]
        found = [*compare_sums(report, work, answer.has_device), *compare_steps(report, steps)]
        found += compare_medians(report, account)
        exposed_ns = sum(share.ns for share in exposed if not stage or share.step in steps)
        if report["exposed_collective_ns"] != exposed_ns:
            found.append(f"exposed: {report['exposed_collective_ns']}, not {exposed_ns}")
        for table, shares in tables.items():
            own = [share for share in shares if not stage or share.step in steps]
            found += compare_shares(table, report, own)
        faults += [f"{stage or 'all'}: {fault}" for fault in found]
    with tempfile.TemporaryDirectory() as folder:
        if answer.has_device:
            trace = Path(folder, "numbered.json")
            write_numbered(records, answer, trace)
        faults += compare_stacks(run_report(program, trace, "--format=folded"), answer)
    return answer, faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="+", type=Path)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    options = parser.parse_args()
    counts: Counter[str] = Counter()
    for trace in options.traces:
        try:
            answer, faults = compare(options.program, trace)
        except (RuntimeError, ValueError, KeyError) as error:
            answer, faults = Answer(False, [], []), [f"not compared: {error!r}"]
        framed = [w for w in answer.work if any(level.kind == "frame" for level in w.stack)]
        own = {
            "differ" if faults else "agree": 1,
            "pieces of device work" if answer.has_device else "operators": len(answer.work),
            "with frames": len(framed),
            "steps": len(answer.steps),
        }
        counts.update(own)
        print(f"{trace}: {own}", *faults, sep="\n    ", flush=True)
    print(dict(counts))
    return 1 if counts["differ"] else 0


if __name__ == "__main__":
    sys.exit(main())
