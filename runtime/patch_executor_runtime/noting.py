"""Follows the capture of one CUDA graph, and notes which line adds each node.

Before each line of the program, and as each call ends, the driver is asked whether the graph has
grown. New nodes belong to the stack as it was until then, so we keep a copy of that stack.

A graph is not thread-safe. Once the capturing thread hands work to another, which may add nodes,
the driver is not called again until the capture is about to end, and the later nodes get no line.
"""

import functools
import heapq
import sys
import threading
import weakref
from types import CodeType, FrameType
from typing import Any, Callable, NamedTuple, Optional

from .compiled import FX_FILES, CompiledCall, compiled_call, is_generated, is_rewritten
from .levels import FrameLine, Level, ModuleCall, describe_call, interned
from .libcuda import CapturedGraph, DriverError, mangled_name, node_kind
from .process import Reporter
from .sources import lines_naming
from .tracing import Follower, Tracer, is_programs_file, start_tracer

MOST_NODES_OF_A_GRAPH = 20_000  # Each new node makes the driver list them all.
# These wake another thread from C, so there is no frame of the `threading` module to tell by.
WAKING_CALLS = {"release", "put", "put_nowait", "start_new_thread", "call_soon_threadsafe"}


@functools.lru_cache(maxsize=4096)
def is_noted_file(path: str) -> bool:
    return is_programs_file(path) or path.startswith(FX_FILES)


class Node(NamedTuple):
    kind: str
    name: Optional[str]
    level: Optional[Level]
    after: tuple[int, ...]


class OpenCall:
    """A frame that is under way. The frame itself is not kept."""

    def __init__(self, frame: FrameType, module: Optional[ModuleCall]) -> None:
        self.frame_id, self.code, self.line = id(frame), frame.f_code, frame.f_lineno
        self.module = module
        self.is_generated = is_generated(frame)
        self.compiled: Optional[CompiledCall] = None
        self.level: Optional[Level] = None  # Made when a node needs it.

    def place(self) -> Any:
        line = FrameLine(self.code, self.line, self.is_generated, self.compiled)
        return interned(self.module or line)


def involves_another_thread(code: CodeType) -> bool:
    if code.co_name == "submit":
        return code.co_filename.endswith("/concurrent/futures/thread.py")
    is_signal = code.co_name in ("start", "set", "notify", "wait", "join")
    return is_signal and code.co_filename == threading.__file__


@functools.lru_cache(maxsize=4096)
def demangled(name: str) -> Optional[str]:
    return sys.modules["torch"]._C._demangle(name) or None


def in_order_of_capture(nodes: list[int], edges: list[tuple[int, int]]) -> dict[int, list[int]]:
    """Each node, with those it depends on. Only the edges order the nodes that one line added."""
    seen_at = {node: index for index, node in enumerate(nodes)}
    earlier: dict[int, list[int]] = {node: [] for node in nodes}
    later: dict[int, list[int]] = {node: [] for node in nodes}
    for tail, head in edges:
        earlier[head].append(tail)
        later[tail].append(head)
    waiting = {node: len(tails) for node, tails in earlier.items()}
    ready, ordered = [seen_at[node] for node in nodes if not waiting[node]], {}
    while ready:
        node = nodes[heapq.heappop(ready)]
        ordered[node] = earlier[node]
        for head in later[node]:
            waiting[head] -= 1
            if not waiting[head]:
                heapq.heappush(ready, seen_at[head])
    return ordered


