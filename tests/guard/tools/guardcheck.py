"""Patch generated executors with rank-guard, and run each as three ranks before and after."""

import argparse
import collections
import multiprocessing
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ranks import world
from ranks.executor import Executor, generate

PROGRAM = Path(__file__).resolve().parents[3] / "build/patch-executor"
PATCHED_SHARE = 0.92  # Of the programs that are safe by construction.
# A safe program raises only this, from its own check of its inputs.
PLANNED = (None, "ValueError")


@dataclass(frozen=True)
class Verdict:
    seed: int
    size: int
    hazard: str | None
    harm: str | None  # What the guard does to this program, if it is put in without a thought.
    refusal: str | None
    fault: str | None  # Of the tool, or of the generator.


def patch(program: Path, executor: Executor, *more: str) -> "subprocess.CompletedProcess[str]":
    ranks = ",".join(map(str, executor.ranks))
    command = [str(program), "--source=-", "--patch=rank-guard", f"--ranks={ranks}", *more]
    if executor.vouched:
        command.append("--set=harmless=" + ",".join(executor.vouched))
    return subprocess.run(command, input=executor.source, capture_output=True, text=True)


def cause_of(done: "subprocess.CompletedProcess[str]") -> str | None:
    """The message of a proper refusal: one at a line, with a way out, that wrote nothing."""
    place, _, rest = done.stderr.partition(": error: rank-guard: ")
    if done.returncode != 1 or done.stdout or not place[-1:].isdigit() or "\nhelp: " not in rest:
        return None
    return rest.splitlines()[0]


def judge(program: Path, seed: int) -> Verdict:
    executor = generate(seed)
    before = world.run_everywhere(executor.source)
    harm = world.fault(before, world.run_everywhere(executor.naively_guarded), executor.ranks)
    done = patch(program, executor, "--output=-", "--no-receipt")

    refusal = fault = None
    if done.returncode != 0:
        refusal = cause_of(done)
        fault = None if refusal else f"exit {done.returncode}, and no refusal: {done.stderr}"
    elif done.stdout == executor.naively_guarded:
        fault = harm
    else:
        fault = world.fault(before, world.run_everywhere(done.stdout), executor.ranks)

    if not executor.hazard:
        raised = [one.raised for run in before.values() for one in run if one.raised not in PLANNED]
        if harm or raised:
            fault = f"the generator is wrong to call this safe: {harm or raised[0]}"
    return Verdict(seed, len(executor.marked), executor.hazard, harm, refusal, fault)


@dataclass
class Tally:
    verdicts: list[Verdict]

    def __post_init__(self) -> None:
        self.verdicts.sort(key=lambda verdict: verdict.size)
        self.safe = [verdict for verdict in self.verdicts if not verdict.hazard]
        self.hazardous = [verdict for verdict in self.verdicts if verdict.hazard]
        self.harmed = [verdict for verdict in self.hazardous if verdict.harm]
        self.timid = [verdict for verdict in self.safe if verdict.refusal]
        self.faults = [verdict for verdict in self.verdicts if verdict.fault]
        self.patched_share = 1 - len(self.timid) / max(1, len(self.safe))


def describe(verdict: Verdict) -> str:
    executor = generate(verdict.seed)
    listing = (f"{n:4} {line}" for n, line in enumerate(executor.source.splitlines(), start=1))
    title = f"seed {verdict.seed}, ranks {executor.ranks}, {verdict.hazard or 'safe'}"
    return "\n".join([f"--- {title}: {verdict.fault or verdict.refusal}", *listing])


def print_counts(tally: Tally) -> None:
    print(f"{'hazard':<32}{'programs':>9}{'harmful':>9}{'patched':>9}{'wrongly':>9}")
    by_hazard = collections.defaultdict(list)
    for verdict in tally.verdicts:
        by_hazard[verdict.hazard or "(safe)"].append(verdict)
    for hazard, group in sorted(by_hazard.items()):
        harmful = sum(bool(verdict.harm) for verdict in group)
        patched = sum(not verdict.refusal for verdict in group)
        wrongly = sum(bool(verdict.fault) for verdict in group)
        print(f"{hazard:<32}{len(group):>9}{harmful:>9}{patched:>9}{wrongly:>9}")
    print(f"\nwrong results: {len(tally.faults)} of {len(tally.verdicts)}")
    print(
        f"safe programs patched: {len(tally.safe) - len(tally.timid)} of {len(tally.safe)}"
        f" ({tally.patched_share:.1%})"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("end", type=int, help="the seed after the last")
    parser.add_argument("--program", type=Path, default=PROGRAM, help="the binary to check")
    parser.add_argument("--show", type=int, default=3, help="how many failing programs to print")
    options = parser.parse_args()
    with multiprocessing.Pool() as pool:
        seeds = range(options.first, options.end)
        tally = Tally(pool.map(partial(judge, options.program), seeds, chunksize=50))
    for verdict in tally.faults[: options.show] + tally.timid[: options.show]:
        print(describe(verdict), end="\n\n")
    print_counts(tally)
    return 1 if tally.faults or tally.patched_share < PATCHED_SHARE else 0


if __name__ == "__main__":
    sys.exit(main())
