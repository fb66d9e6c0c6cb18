"""Checks that captures and watches change no generated server: servercheck.py FIRST_SEED END_SEED

Run it with a Python that has PyTorch. Each server runs patched, under a watch and captures, and
then unpatched for as many steps. Both runs must see the same.
servers/shapes.py says which server a seed gives.
"""

import argparse
import collections
import functools
import json
import os
import queue
import re
import select
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable

from servers.shapes import DEVICE_SECONDS, KINDS, Shape, kind_of, shape_of

HERE = Path(__file__).resolve().parent
SERVER = HERE / "servers/server.py"
MOST_GROWTH_MEGABYTES = 250  # Stopping takes about 1.5 s for this much.
# A capture may be refused for the sake of the server's own hooks, if it says so.
HOOKS = {"profile-function": "profile function", "monitoring-tool": "monitoring"}


class Harm(Exception):
    pass


class Launcher:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-m", "servers.launcher"],
            cwd=HERE,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.pid = 0

    def read_number(self) -> int:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], 120)[0]:
            raise Harm("the server hangs")
        return int(self.process.stdout.readline())

    def start(self, folder: Path) -> None:
        assert self.process.stdin
        self.process.stdin.write(f"{folder}\n".encode())
        self.pid = self.read_number()

    def wait(self) -> int:
        status, self.pid = self.read_number(), 0
        return status

    def check_alive(self) -> None:
        if select.select([self.process.stdout], [], [], 0)[0]:
            raise Harm(f"the server ended early, with status {self.wait()}")

    def peak_megabytes(self) -> int:
        self.check_alive()
        found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{self.pid}/status").read_text())
        if not found:
            raise Harm("the server ended early")
        return int(found[1]) >> 10

    def kill_server(self) -> None:
        if self.pid:
            subprocess.run(["kill", f"-{signal.SIGKILL:d}", str(self.pid)], capture_output=True)
            self.wait()

    def close(self) -> None:
        self.process.communicate()


class Run:
    """Starts a server in the folder."""

    def __init__(
        self, folder: Path, shape: Shape, source: bytes, program: Path, launcher: Launcher
    ) -> None:
        self.folder, self.shape, self.program, self.launcher = folder, shape, program, launcher
        folder.mkdir()
        (folder / "shape.json").write_text(json.dumps(shape))
        (folder / "server.py").write_bytes(source)
        (folder / "seen").touch()
        launcher.start(folder)

    def seen(self, kind: str) -> list[Any]:
        lines = map(json.loads, (self.folder / "seen").read_text().split("\n")[:-1])
        return [line[1:] for line in lines if line[0] == kind]

    def results(self) -> list[str]:
        kinds = ("step", "main woke", "SIGURG", "kind", "ending")
        return sorted(json.dumps([kind, line]) for kind in kinds for line in self.seen(kind))

    def wait_until(self, what: str, condition: Callable[[], Any]) -> None:
        deadline = time.monotonic() + 60
        while not condition():
            self.launcher.check_alive()
            if time.monotonic() > deadline:
                raise Harm(f"the server never {what}")
            time.sleep(0.02)

    def start_capture(self, *options: str) -> "subprocess.Popen[str]":
        return self.start("capture", "--timeout=60", *self.shape["flags"], *options)

    def start(self, *command: str) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            [str(self.program), *command, "--control=control", "--format=json"],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    def check_nothing_is_left(self) -> None:
        later = len(self.seen("request")) + 1

        def states(kind: str) -> list[bool]:
            return [state for number, state in self.seen(kind) if number >= later]

        self.wait_until("went on", lambda: len(states("profiled")) >= 6)
        if any(states("profiled")):
            raise Harm("a profiler is left running")
        if any(states("changed")):
            raise Harm("the switch interval or the garbage collector is left changed")

    def watch(self) -> None:
        """It is long enough for a slice of each kind."""
        process = self.start("watch", "--seconds=0.5")
        report = json.loads(process.communicate()[0])
        if process.returncode:
            raise Harm(f"the watch failed: {report['error']['message']}")

    def capture(self) -> str:
        """Returns the error's message, if there was one."""
        size = self.launcher.peak_megabytes()
        process = self.start_capture("--steps=6")
        report = json.loads(process.communicate()[0])
        self.check_nothing_is_left()
        traces = report.get("traces", [])
        if process.returncode:
            notes = [note for trace in traces for note in trace["notes"]]
            return "; ".join([report["error"]["message"], *notes])
        if self.shape["kind"] == "spinning":
            self.check_cost(traces[0]["pause_seconds"], self.launcher.peak_megabytes() - size)
        if self.shape["kind"] == "overlap":
            self.check_true_time(traces[0]["path"])
        return ""

    def check_cost(self, pause: float, growth: int) -> None:
        """The growth tells how much was recorded. The pause also depends on the machine's load."""
        if growth > MOST_GROWTH_MEGABYTES:
            raise Harm(f"the server paused for {pause:.1f} s, and grew by {growth} MB")

    def check_true_time(self, trace: str) -> None:
        """A prefill may have no true time, but it must not get that of the decode before it."""
        command = [str(self.program), "trace", "report", "--format=json", trace]
        done = subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        stages = json.loads(done.stdout)["traces"][0]["stages"]
        times = {row["stage"]: row["unrecorded_wall_ns"] for row in stages}
        if "prefill" not in times:
            raise Harm("the trace has no prefill")
        if times["prefill"] and times["prefill"] / 1e9 < DEVICE_SECONDS["prefill"] / 2:
            truth, given = DEVICE_SECONDS["prefill"] * 1e3, times["prefill"] / 1e6
            raise Harm(f"a prefill of {truth:.0f} ms is given as {given:.1f} ms")


