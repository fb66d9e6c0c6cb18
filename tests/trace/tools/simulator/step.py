"""One step as a list of the host's actions, with the frames and operators around them."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import NamedTuple

MAIN_STREAM = 7
SIDE_STREAM = 20

Shapes = tuple[tuple[int, ...], ...]


class Do(Enum):
    PYTHON = auto()  # Code that makes many calls, which recording slows.
    LOOP = auto()  # Code that makes none.
    HELPER = auto()  # Takes time only during a capture.
    FIRST_USE = auto()  # Takes time only in the first step of a recording.
    CALL = auto()  # A runtime call that queues its kernels, if any, and returns.
    ALLOCATE = auto()  # A runtime call that recording does not slow.
    REPLAY = auto()
    BLOCKING_COPY = auto()
    WAIT = auto()  # For all that is queued.
    WAIT_FOR_LAST_STEP = auto()


class Kernel(NamedTuple):
    name: str
    time: float
    grid: int
    jitter: int  # Its place in the table of jitter, which a fault elsewhere does not move.
    stream: int = MAIN_STREAM  # The side stream waits for the main one.
    joins: bool = True  # Whether it waits for the side stream.
    collective: bool = False


class Action(NamedTuple):
    do: Do
    time: float
    jitter: int
    call: str = ""
    kernels: tuple[Kernel, ...] = ()


class Span(NamedTuple):
    """An event around the actions from `first` up to `end`."""

    category: str
    name: str
    shapes: Shapes
    first: int
    end: int
    depth: int


class Step:
    """While `graph` is a list, kernels go into it and the host does nothing, as in a replay."""

    def __init__(self) -> None:
        self.actions: list[Action] = []
        self.spans: list[Span] = []
        self.label = (0, 0)  # The actions under the helper's label, as in a span.
        self.own_label = (0, 0)  # And under the framework's.
        self.graph: list[Kernel] | None = None
        self.depth = 0
        self.jitter = 0

    def next_jitter(self) -> int:
        self.jitter += 1
        return self.jitter

    @contextmanager
    def aside(self) -> Iterator[None]:
        """What follows has the same jitter, whatever is added here."""
        jitter = self.jitter
        yield
        self.jitter = jitter

    @contextmanager
    def span(self, category: str, names: tuple[str, ...], shapes: Shapes = ()) -> Iterator[None]:
        if self.graph is not None:
            yield
            return
        first, outer = len(self.actions), self.depth
        self.depth += len(names)
        yield
        self.depth = outer
        for depth, name in enumerate(names, outer + 1):
            self.spans.append(Span(category, name, shapes, first, len(self.actions), depth))

    def act(self, do: Do, time: float, call: str = "", kernels: tuple[Kernel, ...] = ()) -> None:
        if self.graph is None:
            self.actions.append(Action(do, time, self.next_jitter(), call, kernels))
        else:
            self.graph += kernels

    def paused(self, share: float, time: float) -> "Step":
        """A copy in which the Python code that is this share of the way through stands still."""
        places = [index for index, action in enumerate(self.actions) if action.do is Do.PYTHON]
        index = places[int(share * len(places))]
        step = copy.copy(self)
        step.actions = list(self.actions)
        step.actions[index] = self.actions[index]._replace(do=Do.LOOP, time=time)
        return step

    def kernels(self) -> list[Kernel]:
        return [kernel for action in self.actions for kernel in action.kernels]
