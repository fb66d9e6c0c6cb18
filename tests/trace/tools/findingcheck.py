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

from accountcheck import account_faults
from simulator import server
from simulator.cases import Case, case_of
from simulator.timing import UNRECORDED, Costs

HEALTHY = "healthy"
KINDS = {
    server.HOST_WORK: {"host-work"},
    server.SYNC: {"sync"},
    server.LAUNCHES: {"launch-bound", "small-kernels"},
    server.SLOW_LAYER: {"slow-layer"},
    server.SLOW_KERNEL: {"slow-kernel"},
    server.COMMUNICATION: {"communication"},
    server.LATE_RANK: {"straggler"},
    server.STALL: {"stall"},
    server.RECOMPILE: {"recompile"},
    server.GRAPH_MISS: {"graph-miss"},
    server.GRAPH_PADDING: {"graph-padding"},
    server.OTHER_PROCESS: {"other-process"},
    server.HOST_GAP: {"host-gap"},
    server.SLOW_DEVICE: {"slow-device"},
    server.SMALL_GRID: {"small-grid"},
    server.AVOIDABLE: {"avoidable"},
    server.DRAINED_QUEUE: {"sync"},
}
# A healthy server has collectives and small kernels too. Any other finding accuses it falsely.
TRUE_OF_ANY_SERVER = {"communication", "small-kernels"}
SIZE_FACTOR = 2  # A finding's time must be within this factor of what its fix saves.
ROUNDING = 0.01  # Of the times in a trace, in microseconds.
LEAST_FOUND = 0.95
LEAST_WELL_SIZED = 0.95
MOST_ACCUSED = 0.02

Json = dict[str, Any]


@dataclass
class Verdict:
    """`wrong`, `missized` and `unbalanced` say what failed, and are empty if nothing did."""

    fault: str
    wrong: str = ""
    missized: str = ""
    unbalanced: str = ""

    def problems(self) -> list[str]:
        return [each for each in (self.wrong, self.missized, self.unbalanced) if each]


def describe(finding: Json) -> str:
    place = f"{finding['kind']} at {finding['code']}"
    return f"{place}, {finding['ns'] / 1000:.0f} us of {finding['stage']}"


def accusation(report: Json) -> str:
    if report.get("straggler"):
        return f"rank {report['straggler']['rank']} is named as late"
    findings = [each for part in (report, *report["traces"]) for each in part["findings"]]
    false = [describe(each) for each in findings if each["kind"] not in TRUE_OF_ANY_SERVER]
    return "; ".join(dict.fromkeys(false))


def right_kinds(case: Case) -> set[str]:
    """Of several waits in a row, all but the first find the device idle, and are host work."""
    fault = case.fault
    assert fault
    if fault.kind != server.SYNC or round(fault.size) == 1:
        return KINDS[fault.kind]
    is_for_results = fault.place == "sampler" and not case.server.overlap
    return {"host-work"} if is_for_results else {"host-work", "sync"}


def wrong_size(case: Case, finding: Json, ns: int) -> str:
    stage = finding["stage"]
    least = most = case.saving(stage, UNRECORDED)[0]
    # Without the true time of these steps, the report knows only the host that recording slows.
    if not case.server.is_timed or stage != "decode" or finding["may_save_less"]:
        least, most = sorted([least, case.saving(stage, Costs(case.server.slowdown))[0]])
    if least / SIZE_FACTOR <= ns / 1000 <= most * SIZE_FACTOR:
        return ""
    return f"it claims {ns / 1000:.0f} us of {stage}, but the fix saves {least:.0f} to {most:.0f}"