def capture_beside_its_profiler(run: Run) -> str:
    """The capture must be refused, and the server's own profiler must then run to its end."""
    error = run.capture()
    (run.folder / "go").touch()
    run.wait_until("ended its profiler", lambda: not (run.folder / "go").exists())
    if "another profiler" not in error:
        raise Harm(f"the capture was not refused for the server's profiler: {error or 'it ran'}")
    return "first capture refused, for the server's profiler"


def is_refused_for_a_hook(run: Run, error: str) -> bool:
    return run.shape["kind"] in HOOKS and HOOKS[run.shape["kind"]] in error


def capture_first(run: Run) -> str:
    """This capture meets the planted fault, if there is one. Returns what happened."""
    error, fault = run.capture(), run.shape["fault"]
    if is_refused_for_a_hook(run, error):
        return "refused, for the server's hook"
    if bool(run.seen("fault")) != bool(fault):
        raise Harm("the planted fault was not reached")
    if error and not (fault and "the planted fault" in error):
        raise Harm(f"the capture failed: {error}")
    return "first capture failed, for the planted cause" if error else "all captures worked"


def run_with_captures(run: Run) -> tuple[int, str]:
    run.wait_until("began", lambda: run.seen("step") and list(run.folder.glob("control/process*")))
    run.watch()
    has_profiler = run.shape["kind"] == "frozen-profiler"
    outcome = capture_beside_its_profiler(run) if has_profiler else capture_first(run)
    error = run.capture()
    if error and not is_refused_for_a_hook(run, error):
        raise Harm(f"the next capture failed: {error}")
    ends_in_a_capture = run.shape["ends in a capture"] and not error
    last = run.start_capture("--steps=100000") if ends_in_a_capture else None
    if last:
        before = len(run.seen("profiled"))

        def has_recorded() -> bool:
            is_over = bool(last and last.poll() == 0)  # A fork can end it at its first step.
            return is_over or any(on for _, on in run.seen("profiled")[before:])

        run.wait_until("recorded", has_recorded)
    else:
        last, before = run.start("watch", "--seconds=600"), len(run.seen("changed"))
        run.wait_until("was watched", lambda: any(it for _, it in run.seen("changed")[before:]))
    (run.folder / "end").touch()
    status = run.launcher.wait()
    last.communicate()
    return status, outcome


@functools.cache
def patched_server(program: Path, *settings: str) -> bytes:
    command = [str(program), "--source", str(SERVER), "--output", "-", "--patch=live"]
    command += [f"--set={setting}" for setting in settings]
    return subprocess.run(command, check=True, capture_output=True).stdout


def check(seed: int, program: Path, launcher: Launcher, folder: Path) -> str:
    """Returns what happened, or raises Harm."""
    shape = shape_of(seed)
    settings = ["function=async_step" if shape["steps"] == "asyncio" else "function=step"]
    settings += ["graphs=true"] * shape["graphs"]
    settings += ["stage=stage_of(number)"] * (shape["kind"] == "overlap")
    source = patched_server(program, *settings)
    captured = Run(folder / "captured", shape, source, program, launcher)
    try:
        status, outcome = run_with_captures(captured)
        unpatched = {**shape, "limit": len(captured.seen("request"))}
        plain = Run(folder / "plain", unpatched, SERVER.read_bytes(), program, launcher)
        if (expected := launcher.wait()) != status:
            raise Harm(f"the exit status is {status}, and not {expected}")
        if changed := set(captured.results()) ^ set(plain.results()):
            raise Harm(f"the server saw something else: {sorted(changed)[:4]}")
    except Harm as harm:
        log = (captured.folder / "log").read_text(errors="replace")[-2000:]
        raise Harm(f"seed {seed}, {shape['kind']}: {harm}\n{shape}\n{log}") from None
    finally:
        launcher.kill_server()
    return outcome


def check_all(seeds: list[int], program: Path, jobs: int) -> list[str]:
    """Returns what happened to each server, and prints each harm as it is found."""
    launchers: queue.Queue[Launcher] = queue.Queue()
    for _ in range(jobs):
        launchers.put(Launcher())

    def outcome_of(seed: int) -> str:
        launcher = launchers.get()
        try:
            with tempfile.TemporaryDirectory() as folder:
                return check(seed, program, launcher, Path(folder))
        except Harm as harm:
            print(harm, flush=True)
            return "harmed"
        finally:
            launchers.put(launcher)

    try:
        with ThreadPoolExecutor(jobs) as pool:
            return list(pool.map(outcome_of, seeds))
    finally:
        for _ in range(jobs):
            launchers.get().close()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int)
    parser.add_argument("--program", type=Path, default=HERE.parents[2] / "build/patch-executor")
    parser.add_argument("--kind", choices=KINDS, action="append", help="only seeds of this kind")
    parser.add_argument("--jobs", type=int, default=1, help="how many servers run at once")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    kinds = options.kind or KINDS
    seeds = [seed for seed in range(options.first, options.end) if kind_of(seed) in kinds]
    if not seeds:
        parser.error("no seed in that range gives such a server")
    outcomes = check_all(seeds, options.program.resolve(), options.jobs)
    counts = collections.Counter(zip(map(kind_of, seeds), outcomes))
    for (kind, outcome), count in sorted(counts.items()):
        print(f"{count:6}  {kind:18}{outcome}")
    print(f"{outcomes.count('harmed')} of {len(outcomes)} servers were harmed")
    return 1 if "harmed" in outcomes else 0


if __name__ == "__main__":
    sys.exit(main())
