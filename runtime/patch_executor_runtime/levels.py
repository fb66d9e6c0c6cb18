"""The stacks that go into a trace's notes: the program's frames and the calls of its modules."""

import functools
import sys
from types import CodeType, FrameType
from typing import Any, Iterable, NamedTuple, Optional, Union

from .compiled import CompiledCall, Origin, Origins, is_rewritten
from .modules import MODULES
from .sources import RecordedLine, Sources, describe_position

Shapes = tuple[tuple[tuple[int, ...], str], ...]


class FrameLine(NamedTuple):
    code: CodeType
    line: int
    is_generated: bool
    call: Optional[CompiledCall]  # If it is generated, and was seen to begin.

    def __hash__(self) -> int:
        """Uses the code object's id, since its own hash is slow and ignores its file."""
        return hash((id(self.code), self.line, self.call))


class ModuleCall(NamedTuple):
    module: str
    instance: int
    inputs: Shapes
    parameters: Shapes


class Level(NamedTuple):
    outer: Any  # A level, or None.
    place: Union[FrameLine, ModuleCall]


@functools.lru_cache(maxsize=1 << 14, typed=True)
def interned(value: Any) -> Any:
    """Graphs repeat the same few lines and shapes, of which one copy will do."""
    return value


def shapes_of(values: Iterable[Any]) -> Shapes:
    torch, shapes = sys.modules["torch"], []
    with torch._C.DisableTorchFunction():  # A subclass or a mode of the program is not to see us.
        for value in values:
            if issubclass(type(value), torch.Tensor) and not value.is_nested:
                dims = tuple(value.shape)
                if all(type(dim) is int for dim in dims):  # Reading a symbol would add a guard.
                    shapes.append((dims, str(value.dtype).removeprefix("torch.")))
    found: Shapes = interned(tuple(shapes))
    return found


def describe_call(frame: FrameType) -> ModuleCall:
    """`frame` is that of `Module._call_impl`."""
    variables = frame.f_locals
    module = variables["self"]
    instance = MODULES.instance(module)
    inputs = shapes_of([*variables["args"], *variables["kwargs"].values()])
    parameters = shapes_of(module._parameters.values())
    return ModuleCall(instance.kind.__name__, instance.number, inputs, parameters)


def describe_generated(origin: Origin) -> dict[str, Any]:
    described: dict[str, Any] = {"compiled": True, "source": origin.source_nodes}
    if origin.kernel:
        described["kernel"] = origin.kernel
    if origin.product:
        (rows, inner, columns, is_dynamic), dtype = origin.product
        described["inputs"] = [[[rows, inner], dtype]]
        described["parameters"] = [[[columns, inner], dtype]]
        described["dynamic"] = is_dynamic
    return described


class LevelTable:
    """The levels of one trace. The model's own stack is put around each line of generated code."""

    def __init__(self) -> None:
        self.sources = Sources()
        self.origins = Origins(self.sources)
        self.rows: list[dict[str, Any]] = []
        self.indexes: dict[tuple[Optional[int], Any], int] = {}

    def index_of(self, level: Optional[Level]) -> Optional[int]:
        places, index = [], None
        while level:
            places.append(level.place)
            level = level.outer
        for place in reversed(places):
            if (index, place) not in self.indexes:
                self.indexes[index, place] = self.add(index, place)
            index = self.indexes[index, place]
        return index

    def add(self, outer: Optional[int], place: Union[FrameLine, ModuleCall]) -> int:
        if isinstance(place, ModuleCall):
            return self.add_row(outer, place._asdict())
        code, line = place.code, place.line
        if place.is_generated:
            origin = self.origins.of(place.call, line) if place.call else Origin()
            outer = self.add_origin(outer, origin)
            described = {**describe_position(code, line), **describe_generated(origin)}
        elif is_rewritten(code):
            described = describe_position(code, 0)
        else:
            described = self.sources.describe_line(code, line)
        return self.add_row(outer, {**described, "def": code.co_firstlineno})

    def add_origin(self, outer: Optional[int], origin: Origin) -> Optional[int]:
        for place in origin.places:
            if isinstance(place, RecordedLine):
                row = {
                    "file": place.file,
                    "function": place.function,
                    "line": place.line,
                    "source": place.source,
                    "def": place.first_line,
                    "origin": "fused" if origin.is_fused else "compiled",
                }
            else:
                row = {"module": place.kind.__name__, "instance": place.number}
            key = outer, tuple(row.values())
            if key not in self.indexes:
                self.indexes[key] = self.add_row(outer, row)
            outer = self.indexes[key]
        return outer

    def add_row(self, outer: Optional[int], row: dict[str, Any]) -> int:
        self.rows.append({"outer": outer, **row})
        return len(self.rows) - 1