def judge(case: Case, report: Json) -> Verdict:
    fault = case.fault
    if not fault:
        return Verdict(HEALTHY, accusation(report))
    findings, kinds, culprits = report["findings"], right_kinds(case), case.culprits()

    def is_right(finding: Json) -> bool:
        return finding["kind"] in kinds and (culprits is None or finding["code"] in culprits)

    if not findings or not is_right(findings[0]):
        first = describe(findings[0]) if findings else "nothing"
        expected = " or ".join(sorted(kinds)) + (f" at {min(culprits)}" if culprits else "")
        return Verdict(fault.kind, f"first is {first}, and not {expected}")
    late = (report["straggler"] or {}).get("rank")
    if fault.kind in (server.LATE_RANK, server.SLOW_DEVICE) and late != fault.rank:
        return Verdict(fault.kind, f"rank {fault.rank} is late, but the report names {late}")
    path, stage = findings[0]["path"], findings[0]["stage"]
    trace = next(each for each in report["traces"] if each["path"] == path)
    # One fix may remove several findings, as when a function both waits and works.
    ns = sum(each["ns"] for each in trace["findings"] if is_right(each) and each["stage"] == stage)
    return Verdict(fault.kind, missized=wrong_size(case, findings[0], max(ns, findings[0]["ns"])))


def imbalance(case: Case, report: Json) -> str:
    faults = account_faults(report)
    for rank, trace in enumerate(report["traces"]):
        total, time = sum(trace["account"].values()) / 1000, case.recorded_time(rank)
        if abs(total - time) > ROUNDING:
            faults.append(f"rank {rank} ran for {time:.3f} us, but its account has {total}")
    return faults[0] if faults else ""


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
            report = report_on(case, program, Path(folder))
            verdict = verdicts[seed] = judge(case, report)
            verdict.unbalanced = imbalance(case, report)
            if keep and verdict.problems():
                shutil.copytree(folder, keep / str(seed), dirs_exist_ok=True)
    return verdicts


def shortfalls(verdicts: list[Verdict]) -> list[str]:
    """The requirements that these verdicts do not meet."""
    healthy = [each for each in verdicts if each.fault == HEALTHY]
    faulty = [each for each in verdicts if each.fault != HEALTHY]
    found = sum(not each.wrong for each in faulty)
    accused = sum(bool(each.wrong) for each in healthy)
    well_sized = found - sum(bool(each.missized) for each in faulty)
    unbalanced = sum(bool(each.unbalanced) for each in verdicts)
    unmet = []
    if found < LEAST_FOUND * len(faulty):
        unmet.append(f"only {found} of {len(faulty)} faults come first")
    if well_sized < LEAST_WELL_SIZED * found:
        unmet.append(f"only {well_sized} of {found} findings are near what their fix saves")
    if accused > math.ceil(MOST_ACCUSED * len(healthy)):
        unmet.append(f"{accused} of {len(healthy)} healthy servers are accused")
    if unbalanced:
        unmet.append(f"{unbalanced} accounts do not add up")
    return unmet


def summary(verdicts: dict[int, Verdict], show: int) -> str:
    seeds = Counter(each.fault for each in verdicts.values())
    right = Counter(each.fault for each in verdicts.values() if not each.wrong)
    missized = Counter(each.fault for each in verdicts.values() if each.missized)
    lines = [f"{'Fault':16} {'Seeds':>6} {'Right':>6} {'Wrong size':>11}"]
    for fault in (*server.FAULTS, HEALTHY):
        lines.append(f"{fault:16} {seeds[fault]:6} {right[fault]:6} {missized[fault]:11}")
    failing = [(seed, each) for seed, each in verdicts.items() if each.problems()]
    for seed, verdict in failing[:show]:
        case = case_of(seed)
        traits = [case.server.mode, f"{case.server.ranks} ranks"]
        traits += ["overlapped"] * case.server.overlap + ["lent stacks"] * case.lends
        traits += ["timed"] * case.server.is_timed + ["cold"] * bool(case.server.first_use)
        if case.fault:
            saving, step = case.saving("decode", UNRECORDED)
            traits.append(f"{case.fault.place}, worth {saving:.0f} of {step:.0f} us")
        lines.append(f"\nseed {seed}: {verdict.fault} ({', '.join(traits)})")
        lines += [f"  {problem}" for problem in verdict.problems()]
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
