"""The program being written, and what is known at a place in it.

"The flag" is what the guard turns off on the ranks that were not chosen. Every part keeps the
program safe, going by its `Scope`, except where `Draft.hazard` tells it to break a rule.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

Item = TypeVar("Item")
INPUTS = ("path", "steps", "requested")


@dataclass(frozen=True)
class Condition:
    """An expression that is only good for its truth. It never needs brackets around it."""

    text: str
    by_flag: bool = False
    by_rank: bool = False
    # Its truth while the flag is on, and while it is off. None means that it can be either.
    when_on: bool | None = None
    when_off: bool | None = None

    def spelled(self, text: str) -> "Condition":
        return replace(self, text=text)

    def negated(self) -> "Condition":
        on, off = (None if known is None else not known for known in (self.when_on, self.when_off))
        return Condition(f"(not {self.text})", self.by_flag, self.by_rank, on, off)


def flag(text: str) -> Condition:
    return Condition(text, by_flag=True, when_on=True, when_off=False)


@dataclass(frozen=True)
class Use:
    """A statement that raises unless the flag is on."""

    text: str
    may_be_unbound: bool = False  # Then even passing its variable to a function raises.


@dataclass(frozen=True)
class Scope:
    depth: int  # How many more levels may nest here.
    conditions: tuple[Condition, ...] = ()
    uses: tuple[Use, ...] = ()
    by_flag: bool = False  # The flag has a say in whether this place is reached.
    by_rank: bool = False  # So has a test of the rank.
    flag_is_on: bool = False

    def deeper(self) -> "Scope":
        return replace(self, depth=self.depth - 1)

    def knowing(self, condition: Condition) -> "Scope":
        return replace(self, conditions=(*self.conditions, condition))

    def decided_by(self, condition: Condition) -> "Scope":
        return replace(
            self,
            by_flag=self.by_flag or condition.by_flag,
            by_rank=self.by_rank or condition.by_rank,
        )

    def where(self, condition: Condition) -> "Scope":
        """The place that is reached only if the condition is true."""
        flag_is_on = self.flag_is_on or condition.when_off is False
        return replace(self.decided_by(condition), flag_is_on=flag_is_on)


Body = Callable[[Scope], str]


class Draft:
    def __init__(self, seed: int, hazard_at: int | None = None) -> None:
        self.random = random.Random(seed)
        self.module: list[str] = []
        self.methods: list[str] = []
        self.attributes: list[str] = []  # Statements of __init__.
        self.variables = [*INPUTS, "enable_torch_trace", "active_enable_torch_trace"]
        self.wanted = "path"  # Has the truth that the flag had before the guard.
        self.trace_path = "path"
        self.openings: list[str] = []  # The kind of each hazard that there was room for.
        self.vouched: set[str] = set()
        self._hazard_at = hazard_at
        self._names = 0

    def hazard(self, kind: str) -> bool:
        """Notes that there is room for this hazard here, and says whether to put it in."""
        self.openings.append(kind)
        return len(self.openings) - 1 == self._hazard_at

    def name(self, stem: str) -> str:
        """No name is used twice, so parts never disturb each other."""
        self._names += 1
        return f"{stem}{self._names}"

    def variable(self, stem: str) -> str:
        self.variables.append(self.name(stem))
        return self.variables[-1]

    def pick(self, items: Sequence[Item]) -> Item:
        return self.random.choice(items)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability


def lines(*parts: str) -> str:
    return "\n".join(part for part in parts if part)


def suite(header: str, *parts: str) -> str:
    return f"{header}:\n    " + (lines(*parts) or "pass").replace("\n", "\n    ")
