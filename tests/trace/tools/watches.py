"""Writes the traces of a watch of an imagined server, whose every moment is known."""

import json
import random
from pathlib import Path
from typing import Any, Optional, Union

MS = 1_000_000
TICK, SLICE = 10 * MS, 250 * MS
PYTHON, NATIVE, BLOCKED = "<running Python>", "<in native code>", "<blocked>"
THREAD, SIDE_THREAD = 700, 701
LOOP = "engine/core.py(5): run"

# Stacks, from the outermost level to the thread's state.
Stack = tuple[str, ...]
MODEL = (LOOP, "engine/models/llama.py(30): forward", "line 33", NATIVE)
IDLE = (LOOP, "line 7", "queue.py(154): get", BLOCKED)
WAITING = (LOOP, "vllm/shm_broadcast.py(400): dequeue", "line 410", PYTHON)
EVENT_LOOP = ("api.py(1): main", "line 2", "asyncio/runners.py(86): run", BLOCKED)


def code(function: str, state: str = PYTHON, line: int = 21) -> Stack:
    return (LOOP, f"engine/parts.py(20): {function}", f"line {line}", state)


class Process:
    """Say what its stepping thread does, in order, and then `write` it."""

    def __init__(self, role: str = "worker", rank: Optional[int] = None, seed: int = 0) -> None:
        self.role, self.rank = role, rank
        self.chance = random.Random(seed)
        self.now = self.steps = 0
        self.events: list[tuple[Union[int, str], str, int, int]] = []
        self.stays: list[tuple[int, int, Stack, bool]] = []
        self.own_ns = {"cpu": 0, "queued": 0}
        self.side_stack: Optional[Stack] = None
        self.side_share = 1.0  # Of the time, in which that thread runs.

    def is_short(self, time: Optional[int] = None) -> bool:
        return bool((self.now if time is None else time) // SLICE % 2)

    def mark(self, track: str, name: str, ms: float = 0) -> None:
        self.events.append((track, name, self.now, self.now + int(ms * MS)))

    def step(self, stage: str = "decode", **batch: int) -> None:
        self.steps += 1
        self.mark("steps", f"step {self.steps} {stage}".strip(), 0.001)
        if batch:
            self.mark("steps", " ".join(["batch", *(f"{key}={n}" for key, n in batch.items())]))

    def spend(self, ms: float, stack: Stack, account: Optional[str] = None) -> None:
        """A stay of over 20 ms makes its step overdue, so it is sampled in any slice."""
        ns = int(ms * MS * self.chance.uniform(0.9, 1.1))
        self.stays.append((self.now, self.now + ns, stack, ms > 20))
        if account or stack[-1] != BLOCKED:
            start, end = self.now, self.now + ns
            for edge in range(start - start % (2 * SLICE), end, 2 * SLICE):
                self.own_ns[account or "cpu"] += max(0, min(end, edge + SLICE) - max(start, edge))
        self.now += ns

    def measured(self, track: str, name: str, ms: float, stack: Stack) -> None:
        """A collection, or a time in the queue for a core."""
        start = self.now
        self.spend(ms, stack, "cpu" if name == "garbage collection" else "queued")
        self.events.append((track, name, start, self.now))

    def add_sample(self, thread: int, stack: Stack, start: int, end: int) -> None:
        self.events += [(thread, name, start + i, end - i) for i, name in enumerate(stack)]

    def add_samples(self, tick: int) -> None:
        stays = iter(self.stays)
        end = 0
        for time in range(0, self.now - tick, tick):
            while end <= time:
                _, end, stack, is_overdue = next(stays)
            if self.is_short(time):
                self.add_sample(THREAD, stack, time, time + tick)
                if self.side_stack and self.chance.random() < self.side_share:
                    self.add_sample(SIDE_THREAD, self.side_stack, time, time + tick)
            elif is_overdue:
                self.add_sample(THREAD, (*stack[:-1], "<unknown>"), time, time + tick)

    def facts(self) -> dict[str, Any]:
        own_ns = self.now // (2 * SLICE) * SLICE + min(SLICE, self.now % (2 * SLICE))
        side_ns = int(own_ns * self.side_share) if self.side_stack else 0
        times = {THREAD: self.own_ns, SIDE_THREAD: {"cpu": side_ns, "queued": 0}}
        threads = [
            {"id": id, "name": f"thread {id}", **{f"own_interval_{k}_ns": ns[k] for k in ns}}
            for id, ns in times.items()
        ]
        span = {"start_ns": 0, "end_ns": self.now, "own_interval_ns": own_ns}
        return {"role": self.role, "thread": THREAD, "cores": 2, "threads": threads, **span}

    def write(self, folder: Union[str, Path] = "watch", tick: int = TICK) -> Path:
        self.add_samples(tick)
        self.mark("steps", "last step cut short")
        for start in range(SLICE, self.now, 2 * SLICE):
            end = min(self.now, start + SLICE)
            self.events.append(("sampler", "short switch interval", start, end))
        events = ",\n".join(
            f'{{"ph":"X","cat":"{"user_annotation" if isinstance(on, str) else "python_function"}",'
            f'"pid":{THREAD},"tid":{json.dumps(on)},"name":"{name}",'
            f'"ts":{start / 1000:.3f},"dur":{(end - start) / 1000:.3f}}}'
            for on, name, start, end in self.events
        )
        members: dict[str, Any] = {"patchExecutor": {"format": 1, "watch": self.facts()}}
        if self.rank is not None:
            members["distributedInfo"] = {"rank": self.rank, "world_size": 2}
        path = Path(folder) / f"{self.role}{self.rank or ''}.pt.trace.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f'{{"traceEvents":[{events}],{json.dumps(members)[1:]}')
        return path
