"""Keeps the notes of each CUDA graph, and puts those of the replayed ones into a trace."""

import contextlib
import itertools
import sys
import weakref
from typing import Any, Callable, MutableMapping, Optional

from .annotations import Annotations, annotators
from .attaching import Arguments, Hook, Keywords, Leave, attach
from .levels import LevelTable
from .libcuda import DriverError
from .noting import GraphFollower, Node
from .process import Reporter, raise_if_programs, when_defined
from .ranges import open_trace_range
from .tracing import TracerBusy

MOST_NODES = 500_000  # Of all the graphs that are alive.


class GraphNotes:
    def __init__(self, number: int, nodes: list[Node]) -> None:
        self.number, self.nodes = number, nodes

    def describe(self, levels: LevelTable) -> dict[str, Any]:
        nodes = [{**node._asdict(), "level": levels.index_of(node.level)} for node in self.nodes]
        return {"id": self.number, "nodes": nodes}


class GraphNoter:
    """The one of the process. `current_capture` gives that of `patch-executor capture`, if any."""

    def __init__(self, reporter: Reporter, current_capture: Callable[[], Any]) -> None:
        self.reporter, self.current_capture = reporter, current_capture
        self.why_off: Optional[str] = None
        self.numbers, self.node_count = itertools.count(), 0
        # The first two are by torch.cuda.CUDAGraph, and the last by capture.
        self.followers: MutableMapping[Any, GraphFollower] = weakref.WeakKeyDictionary()
        self.notes: MutableMapping[Any, GraphNotes] = weakref.WeakKeyDictionary()
        self.replayed: MutableMapping[Any, dict[int, GraphNotes]] = weakref.WeakKeyDictionary()

    def start(self) -> None:
        annotators().append(self.annotations)
        when_defined(
            "torch.cuda.graphs", "CUDAGraph", lambda it: self.guarded(self.attach_to, it.CUDAGraph)
        )

    def attach_to(self, graph_class: Any) -> None:
        def hook(method: str, enter: Callable[[Any], Optional[Leave]]) -> None:
            def on_call(arguments: Arguments, _: Keywords) -> Optional[Leave]:
                return self.guarded(enter, arguments[0])

            function = getattr(graph_class, method)
            added = Hook(on_call, self.reporter, is_outer=False)
            setattr(graph_class, method, attach(function, False, self.reporter, lambda: added))

        hook("reset", self.forget)
        hook("replay", self.mark_replay)
        hook("capture_end", self.end)
        hook("capture_begin", self.begin_afterwards)

    def begin_afterwards(self, graph: Any) -> Leave:
        def leave() -> None:
            self.guarded(self.begin, graph)

        return leave

    def guarded(self, task: Callable[[Any], Optional[Leave]], subject: Any) -> Optional[Leave]:
        try:
            return task(subject)
        except Exception as fault:
            self.fail(fault)
            return None

    def fail(self, fault: Exception) -> None:
        raise_if_programs(fault)
        is_explained = isinstance(fault, DriverError)
        self.turn_off(str(fault) if is_explained else f"{type(fault).__name__}: {fault}")

    def turn_off(self, why: str) -> None:
        """The notes that are complete stay in use."""
        if not self.why_off:
            self.why_off = why
            self.reporter.say(f"no more graphs are noted, because {why}")
        for follower in list(self.followers.values()):
            follower.stop()

    def forget(self, graph: Any) -> None:
        self.notes.pop(graph, None)
        if follower := self.followers.pop(graph, None):
            follower.stop()

    def begin(self, graph: Any) -> None:
        self.forget(graph)
        if sys.modules["torch"].version.hip:
            self.turn_off("noting has not been tried on ROCm")
        if self.why_off:
            return
        follower = self.followers[graph] = GraphFollower(self.fail)
        try:
            follower.start(graph, self.reporter)
        except TracerBusy as obstacle:
            self.reporter.say_once(f"a graph is not noted, because {obstacle}")

    def end(self, graph: Any) -> None:
        follower = self.followers.get(graph)
        nodes = follower.finish() if follower else []
        self.forget(graph)
        if self.node_count + len(nodes) > MOST_NODES:
            self.turn_off(f"the graphs have over {MOST_NODES} nodes")
        elif nodes:
            notes = self.notes[graph] = GraphNotes(next(self.numbers), nodes)
            self.count_nodes(len(nodes))
            weakref.finalize(notes, self.count_nodes, -len(nodes)).atexit = False

    def count_nodes(self, change: int) -> None:
        self.node_count += change

    def mark_replay(self, graph: Any) -> Optional[Leave]:
        if not sys.modules["torch"].autograd.profiler._is_profiler_enabled:
            return None
        notes, capture = self.notes.get(graph), self.current_capture()
        if not (notes and capture and capture.recording):
            return None
        self.replayed.setdefault(capture, {})[notes.number] = notes
        ranges = contextlib.ExitStack()
        open_trace_range(ranges, "torch", f"graph {notes.number}")
        return ranges.close

    def annotations(self) -> Annotations:
        capture, levels = self.current_capture(), LevelTable()
        replayed = list(self.replayed.pop(capture, {}).values()) if capture else []
        try:
            graphs = [notes.describe(levels) for notes in replayed]
        except Exception as fault:
            self.fail(fault)
            graphs = []
        return {"graph_notes": self.why_off or "on", "levels": levels.rows, "graphs": graphs}
