"""Takes one sample: where some threads are, and whether each runs Python, runs C or is blocked.

The sampler can look only while it has the interpreter's lock, and then no other thread runs Python.
But the way in which it got the lock tells what went on as it woke:

    times that it blocked    why                                     so the holder is
    1                        its sleep                               nobody
    2                        and the lock, which was soon let go     entering native code
    3 or more                and again, having asked for the lock    running Python
"""

import sys
from typing import NamedTuple, Optional

from . import clock, procfs
from .stacks import Stack, instruction, read_stacks

PYTHON, NATIVE, BLOCKED, UNKNOWN = "<running Python>", "<in native code>", "<blocked>", "<unknown>"
# A sample that is this late was held off, by a call that keeps the lock or for want of a core.
LATE_SECONDS = 0.0005


class Sample(NamedTuple):
    stack: Stack
    state: str


class Seen(NamedTuple):
    cpu_ns: int
    sample: Sample


def is_between_calls(stack: Stack) -> bool:
    """Only a thread that was made to give up the lock stands at a jump or a function's start."""
    name = instruction(stack)
    return "JUMP" in name or name == "RESUME"


class Sampler:
    """Threads are given as a dict from the native id to Python's, with the stepping one first."""

    def __init__(self) -> None:
        self.seen: dict[int, Seen] = {}
        self.waits, self.is_late = 0, False

    def sleep_until(self, due: float) -> float:
        """Returns the time of waking."""
        seconds, waits = due - clock.now(), procfs.own_waits()
        clock.sleep(max(seconds, 1e-4))
        self.waits, now = procfs.own_waits() - waits, clock.now()
        self.is_late = now - due > LATE_SECONDS
        if not self.waits and self.is_late:  # Some sandboxes do not count.
            self.waits = 3
        return now

    def stacks_of(self, threads: dict[int, int]) -> dict[int, Stack]:
        """After a long operator, the first chance to take the lock may be in the next function."""
        stacks = dict(zip(threads, read_stacks(list(threads.values()))))
        for stack in stacks.values():
            if self.is_late and stack[3:] and instruction(stack) == "RESUME":
                del stack[:3]
        return stacks

    def without_states(self, threads: dict[int, int]) -> dict[int, Sample]:
        stacks = self.stacks_of(threads).items()
        return {thread: Sample(stack, UNKNOWN) for thread, stack in stacks if stack}

    def with_states(self, threads: dict[int, int]) -> dict[int, Sample]:
        """Samples with states, for short slices only. A thread that stayed blocked is not read."""
        # A thread that held us off in a long call soon takes the lock back and leaves that call.
        at_once = self.stacks_of(threads) if self.is_late else {}
        before, self.seen = self.seen, {}
        clocks, runnable = {}, {}
        for thread in threads:
            cpu_ns, last = procfs.cpu_ns(thread), before.get(thread)
            if last and last.cpu_ns == cpu_ns and last.sample.state == BLOCKED:
                self.seen[thread] = last
            elif cpu_ns is not None:
                clocks[thread] = cpu_ns
                # This comes before the stacks, as it will block on our lock once its operator ends.
                runnable[thread] = procfs.cpu_ns(thread) != cpu_ns or procfs.is_runnable(thread)
        stacks = at_once or self.stacks_of({thread: threads[thread] for thread in clocks})
        states = {
            thread: PYTHON if is_between_calls(stacks[thread]) else NATIVE if can_run else BLOCKED
            for thread, can_run in runnable.items()
            if stacks[thread]
        }
        if self.waits > 1 and PYTHON not in states.values():
            ran_ns = {it: clocks[it] - before[it].cpu_ns if it in before else 1 for it in states}
            if self.waits > 2 and sys.version_info < (3, 10):
                # This Python gives up the lock at any instruction. Native code is mostly in a call.
                others = [it for it in states if "CALL" not in instruction(stacks[it])]
                ran_ns = {it: ran_ns[it] for it in others if ran_ns[it]} or ran_ns
            if holder := likely_holder(ran_ns, states):
                states[holder] = PYTHON if self.waits > 2 else NATIVE
        for thread, state in states.items():
            self.seen[thread] = Seen(clocks[thread], Sample(stacks[thread], state))
        return {thread: seen.sample for thread, seen in self.seen.items()}


def likely_holder(ran_ns: dict[int, int], states: dict[int, str]) -> Optional[int]:
    """The thread that probably held the interpreter's lock, of those that ran recently."""
    odds = {thread: ns * (4 if states[thread] == BLOCKED else 1) for thread, ns in ran_ns.items()}
    return max(odds, key=odds.__getitem__) if any(odds.values()) else None
