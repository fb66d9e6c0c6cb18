"""The stack of a CUDA graph's node: the program's frames and the calls of its modules."""

import collections
import functools
import itertools
import linecache
import re
import sys
import weakref
from types import CodeType, FrameType
from typing import Any, Iterable, Iterator, NamedTuple, Optional, Union

from .sources import Sources, describe_position

Shapes = tuple[tuple[tuple[int, ...], str], ...]
INDUCTOR_MODULES = "torch._inductor.runtime.compile_tasks."


class FrameLine(NamedTuple):
    code: CodeType
    line: int
    is_compiled: bool

    def __hash__(self) -> int:
        """Hashing a code is slow, and ignores its file."""
        return hash((id(self.code), self.line))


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


class Instances:
    """Numbers the modules of each class. It goes by id, since a module need not be hashable."""

    def __init__(self) -> None:
        self.numbers: dict[int, int] = {}
        self.counters: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)

    def describe_call(self, frame: FrameType) -> ModuleCall:
        """`frame` is that of `Module._call_impl`."""
        variables = frame.f_locals
        module = variables["self"]
        name = type(module).__name__
        if id(module) not in self.numbers:
            self.numbers[id(module)] = next(self.counters[name])
            weakref.finalize(module, self.numbers.pop, id(module)).atexit = False
        inputs = shapes_of([*variables["args"], *variables["kwargs"].values()])
        parameters = shapes_of(module._parameters.values())
        return ModuleCall(name, self.numbers[id(module)], inputs, parameters)


def source_nodes(file: str, line: int) -> Optional[str]:
    """Inductor names them in a comment above a launch, before the line that gets its stream."""
    for above in range(line - 1, 0, -1):
        text = linecache.getline(file, above).strip()
        if found := re.match(r"#.* Source Nodes: \[(.*?)\]", text):
            return found[1][:200] or None
        if not text.startswith("#") and "= get_raw_stream(" not in text:
            break
    return None


def describe_place(place: Union[FrameLine, ModuleCall], sources: Sources) -> dict[str, Any]:
    if isinstance(place, ModuleCall):
        return place._asdict()
    code, line = place.code, place.line
    if place.is_compiled:  # Such a file is named by a hash of its text, so it cannot change.
        nodes = source_nodes(code.co_filename, line)
        described = {**describe_position(code, line), "compiled": True, "source": nodes}
    else:
        described = sources.describe_line(code, line)
    return {**described, "def": code.co_firstlineno}


class LevelTable:
    """The `levels` of one trace."""

    def __init__(self) -> None:
        self.sources = Sources()
        self.rows: list[dict[str, Any]] = []
        self.indexes: dict[tuple[Optional[int], Any], int] = {}

    def index_of(self, level: Optional[Level]) -> Optional[int]:
        places, index = [], None
        while level:
            places.append(level.place)
            level = level.outer
        for place in reversed(places):
            if (index, place) not in self.indexes:
                self.indexes[index, place] = len(self.rows)
                self.rows.append({"outer": index, **describe_place(place, self.sources)})
            index = self.indexes[index, place]
        return index
