"""Checks that a report's account adds up, and that no finding has more than its part of it."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import trace_oracle
from oracle_events import load, records_of
from trace_agreement import run_report

Json = dict[str, Any]


def sum_of(parts: list[Json]) -> Counter[str]:
    total: Counter[str] = Counter()
    for part in parts:
        total.update(part["account"])
    return total


def finding_faults(findings: list[Json], account: Json, steps: int) -> Iterator[str]:
    """Of the findings of one stage, which has at most this many steps."""
    for cause, ns in sum_of(findings).items():
        if ns > account[cause]:
            yield f"the findings claim {ns} ns of {cause}, which has {account[cause]}"
    for finding in findings:
        claimed = sum(finding["account"].values())
        # It is a mean over the steps that count, which are at least those in which it happened.
        if not 0 < finding["count"] <= steps:
            yield f"{finding['kind']} happens in {finding['count']} of {steps} steps"
        elif not max(1, claimed // steps) <= finding["ns"] <= claimed // finding["count"]:
            yield f"{finding['kind']} has {finding['ns']} ns a step, of {claimed} in {steps} steps"


def trace_faults(trace: Json) -> Iterator[str]:
    stages = trace["stages"]
    for part in (trace, *stages, *trace["findings"]):
        if any(ns < 0 for ns in part["account"].values()):
            yield f"a time is negative in {part['account']}"
    if stages and sum_of(stages) != sum_of([trace]):
        yield "the stages' accounts do not add up to the trace's"
    for stage in stages:
        name, total = stage["stage"], sum(stage["account"].values())
        steps_ns = sum(step["wall_ns"] for step in trace["steps"] if step["stage"] == name)
        if not total == stage["wall_ns"] == steps_ns:
            yield f"{name} takes {stage['wall_ns']} ns, its steps {steps_ns}, its account {total}"
    wholes = {stage["stage"]: stage for stage in stages}
    for name in dict.fromkeys(finding["stage"] for finding in trace["findings"]):
        whole = wholes[name] if stages else {**trace, "steps": 1}
        own = [finding for finding in trace["findings"] if finding["stage"] == name]
        yield from finding_faults(own, whole["account"], whole["steps"])


def account_faults(report: Json) -> list[str]:
    return [f"{each['path']}: {fault}" for each in report["traces"] for fault in trace_faults(each)]


def recorded_ns(path: Path) -> int | None:
    """By the oracle. A trace without steps spans its work, and one with neither has no time."""
    answer = trace_oracle.answer(records_of(load(path)))
    if answer.steps:
        return sum(step.wall_ns for step in answer.steps)
    events = [piece.event for piece in answer.work]
    if not events:
        return None
    return max(event.end for event in events) - min(event.start for event in events)


def recorded_time_faults(report: Json) -> list[str]:
    faults = []
    for trace in report["traces"]:
        total, ns = sum(trace["account"].values()), recorded_ns(Path(trace["path"]))
        if ns is not None and total != ns:
            faults.append(f"{trace['path']}: {ns} ns are recorded, but the account has {total}")
    return faults


def main() -> int:
    built = Path(__file__).resolve().parents[3] / "build/patch-executor"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="+", type=Path, help="Chrome traces, or folders of ranks")
    parser.add_argument("--program", type=Path, default=built)
    options = parser.parse_args()
    failed = False
    for path in options.traces:
        report = json.loads(run_report(options.program, path, "--format=json"))
        faults = account_faults(report) + recorded_time_faults(report)
        print("\n".join(faults) or f"{path}: adds up", flush=True)
        failed |= bool(faults)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
