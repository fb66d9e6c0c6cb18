"""Timing whole processes, and printing tables."""

import json
import shlex
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = ROOT / "build/patch-executor"
STATIC = ROOT / "build-static/patch-executor"
Command = Sequence[object]


@dataclass
class Cost:
    milliseconds: float
    megabytes: float


def shell_words(command: Command) -> str:
    return shlex.join(map(str, command))


def measure(commands: dict[str, Command], prepare: Command = ("true",)) -> dict[str, Cost]:
    """The median time and the peak memory of each. They take turns, so drift hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    peaks = {}
    with tempfile.NamedTemporaryFile("r") as result:
        for name, command in commands.items():
            subprocess.run(list(map(str, prepare)), check=True)
            subprocess.run(
                ["/usr/bin/time", "-o", result.name, "-f", "%M", *map(str, command)],
                check=True,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            peaks[name] = int(Path(result.name).read_text()) / 1024
        for _ in range(5):
            for name, command in commands.items():
                if sum(times[name]) > 15:
                    continue
                runs = max(1, min(40, int(0.4 / times[name][0]))) if times[name] else 1
                subprocess.run(
                    [
                        "hyperfine",
                        "-N",
                        f"--runs={runs}",
                        "--export-json",
                        result.name,
                        "--prepare",
                        shell_words(prepare),
                        shell_words(command),
                    ],
                    check=True,
                    capture_output=True,
                )
                times[name] += json.loads(Path(result.name).read_text())["results"][0]["times"]
    return {name: Cost(statistics.median(times[name]) * 1000, peaks[name]) for name in commands}


def print_costs(title: str, costs: dict[str, Cost], baseline: str) -> None:
    print(f"\n{title}\n{'':<24}{'ms':>10}{'MB':>8}  time / {baseline}")
    for name, cost in costs.items():
        ratio = cost.milliseconds / costs[baseline].milliseconds
        print(
            f"{name:<24}{cost.milliseconds:>10.1f}{cost.megabytes:>8.1f}{ratio:>10.2f}", flush=True
        )
