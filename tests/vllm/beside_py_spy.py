"""For ./dev bench: `watch` and py-spy on one vLLM. beside_py_spy.py SITE PY_SPY FOLDER"""

import collections
import contextlib
import io
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from support import read_trace, report
from vllm_server import Installation, Server, Setup
from vllm_traffic import LONG

SECONDS = 30
ROUNDS, ROUND_SECONDS = 7, 2
LEAST_SHARE = 0.1
PLANTED = ("rank_waiting_requests", "ban_phrases", "scan_for_secrets")
STATES = ("<running Python>", "<in native code>", "<blocked>")


def function_of(path, name):
    return f"{name} ({Path(path).name})"


def watch(server, seconds):
    options = [f"--control={server.control}", f"--output={server.folder / 'traces'}"]
    return report("watch", *options, f"--seconds={seconds}")["traces"]


def shares(weighted_stacks):
    """For each thread and function, the share of the thread's time in which it is on the stack."""
    times, totals = collections.Counter(), collections.Counter()
    for thread, stack, weight in weighted_stacks:
        totals[thread] += weight
        times.update({(thread, function): weight for function in stack})
    return {key: weight / totals[key[0]] for key, weight in times.items()}


def our_stacks(trace):
    events = [event for event in read_trace(trace["path"]) if event.get("cat") == "python_function"]
    stack = []
    for event in sorted(events, key=lambda event: (event["tid"], event["ts"])):
        stack = [it for it in stack if it["tid"] == event["tid"]]
        stack = [it for it in stack if it["ts"] + it["dur"] > event["ts"]] + [event]
        if event["name"] in STATES:
            frames = (re.fullmatch(r"(.*)\(\d+\): (.*)", it["name"]) for it in stack)
            yield event["tid"], [function_of(*it.groups()) for it in frames if it], event["dur"]


def py_spys_stacks(path):
    for line in path.read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        thread, *frames = stack.split(";")
        frames = (re.fullmatch(r"(.*?) \((.*?)(?::\d+)?\)", frame) for frame in frames)
        # `watch` leaves the helper's own frames out.
        frames = [it for it in frames if it and not re.search("<patch-executor>|null$", it[2])]
        functions = [function_of(it[2], it[1]) for it in frames]
        yield int(re.search(r"\((\d+)\)", thread)[1]), functions, int(count)


def compare(server, py_spy, *faults):
    processes = report("capture", "--list", f"--control={server.control}")["processes"]
    outputs = {it["pid"]: server.folder / f"{it['pid']}.txt" for it in processes if it["steps"]}
    command = [py_spy, "record", "--idle", "--threads", "--format=raw", f"--duration={SECONDS}"]
    with server.planted(*faults), server.steady_traffic():
        spies = [
            subprocess.Popen([*command, f"--pid={pid}", "-o", path], stdout=subprocess.DEVNULL)
            for pid, path in outputs.items()
        ]
        traces = watch(server, SECONDS)
        assert [spy.wait() for spy in spies] == [0] * len(spies), "py-spy failed"
    print(f"\nWith {' and '.join(faults)} planted, at a load of {os.getloadavg()[0]:.1f}:")
    for trace in traces:
        ours, theirs = shares(our_stacks(trace)), shares(py_spys_stacks(outputs[trace["pid"]]))
        print_shares(trace["role"], ours, theirs)


def print_shares(role, ours, theirs):
    threads = {thread for thread, _ in ours}
    pairs = [
        (ours.get(key, 0), theirs.get(key, 0), key[1])
        for key in {*ours, *theirs}
        if key[0] in threads and max(ours.get(key, 0), theirs.get(key, 0)) > LEAST_SHARE
    ]
    pairs.sort(key=lambda pair: -abs(pair[0] - pair[1]))
    close = sum(abs(our - their) <= 0.05 for our, their, _ in pairs)
    print(f"  {role}: {close} of {len(pairs)} functions with over 10% are within 5 points")
    for index, (our, their, function) in enumerate(pairs):
        if index < 3 or function.split()[0] in PLANTED:
            print(f"    watch {our:4.0%}  py-spy {their:4.0%}  {function}")


def print_cost(server):
    """With one request, the gap between two of its tokens is a step."""
    alone, watched = [], []
    with server.steady_traffic(LONG) as traffic:
        for _ in range(ROUNDS):
            for gaps, wait in (alone, time.sleep), (watched, lambda it: watch(server, it)):
                first = len(traffic.gaps)
                wait(ROUND_SECONDS)
                gaps.append(traffic.gaps[first:])
    # Steps get longer with the context, so each watch is compared with the times around it.
    medians = [list(map(statistics.median, gaps)) for gaps in (alone, watched)]
    ratios = sorted(2 * it / (a + b) for a, it, b in zip(medians[0], medians[1], medians[0][1:]))
    print(f"\nvLLM's median step while watched, at a load of {os.getloadavg()[0]:.1f}:")
    spread = f"from {ratios[0]:.3f} to {ratios[-1]:.3f}"
    print(f"  {statistics.median(ratios):.3f} times as long, {spread}")
    longest = [statistics.median(map(max, gaps)) * 1000 for gaps in (watched, alone)]
    print(f"  the longest of a round is {longest[0]:.1f} ms, and {longest[1]:.1f} ms alone")


def main(site, py_spy, folder):
    installation = Installation(Path(site), Path(folder))
    with installation.patched(), contextlib.ExitStack() as running:
        server = running.enter_context(Server(installation, Setup(1, is_compiled=False)))
        print_cost(server)
        compare(server, py_spy, "scheduler", "logits")
        compare(server, py_spy, "detokenizer")
        with contextlib.redirect_stdout(io.StringIO()):  # It prints its log as it stops.
            running.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