class GraphFollower:
    def __init__(self, fail: Callable[[Exception], None]) -> None:
        torch = sys.modules["torch"]
        self.fail = fail
        self.module_code = torch.nn.Module._call_impl.__code__
        self.graph = CapturedGraph(torch.cuda.current_stream().cuda_stream)
        self.is_stopped = False
        self.tracer: Optional[Tracer] = None
        self.graph_end: Optional[weakref.ref[object]] = None
        self.calls: list[OpenCall] = []
        self.outermost = 0  # The calls before this one have run no line since the capture began.
        self.listed = bytearray()
        self.levels: dict[int, Optional[Level]] = {}  # By the node's handle.
        self.waking_lines: dict[int, set[int]] = {}  # By the id of a code.
        self.has_handed_off = False

    def start(self, graph: object, reporter: Reporter) -> None:
        # The program may drop the graph without ending its capture.
        self.graph_end = weakref.ref(graph, lambda _: self.stop())
        self.tracer = start_tracer(Follower(self.wants, self.on_line, self.on_leave), reporter)

    def stop(self) -> None:
        self.is_stopped, self.graph_end = True, None
        tracer, self.tracer = self.tracer, None
        if tracer:
            tracer.stop()

    def is_level(self, code: CodeType) -> bool:
        return code is self.module_code or is_noted_file(code.co_filename)

    def wants(self, code: CodeType) -> bool:
        if not self.is_level(code):
            return involves_another_thread(code)
        if not WAKING_CALLS.isdisjoint(code.co_names):
            self.waking_lines[id(code)] = lines_naming(code, WAKING_CALLS)
        return True

    def on_line(self, frame: FrameType, line: int) -> bool:
        try:
            call = self.calls[-1] if self.calls and self.calls[-1].frame_id == id(frame) else None
            if call and call.module:
                return True
            self.look()
            if line in self.waking_lines.get(id(frame.f_code), ()):
                self.hand_off()
            elif call:
                call.line, call.level = line, None
            elif self.is_level(frame.f_code):
                self.enter(frame)
                self.calls[-1].compiled = compiled_call(frame, line)
            else:
                self.hand_off()
        except Exception as fault:
            self.stop()
            self.fail(fault)
        return True

    def on_leave(self, frame: FrameType) -> None:
        try:
            if self.calls and self.calls[-1].frame_id == id(frame):
                self.look()
                self.calls.pop()
                self.outermost = max(0, min(self.outermost, len(self.calls) - 1))
        except Exception as fault:
            self.stop()
            self.fail(fault)

    def hand_off(self) -> None:
        self.has_handed_off = True
        if self.tracer:
            self.tracer.stop()

    def enter(self, frame: Optional[FrameType]) -> None:
        """Adds its callers too if they are new, as they are at the start."""
        known, new = self.calls[-1].frame_id if self.calls else None, []
        while frame and id(frame) != known:
            if frame.f_code is self.module_code:
                new.append(OpenCall(frame, describe_call(frame)))
            elif is_noted_file(frame.f_code.co_filename):
                new.append(OpenCall(frame, None))
            frame = frame.f_back
        if not frame:
            self.calls, self.outermost = [], len(new) - 1
        self.calls += reversed(new)

    def current_level(self) -> Optional[Level]:
        """A capture may begin inside a layer, whose modules then belong to the stack too."""
        modules = (index for index, call in enumerate(self.calls) if call.module)
        calls = self.calls[min(self.outermost, next(modules, self.outermost)) :]
        level = None
        for call in calls:
            level = call.level = call.level or Level(level, call.place())
        innermost = next((call for call in reversed(calls) if not call.module), None)
        return None if innermost and is_rewritten(innermost.code) else level

    def look(self) -> None:
        if self.is_stopped or not self.graph.is_alive():
            self.stop()
        elif (count := self.graph.count_nodes()) != len(self.levels):
            self.note_new_nodes(count, self.current_level())

    def note_new_nodes(self, count: int, level: Optional[Level]) -> None:
        if count > MOST_NODES_OF_A_GRAPH:
            raise DriverError(f"a graph has over {MOST_NODES_OF_A_GRAPH} nodes")
        listed = self.graph.nodes(count)
        # As a rule the list has only grown at its end, but nothing here depends on that.
        for node in memoryview(listed.removeprefix(self.listed)).cast("P").tolist():
            self.levels.setdefault(node, level)
        self.listed = listed
        if len(self.levels) != count:
            raise DriverError("a graph's nodes have changed during its capture")

    def finish(self) -> list[Node]:
        """Call it before the capture ends. It gives no nodes if that has failed."""
        is_whole = self.tracer and (self.tracer.is_on or self.has_handed_off)
        self.stop()
        if not (is_whole and self.graph.is_alive()):
            return []
        if (count := self.graph.count_nodes()) != len(self.levels):
            self.note_new_nodes(count, None if self.has_handed_off else self.current_level())
        ordered = in_order_of_capture(list(self.levels), self.graph.edges())
        indexes, nodes = {node: index for index, node in enumerate(ordered)}, []
        for node, tails in ordered.items():
            kind = node_kind(node)
            name = demangled(mangled_name(node)) if kind == "kernel" else None
            after = interned(tuple(sorted({indexes[tail] for tail in tails})))
            nodes.append(Node(kind, name, self.levels[node], after))
        return nodes
