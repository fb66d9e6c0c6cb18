"""What the live recipe costs a server: while idle, until a capture starts, and when it ends."""

import argparse
import contextlib
import gzip
import json
import os
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

from measure import PROGRAM
from windowing import ENGINE

ROUNDS = 11
STEPS = 10
Instant = dict[str, float]  # By the clocks "wall", "CPU" and "other threads".
Server = subprocess.Popen[str]


@dataclass
class Round:
    asked: float
    first_step: float
    last_step: float
    step_ends: list[Instant]
    bare: list[Instant]
    unrecorded: float


def make_live(source: str, path: Path, *settings: str) -> None:
    path.write_text(source)
    flags = [f"--set={setting}" for setting in settings]
    subprocess.run(
        [PROGRAM, "-q", "--source", path, "--in-place", "--patch=live", *flags],
        check=True,
        stdout=subprocess.DEVNULL,
    )


def idle_call(python: str, work: Path, env: dict[str, str]) -> None:
    make_live(ENGINE, work / "engine.py", "function=Engine.step", "stage=batch.stage")
    bare, live = map(float, subprocess.check_output([python, work / "engine.py"], env=env).split())
    print(f"\nAn idle call: {live:.0f} ns against {bare:.0f} ns bare, {live - bare:.0f} ns more")


def order(server: Server, words: str) -> Any:
    assert server.stdin and server.stdout
    print(words, file=server.stdin, flush=True)
    return json.loads(server.stdout.readline())


def recorded_span(path: Path) -> tuple[float, float]:
    """When the first recorded step began and the last one ended, by the wall clock."""
    trace = json.loads(gzip.decompress(path.read_bytes()))
    steps = [event for event in trace["traceEvents"] if event.get("name", "").startswith("step ")]
    assert len(steps) == STEPS
    base = trace["baseTimeNanoseconds"] / 1e9
    return (
        base + min(step["ts"] for step in steps) / 1e6,
        base + max(step["ts"] + step["dur"] for step in steps) / 1e6,
    )


def pause(taken: Round, clock: str) -> float:
    """The time lost after the last recorded step, in steps over five times as long as usual."""
    ends = taken.step_ends
    gaps = {began["wall"]: end[clock] - began[clock] for began, end in zip(ends, ends[1:])}
    usual = statistics.median(gaps.values())
    return sum(
        gap - usual for began, gap in gaps.items() if began > taken.last_step and gap > 5 * usual
    )


def one_round(server: Server, work: Path, env: dict[str, str]) -> Round:
    """The server times its own steps, so the helper's word for the pause is not needed."""
    order(server, "ends")
    time.sleep(0.3)
    asked = time.time()
    path = subprocess.check_output(
        [PROGRAM, "capture", "-q", f"--steps={STEPS}"], cwd=work, env=env, text=True
    )
    time.sleep(0.2)  # Whatever the helper tidies up afterwards counts too.
    ends = order(server, "ends")
    first, last = recorded_span(work / path.strip())
    with gzip.open(work / path.strip()) as trace:
        unrecorded = json.load(trace)["patchExecutor"]["unrecorded_wall_ns"]["unknown"] / 1e9
    return Round(asked, first, last, ends, order(server, f"bare {STEPS}"), unrecorded)


def timing_ratio(taken: Round) -> float:
    """The helper's figure for a step, over the server's own from before it was asked."""
    ends = [end["wall"] for end in taken.step_ends if end["wall"] < taken.asked]
    return taken.unrecorded / statistics.median(end - began for began, end in zip(ends, ends[1:]))


def hot_loop(python: str, work: Path, env: dict[str, str]) -> None:
    """What `--lines` adds for a loop of a million turns in the step."""
    source = Path(__file__).with_name("busy_server.py").read_text()
    head = "def step() -> None:\n"
    costs = []
    for turns in [0, 10**6]:
        loop = f"    for turn in range({turns}):\n        turn += 1\n"
        looping = source.replace(head, head + loop)
        make_live(looping, work / "server.py", "function=step")
        with started([python, "server.py"], work, env) as server:
            order(server, "ends")
            command = [str(PROGRAM), "capture", "-q", "--steps=1", "--lines"]
            path = subprocess.check_output(command, cwd=work, env=env, text=True).strip()
        text = gzip.decompress((work / path).read_bytes())
        events = json.loads(text)["traceEvents"]
        steps = sorted((it["ts"], it["dur"]) for it in events if it["name"].startswith("step "))
        costs.append((steps[1][1] / 1000, len(text) / 1e6))
    milliseconds, megabytes = (after - before for before, after in zip(*costs))
    print(f"A million turns add {milliseconds:.0f} ms and {megabytes:.1f} MB with --lines")


def print_pauses(rounds: list[Round], clock: str) -> None:
    ours = statistics.median(pause(each, clock) for each in rounds)
    exported, freed = (
        statistics.median(each.bare[until][clock] - each.bare[0][clock] for each in rounds)
        for until in (1, 2)
    )
    print(
        f"  {clock} time: {ours * 1000:.0f} ms, which is {ours / exported:.2f} times a bare stop() "
        f"and export, and {ours / freed:.2f} times that with the freeing of its events"
    )


@contextlib.contextmanager
def started(command: list[str], work: Path, env: dict[str, str]) -> Iterator[Server]:
    with subprocess.Popen(
        command,
        cwd=work,
        env=env,
        text=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as server:
        try:
            yield server
        finally:
            server.kill()


def take_rounds(command: list[str], count: int, work: Path, env: dict[str, str]) -> list[Round]:
    with started(command, work, env) as server:
        return [one_round(server, work, env) for _ in range(count)]


def live(options: argparse.Namespace, work: Path) -> None:
    env = {**os.environ, "PATCH_EXECUTOR_CONTROL": str(work / "control"), "OMP_NUM_THREADS": "1"}
    idle_call(options.python, work, env)
    source = Path(__file__).with_name("busy_server.py").read_text()
    make_live(source, work / "server.py", "function=step")
    # PyTorch's profiler imports the compiler's settings, unless the server has done so.
    server = [options.python, "server.py"]
    without_compiler = take_rounds(server, 1, work, env)
    rounds = take_rounds([*server, "torch._inductor.config"], ROUNDS, work, env)

    cold, *starts = ((each.first_step - each.asked) * 1000 for each in without_compiler + rounds)
    print("From running capture to the first recorded step:")
    print(f"  median {statistics.median(starts):.0f} ms, at most {max(starts):.0f} ms")
    print(f"  {cold:.0f} ms for the first capture of a server that has not loaded torch._inductor")
    print(f"The pause for a trace of {(work / 'bare.json').stat().st_size / 1e6:.0f} MB:")
    print_pauses(rounds, "wall")
    print_pauses(rounds, "CPU")
    ratios = sorted(map(timing_ratio, rounds))
    print(
        f"unrecorded_wall_ns over the server's own median step: {statistics.median(ratios):.2f}, "
        f"from {ratios[0]:.2f} to {ratios[-1]:.2f}"
    )
    hot_loop(options.python, work, env)
