"""What `watch` costs a server, and how its shares of time compare with py-spy's."""

import argparse
import gzip
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from capturing import Instant, Server, make_live, order, started
from measure import PROGRAM, ROOT, measure

ROUNDS, SECONDS = 15, 1


def step_lengths(ends: list[Instant], clock: str) -> list[float]:
    return [end[clock] - began[clock] for began, end in zip(ends, ends[1:])]


def one_round(server: Server, work: Path, env: dict[str, str]) -> dict[str, list[Instant]]:
    """The ends of the server's steps: before the command, while it runs, and while it watches."""
    order(server, "ends")
    time.sleep(SECONDS)
    alone = order(server, "ends")
    command = [str(PROGRAM), "watch", "-q", f"--seconds={SECONDS}"]
    path = subprocess.check_output(command, cwd=work, env=env, text=True).strip()
    asked = order(server, "ends")
    trace = json.loads(gzip.decompress((work / path).read_bytes()))
    start = trace["baseTimeNanoseconds"] / 1e9
    end = start + trace["patchExecutor"]["watch"]["end_ns"] / 1e9
    watched = [instant for instant in asked if start < instant["wall"] < end]
    return {"alone": alone, "asked": asked, "watched": watched}


def small_server(options: argparse.Namespace, work: Path) -> None:
    env = {**os.environ, "PATCH_EXECUTOR_CONTROL": str(work / "control"), "OMP_NUM_THREADS": "1"}
    source = Path(__file__).with_name("busy_server.py").read_text()
    # Or its own list of times would set off long collections.
    source = source.replace("    serve()\n", "    __import__('gc').freeze()\n    serve()\n")
    make_live(source, work / "server.py", "function=step")
    with started([options.python, "server.py"], work, env) as server:
        rounds = [one_round(server, work, env) for _ in range(ROUNDS)]
    print(f"\nA step while watched, over one just before; the load is {os.getloadavg()[0]:.1f}")

    def lengths(kind: str, clock: str) -> list[list[float]]:
        return [step_lengths(each[kind], clock) for each in rounds]

    for clock in "wall", "CPU":
        pairs = zip(lengths("alone", clock), lengths("watched", clock))
        ratios = sorted(statistics.median(after) / statistics.median(it) for it, after in pairs)
        spread = f"from {ratios[0]:.3f} to {ratios[-1]:.3f}"
        print(f"  median {clock} time: {statistics.median(ratios):.3f}, {spread}")
    # Other programs slow most steps of a busy machine, and leave the fastest alone.
    alone, watched = (sorted(sum(lengths(kind, "wall"), [])) for kind in ("alone", "watched"))
    fast, fast_watched = (steps[len(steps) // 20] * 1e6 for steps in (alone, watched))
    print(f"  5th percentile: {fast_watched / fast:.3f}, or {fast_watched:.0f} us over {fast:.0f}")
    # The helper can hold the interpreter's lock only for as long as its threads run.
    for kind in "alone", "asked":
        helper = [seconds for each in lengths(kind, "other threads") for seconds in each]
        share, longest = sum(helper) / (ROUNDS * SECONDS), max(helper) * 1000
        print(f"  {kind}, the helper takes {share:.1%} of a core, and {longest:.1f} ms in one step")


def hour(options: argparse.Namespace, work: Path) -> None:
    script = Path(__file__).with_name("simulated_hour.py")
    env = {**os.environ, "PYTHONPATH": str(ROOT / "runtime")}
    subprocess.run([options.python, script, work / "hour"], env=env, check=True)
    (cost,) = measure({"report": [PROGRAM, "trace", "report", work / "hour/trace.json"]}).values()
    print(f"Its report takes {cost.milliseconds / 1000:.1f} s and {cost.megabytes:.0f} MB")


def beside_py_spy(options: argparse.Namespace, work: Path) -> None:
    if not (options.cache and (options.cache / "py-spy").exists()):
        print("\nmicromamba is needed for vLLM and py-spy")
        return
    env = {
        **os.environ,
        "PYTHONPATH": f"{ROOT}/tests:{ROOT}/tests/capture",
        "TESTED_PROGRAM": str(PROGRAM),
    }
    site = options.cache / "vllm-package/lib/python3.11/site-packages"
    script, py_spy = ROOT / "tests/vllm/beside_py_spy.py", options.cache / "py-spy/bin/py-spy"
    command = [options.cache / "vllm/bin/python", script, site, py_spy, work]
    subprocess.run(command, env=env, check=True)
