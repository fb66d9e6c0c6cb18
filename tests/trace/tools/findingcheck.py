"""Checks the findings of `trace report` on simulated servers, each with one fault or none."""

import argparse
import json
import math
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simulator import server
from simulator.cases import Case, case_of
from simulator.timing import JITTER, UNRECORDED, Costs

HEALTHY = "healthy"
KINDS = {
    server.HOST_WORK: {"host-work"},
    server.SYNC: {"sync"},
    server.LAUNCHES: {"launch-bound", "small-kernels"},
    server.SLOW_LAYER: {"slow-layer"},
    server.SLOW_KERNEL: {"slow-kernel"},
    server.COMMUNICATION: {"communication"},
    server.LATE_RANK: {"straggler"},
}
ACCUSATIONS = {"host-work", "launch-bound", "sync", "straggler"}
LEAST_FOUND = 0.95
MOST_ACCUSED = 0.02
# The report's median step need not be the simulation's, and steps differ by this share.
STEP_JITTER = 0.005

Json = dict[str, Any]


@dataclass
class Verdict:
    """`wrong` and `exceeded` say what failed, and are empty if nothing did."""

    fault: str
    wrong: str = ""
    exceeded: str = ""


def describe(finding: Json) -> str:
    return f"{finding['kind']} at {finding['code']}, {finding['ns'] / 1000:.0f} us"


def accusation(report: Json) -> str:
    if report.get("straggler"):
        return f"rank {report['straggler']['rank']} is named as late"
    findings = [finding for trace in report["traces"] for finding in trace.get("findings", [])]
    return "; ".join(describe(each) for each in findings if each["kind"] in ACCUSATIONS)


def excess(case: Case, finding: Json) -> str:
    # The slowest rank sets a step, and may differ from the reported one by twice the jitter.
    jitter = JITTER * min(case.server.ranks, 2)
    # The profiler's own time counts toward no saving, but the host's slowdown is in every bound.
    for name, costs in (("unrecorded", UNRECORDED), ("slowed", Costs(case.server.slowdown))):
        saving, step = case.saving(finding["stage"], costs)
        if saving * (1 - jitter) - step * STEP_JITTER > finding["ns"] / 1000:
            return f"{describe(finding)}, but {name} {finding['stage']} gains {saving:.0f} us"
    return ""


def judge(case: Case, report: Json) -> Verdict:
    fault = case.fault
    if not fault:
        return Verdict(HEALTHY, accusation(report))
    late = (report.get("straggler") or {}).get("rank")
    trace = next((each for each in report["traces"] if each["rank"] == late), report["traces"][0])
    findings = trace.get("findings", [])
    culprits = case.culprits()
    right = [
        each for each in findings if each["kind"] in KINDS[fault.kind] and each["code"] in culprits
    ]
    verdict = Verdict(fault.kind, exceeded=excess(case, right[0]) if right else "")
    if fault.kind == server.LATE_RANK and late != fault.rank:
        verdict.wrong = f"rank {fault.rank} is late, but the report names {late}"
    elif not right or right[0] is not findings[0]:
        first = describe(findings[0]) if findings else "nothing"
        verdict.wrong = f"expected {' or '.join(sorted(culprits))}, but first is {first}"
    return verdict


def report_on(case: Case, program: Path, folder: Path) -> Json:
    command = [str(program), "trace", "report", "--format", "json", *case.write(folder)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    if result.returncode:
        raise RuntimeError(f"{' '.join(command)} exited with {result.returncode}: {result.stderr}")
    report: Json = json.loads(result.stdout)
    return report


def check(seeds: range, program: Path, keep: Path | None = None) -> dict[int, Verdict]:
    verdicts = {}
    for seed in seeds:
        case = case_of(seed)
        with tempfile.TemporaryDirectory(prefix=f"seed-{seed}-") as folder:
            verdict = verdicts[seed] = judge(case, report_on(case, program, Path(folder)))
            if keep and (verdict.wrong or verdict.exceeded):
                shutil.copytree(folder, keep / str(seed), dirs_exist_ok=True)
    return verdicts


def shortfalls(verdicts: list[Verdict]) -> list[str]:
    """The requirements that these verdicts do not meet."""
    healthy = [each for each in verdicts if each.fault == HEALTHY]
    faulty = [each for each in verdicts if each.fault != HEALTHY]
    found = sum(not each.wrong for each in faulty)
    accused = sum(bool(each.wrong) for each in healthy)
    exceeded = sum(bool(each.exceeded) for each in faulty)
    unmet = []
    if found < LEAST_FOUND * len(faulty):
        unmet.append(f"only {found} of {len(faulty)} faults come first")
    if accused > math.ceil(MOST_ACCUSED * len(healthy)):
        unmet.append(f"{accused} of {len(healthy)} healthy servers are accused")
    if exceeded:
        unmet.append(f"{exceeded} of {len(faulty)} fixes save more than their bound")
    return unmet


def summary(verdicts: dict[int, Verdict], show: int) -> str:
    seeds = Counter(each.fault for each in verdicts.values())
    right = Counter(each.fault for each in verdicts.values() if not each.wrong)
    exceeded = Counter(each.fault for each in verdicts.values() if each.exceeded)
    lines = [f"{'Fault':16} {'Seeds':>6} {'Right':>6} {'Over the bound':>15}"]
    for fault in (*server.FAULTS, HEALTHY):
        lines.append(f"{fault:16} {seeds[fault]:6} {right[fault]:6} {exceeded[fault]:15}")
    failing = [(seed, each) for seed, each in verdicts.items() if each.wrong or each.exceeded]
    for seed, verdict in failing[:show]:
        case = case_of(seed)
        traits = [case.server.mode, f"{case.server.ranks} ranks"]
        traits += ["overlapped"] * case.server.overlap + ["lent stacks"] * case.lends
        if case.fault:
            saving, step = case.saving("decode", UNRECORDED)
            traits.append(f"{case.fault.place}, worth {saving:.0f} of {step:.0f} us")
        lines.append(f"\nseed {seed}: {verdict.fault} ({', '.join(traits)})")
        lines += [f"  {problem}" for problem in (verdict.wrong, verdict.exceeded) if problem]
    return "\n".join(lines)


def main() -> int:
    built = Path(__file__).resolve().parents[3] / "build/patch-executor"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("end", type=int, help="the seed after the last")
    parser.add_argument("--program", type=Path, default=built)
    parser.add_argument("--show", type=int, default=5, metavar="N", help="failing seeds to print")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep failing seeds' traces here")
    options = parser.parse_args()
    verdicts = check(range(options.first, options.end), options.program, options.keep)
    print(summary(verdicts, options.show))
    unmet = shortfalls(list(verdicts.values()))
    for line in unmet:
        print(f"FAILED: {line}")
    return 1 if unmet else 0


if __name__ == "__main__":
    sys.exit(main())
