"""How often `trace diff --fail-wall-above 5` fails a real server, unchanged and 20% slower."""

import argparse
import json
import os
import subprocess
import time
from collections import Counter
from pathlib import Path

from capturing import make_live, order, started
from measure import PROGRAM

STEPS = 20
PAIRS = 30
WARMING_SECONDS = 4
TURN = ["unchanged", "slower", "slower with fewer calls"]
VERSIONS = [*TURN * (PAIRS // 2), "unchanged"]


def take_captures(python: str, work: Path) -> None:
    env = {**os.environ, "PATCH_EXECUTOR_CONTROL": str(work / "control"), "OMP_NUM_THREADS": "1"}
    source = Path(__file__).with_name("changing_server.py").read_text()
    make_live(source, work / "server.py", "function=step")
    with started([python, "server.py"], work, env) as server:
        assert server.stdout
        for name, growth in json.loads(server.stdout.readline()).items():
            print(f"By its own clock, the step that is {name} takes {growth:.2f} times as long")
        time.sleep(WARMING_SECONDS)
        for number, version in enumerate(VERSIONS):
            order(server, version)
            command = [str(PROGRAM), "capture", "-q", f"--steps={STEPS}", f"--output={number}"]
            subprocess.run(command, cwd=work, env=env, check=True, stdout=subprocess.DEVNULL)


def count_failures(work: Path) -> None:
    """Of two unchanged captures, each is compared with the other and with the two between them."""
    pairs = []
    for first in range(0, len(VERSIONS) - 1, len(TURN)):
        group = range(first, first + len(TURN) + 1)
        pairs += [(end, other) for end in (first, group[-1]) for other in group if other != end]
    failed: Counter[str] = Counter()
    warned: Counter[str] = Counter()
    for before, after in pairs:
        command = [str(PROGRAM), "trace", "diff", str(before), str(after), "--fail-wall-above=5"]
        done = subprocess.run(command, cwd=work, capture_output=True, text=True)
        assert done.returncode in (0, 3), done.stderr
        failed[VERSIONS[after]] += done.returncode == 3
        warned[VERSIONS[after]] += "to tell" in done.stderr
    for version, count in sorted(failed.items()):
        print(f"{version}: {count} of {PAIRS} pairs fail, and {warned[version]} cannot be told")


def wall_limit(options: argparse.Namespace, work: Path) -> None:
    print(f"\ntrace diff --fail-wall-above 5, on captures of {STEPS} steps")
    take_captures(options.python, work)
    print(f"The machine's load was {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores")
    count_failures(work)
