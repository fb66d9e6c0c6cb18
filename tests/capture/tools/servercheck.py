"""Checks that captures do not change generated servers: servercheck.py FIRST_SEED END_SEED

Run it with a Python that has PyTorch. Each server runs patched and under captures, and then
unpatched for as many steps. Both runs must see the same.
"""

import argparse
import collections
import json
import os
import random
import select
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

HERE = Path(__file__).resolve().parent
SERVER = HERE / "servers/server.py"
AUTOGRAD = "torch.autograd.profiler"
# Each call that the helper makes into the profiler, and those inside which do its work.
PROFILER_CALLS = [
    ("torch.profiler", "supported_activities"),
    ("torch.profiler.profile", "__init__"),
    ("torch.profiler.profile", "start"),
    (AUTOGRAD, "_prepare_profiler"),
    (AUTOGRAD, "_enable_profiler"),
    ("torch.profiler.record_function", "__enter__"),
    ("torch.profiler.record_function", "__exit__"),
    ("torch.profiler.profile", "stop"),
    (f"{AUTOGRAD}.profile", "__exit__"),
    (AUTOGRAD, "_disable_profiler"),
    ("torch.profiler.profile", "export_chrome_trace"),
]
Shape = dict[str, Any]


def shape_of(seed: int) -> Shape:
    chance = random.Random(seed)
    faults = [(*call, when) for call in PROFILER_CALLS for when in ("before", "after")]
    fault = faults[seed // 2 % len(faults)] if seed % 2 else None
    steps = chance.choice(["loop", "loop", "pool", "asyncio", "a thread each"])
    shape: Shape = {
        "steps": steps,
        "main": chance.choice(["serves", "serves", "pause", "poll", "sleep", "join"]),
        "side threads": chance.choice([0, 0, 2]),
        "fork": chance.choice([None, None, "in a step", "between steps"]),
        "handlers": chance.random() < 0.5,
        "fault": fault,
        "own profiler": not fault and steps != "asyncio" and chance.random() < 0.3,
        "traffic": chance.choice(["steady"] * 8 + ["blocks", "polls"]),
        "flags": [it for it in ("--shapes", "--memory", "--no-stacks") if chance.random() < 0.3],
        "ends in a capture": chance.random() < 0.4,
        "ending": chance.choice([0, 3, "SIGTERM", "exception"]),
    }
    if chance.random() < 0.7 and "--no-stacks" not in shape["flags"]:
        shape["flags"].append("--lines")
    shape["graphs"] = chance.random() < 0.5
    return shape


class Harm(Exception):
    pass


class Launcher:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, HERE / "servers/launcher.py"],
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

    def kill_server(self) -> None:
        if self.pid:
            subprocess.run(["kill", f"-{signal.SIGKILL:d}", str(self.pid)], capture_output=True)
            self.wait()

    def close(self) -> None:
        self.process.communicate()


class Run:
    def __init__(self, folder: Path, shape: Shape, source: bytes, program: Path) -> None:
        self.folder, self.program, self.flags = folder, program, shape["flags"]
        folder.mkdir()
        (folder / "shape.json").write_text(json.dumps(shape))
        (folder / "server.py").write_bytes(source)
        (folder / "seen").touch()

    def seen(self, kind: str) -> list[Any]:
        lines = map(json.loads, (self.folder / "seen").read_text().split("\n")[:-1])
        return [line[1:] for line in lines if line[0] == kind]

    def results(self) -> list[str]:
        kinds = ("step", "main woke", "SIGURG", "ending")
        return sorted(json.dumps([kind, line]) for kind in kinds for line in self.seen(kind))

    def wait_until(self, what: str, condition: Callable[[], Any]) -> None:
        deadline = time.monotonic() + 60
        while not condition():
            if time.monotonic() > deadline:
                raise Harm(f"the server never {what}")
            time.sleep(0.02)

    def start_capture(self, *options: str) -> "subprocess.Popen[str]":
        command = [str(self.program), "capture", "--control=control", "--format=json"]
        return subprocess.Popen(
            [*command, "--timeout=60", *self.flags, *options],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    def capture(self) -> str:
        """Returns the error's message, if there was one. Afterwards no profiler may be running."""
        process = self.start_capture("--steps=6")
        report = json.loads(process.communicate()[0])
        later = len(self.seen("request")) + 1

        def states() -> list[bool]:
            return [state for number, state in self.seen("profiled") if number >= later]

        self.wait_until("went on", lambda: len(states()) >= 6)
        if any(states()):
            raise Harm("a profiler is left running")
        return str(report["error"]["message"]) if process.returncode else ""


def run_with_captures(run: Run, shape: Shape, launcher: Launcher) -> tuple[int, str]:
    launcher.start(run.folder)
    run.wait_until("began", lambda: run.seen("step") and list(run.folder.glob("control/process*")))
    error = run.capture()
    if bool(run.seen("fault")) != bool(shape["fault"]):
        raise Harm("the planted fault was not reached")
    if error and not (shape["fault"] and "the planted fault" in error):
        raise Harm(f"the capture failed: {error}")
    if again := run.capture():
        raise Harm(f"the next capture failed: {again}")
    last = run.start_capture("--steps=100000") if shape["ends in a capture"] else None
    if last:
        before = len(run.seen("profiled"))
        run.wait_until("recorded", lambda: any(on for _, on in run.seen("profiled")[before:]))
    (run.folder / "end").touch()
    status = launcher.wait()
    if last:
        last.communicate()
    return status, "first capture failed, for the planted cause" if error else "all captures worked"


def check(seed: int, program: Path, launcher: Launcher, folder: Path) -> str:
    """Returns what happened, or raises Harm."""
    shape = shape_of(seed)
    function = "async_step" if shape["steps"] == "asyncio" else "step"
    patch = ["--source", str(SERVER), "--output", "-", "--patch=live", f"--set=function={function}"]
    patch += ["--set=graphs=true"] * shape["graphs"]
    source = subprocess.run([program, *patch], check=True, capture_output=True).stdout
    captured = Run(folder / "captured", shape, source, program)
    try:
        status, outcome = run_with_captures(captured, shape, launcher)
        limit = len(captured.seen("request"))
        plain = Run(folder / "plain", {**shape, "limit": limit}, SERVER.read_bytes(), program)
        launcher.start(plain.folder)
        if (expected := launcher.wait()) != status:
            raise Harm(f"the exit status is {status}, and not {expected}")
        if changed := set(captured.results()) ^ set(plain.results()):
            raise Harm(f"the server saw something else: {sorted(changed)[:4]}")
    except Harm as harm:
        log = (captured.folder / "log").read_text(errors="replace")[-2000:]
        raise Harm(f"seed {seed}: {harm}\n{shape}\n{log}") from None
    finally:
        launcher.kill_server()
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int)
    parser.add_argument("--program", type=Path, default=HERE.parents[2] / "build/patch-executor")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    launcher = Launcher()
    counts: collections.Counter[str] = collections.Counter()
    for seed in range(options.first, options.end):
        with tempfile.TemporaryDirectory() as folder:
            try:
                counts[check(seed, options.program.resolve(), launcher, Path(folder))] += 1
            except Harm as harm:
                counts["harmed"] += 1
                print(harm, flush=True)
    launcher.close()
    for outcome, count in counts.most_common():
        print(f"{count:6}  {outcome}")
    return 1 if counts["harmed"] else 0


if __name__ == "__main__":
    sys.exit(main())
