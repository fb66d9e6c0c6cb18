"""Finds the model's lines and modules behind each line of the code that torch.compile generates.

    the line's stack, from the compiler    forward:392    forward:314     forward:212
    the modules that hold its weight       Model_0        Layer_2         Attention_2    Linear_8

Layers share their generated code, so only the weights that a call is given tell them apart. Those
are looked at as the call begins. All else waits until a trace is written.

A cache may hold the stacks of another install, of an older file, or of other code that computes the
same. So a stack counts only if it fits the files, the compiled function and the modules.
"""

import dis
import re
import sys
import types
import weakref
from types import CodeType, FrameType
from typing import Any, NamedTuple, Optional, Union

from .inductor import GENERATED_MODULES, PRODUCTS, GeneratedFunction, Launch, ProductSizes, Size
from .modules import MODULES, Instance, Path, common_path
from .process import Reporter, raise_if_programs
from .sources import RecordedLine, Sources, codes_in, lines_naming
from .tracing import is_programs_file

FX_FILES = "<eval_with_key>"  # The file name of uncompiled FX graphs, such as vLLM's attention.


def is_generated(frame: FrameType) -> bool:
    is_inductors = str(frame.f_globals.get("__name__")).startswith(GENERATED_MODULES)
    return is_inductors or frame.f_code.co_filename.startswith(FX_FILES)


def is_rewritten(code: CodeType) -> bool:
    """Dynamo's version of a function runs the work of many lines at one."""
    return any(name.startswith("__compiled_fn") for name in code.co_names)


class Argument(NamedTuple):
    size: Union[int, Size, None]
    dtype: str = ""
    path: Optional[Path] = None  # Only for a weight.


def describe_argument(value: Any) -> Argument:
    torch = sys.modules["torch"]
    if type(value) is int:
        return Argument(value)
    if not issubclass(type(value), torch.Tensor) or value.is_nested:
        return Argument(None)
    dtype = str(value.dtype).removeprefix("torch.")
    return Argument(Size(value.shape), dtype, MODULES.path_of_weight(value))


class CompiledCall:
    """One call of a generated function, made at its first line. It keeps no tensor or module."""

    def __init__(self, frame: FrameType) -> None:
        self.code = frame.f_code
        self.compiled_code: Optional[CodeType] = None  # Of the function that was compiled.
        self.given: list[Instance] = []  # The modules that this function was given.
        self.open: list[Instance] = []  # The running modules, from the innermost.
        self.look_at_callers(frame.f_back)
        # Before Python 3.13, reading this at a later line would keep the buffers alive.
        variables = frame.f_locals
        is_fx = self.code.co_filename.startswith(FX_FILES)
        self.graph = weakref.ref(variables["self"]) if is_fx else None
        arguments = () if is_fx else variables.get("args", ())
        with sys.modules["torch"]._C.DisableTorchFunction():
            self.arguments = tuple(map(describe_argument, arguments))

    def look_at_callers(self, frame: Optional[FrameType]) -> None:
        torch, models = sys.modules["torch"], []

        def note(instances: list[Instance], value: Any) -> None:
            value = value.__self__ if issubclass(type(value), types.MethodType) else value
            kind = type(value)
            if issubclass(kind, torch.nn.Module) and not issubclass(kind, torch.fx.GraphModule):
                models.append((instances, value))

        while frame:
            if not self.compiled_code and is_rewritten(frame.f_code):
                self.compiled_code = frame.f_code
                for value in frame.f_locals.values():
                    note(self.given, value)
            elif frame.f_code is torch.nn.Module._call_impl.__code__:
                note(self.open, frame.f_locals["self"])
            frame = frame.f_back
        for instances, model in reversed(models):
            MODULES.add_model(model)
            instances.insert(0, MODULES.instance(model))

    def key(self) -> Any:
        """Equal for calls whose kernels come from the same lines and modules."""
        return id(self.code), id(self.compiled_code), self.arguments, *self.given, *self.open


def compiled_call(frame: FrameType, line: int) -> Optional[CompiledCall]:
    """None unless generated code is about to run its first line."""
    is_entry = line == frame.f_code.co_firstlineno + 1 and is_generated(frame)
    return CompiledCall(frame) if is_entry else None


class Origin(NamedTuple):
    places: list[Union[RecordedLine, Instance]] = []  # From the outermost.
    is_fused: bool = False
    source_nodes: Optional[str] = None
    kernel: Optional[str] = None  # The name of a C++ kernel, which the profiler does not record.
    product: Optional[tuple[ProductSizes, str]] = None  # With its data type.


def positions_of(path: Path, stack: list[RecordedLine]) -> list[Optional[int]]:
    """For each module, the index of its `forward` in the stack, if that is there."""
    functions = [(it.file, it.first_line) for it in stack]
    positions: list[Optional[int]] = []
    start = 0
    for module in path:
        code, position = module.forward(), None
        if code and (code.co_filename, code.co_firstlineno) in functions[start:]:
            position = functions.index((code.co_filename, code.co_firstlineno), start)
            start = position + 1
        positions.append(position)
    return positions


def interleave(path: Path, stack: list[RecordedLine]) -> list[Union[RecordedLine, Instance]]:
    """Each module comes just before its `forward`, or before the next module."""
    places: list[Union[RecordedLine, Instance]] = list(stack)
    at = len(stack)
    for module, position in reversed(list(zip(path, positions_of(path, stack)))):
        at = at if position is None else position
        places.insert(at, module)
    return places


class Origins:
    """Finds the model's lines and modules for the generated lines of one trace."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.functions: dict[int, GeneratedFunction] = {}  # By the id of a code.
        self.by_call: dict[CompiledCall, dict[int, Origin]] = {}

    def of(self, call: CompiledCall, line: int) -> Origin:
        if call not in self.by_call:
            self.by_call[call] = {}
            try:
                self.by_call[call] = self.of_graph(call) if call.graph else self.of_launches(call)
            except Exception as fault:  # The compiler's records are not documented, and may change.
                raise_if_programs(fault)
                Reporter("live", "compiled code").say_once("some of it has no lines", fault)
        return self.by_call[call].get(line, Origin())

    def checked_stack(self, call: CompiledCall, text: Optional[str]) -> list[RecordedLine]:
        stack, code = self.sources.read_stack(text or ""), call.compiled_code
        if stack and code and is_programs_file(code.co_filename):
            first = stack[0]
            is_inside = first.first_line <= code.co_firstlineno <= first.last_line
            return stack if first.file == code.co_filename and is_inside else []
        return stack

    def of_launches(self, call: CompiledCall) -> dict[int, Origin]:
        if id(call.code) not in self.functions:
            self.functions[id(call.code)] = GeneratedFunction(call.code)
        function = self.functions[id(call.code)]
        arguments = dict(zip(function.parameters, call.arguments))
        sizes = {name: argument.size for name, argument in arguments.items()}
        launches = function.launches
        stacks = {line: self.checked_stack(call, it.stack) for line, it in launches.items()}
        weights = {
            line: [arguments[it] for it in launch.variables & {*arguments} if arguments[it].path]
            for line, launch in launches.items()
        }
        paths = {line: common_path(it.path or () for it in weights[line]) for line in launches}
        exact = {line for line in launches if not launches[line].is_fused()}
        if any(is_of_other_code(paths[line], stacks[line]) for line in exact):
            stacks = {line: [] for line in launches}
        origins, guessed, weighted = {}, with_neighbours(paths, launches), 0
        for line, launch in launches.items():
            path, stack, is_fused = guessed[line], stacks[line], launch.is_fused()
            if weights[line]:
                weighted = line
            elif {weighted, line} <= exact and goes_on_from(stacks[weighted], stack):
                path = paths[weighted]  # So a mixture's experts get their router's layer.
            is_product = launch.callee in PRODUCTS and weights[line]
            if is_product and (is_fused or not stack) and (calls := self.calls_along(path)):
                stack, is_fused = calls, False
            elif not weights[line] or (stack and not is_fused):
                path = called_part(path, stack)
            product = function.product_sizes(launch, sizes) if is_product else None
            origins[line] = Origin(
                places_of(call, path, stack),
                is_fused,
                launch.source_nodes(),
                launch.callee if launch.is_cpp() else None,
                product and (product, weights[line][0].dtype),
            )
        return origins

    def calls_along(self, path: Path) -> list[RecordedLine]:
        """The lines that call a product's module, for when the compiler's line is wrong or absent.

        That is certain only where the class around it names it at one line.
        """
        callers = [(outer, inner) for outer, inner in zip(path, path[1:]) if outer.forward()]
        calls = [self.only_call(outer, inner.attribute) for outer, inner in callers]
        return [call for call in calls if call] if calls and calls[-1] else []

    def only_call(self, module: Instance, attribute: str) -> Optional[RecordedLine]:
        forward = module.forward()
        members = [it for kind in module.kind.__mro__ for it in vars(kind).values()]
        methods = [it.__code__ for it in members if issubclass(type(it), types.FunctionType)]
        lines = [
            (code, line)
            for method in {*methods, forward}
            if method and method.co_name != "__init__"
            for code in codes_in(method)
            if attribute in code.co_names
            for line in lines_naming(code, {attribute})
        ]
        if len(lines) != 1 or lines[0][0] is not forward:
            return None
        code, line = lines[0]
        text = self.sources.text_of(code, line) or ""
        if f"self.{attribute}(" not in text:
            return None
        return self.sources.find_line(code.co_filename, line, code.co_name, text)

    def of_graph(self, call: CompiledCall) -> dict[int, Origin]:
        """Each statement of an FX graph's code assigns to the name of its node."""
        module = call.graph and call.graph()
        nodes = {node.name: node for node in module.graph.nodes} if module else {}
        lines = module.code.split("\n") if module else []
        origins = {}
        for line in {line for _, line in dis.findlinestarts(call.code) if line}:
            target = re.match(r"\s*(\w+) = ", lines[line - 1]) if line <= len(lines) else None
            node = nodes.get(target[1]) if target else None
            if node and node.op in ("call_function", "call_method"):
                stack = self.checked_stack(call, node.meta.get("stack_trace"))
                path = called_part(path_of_node(call, node), stack)
                origins[line] = Origin(places_of(call, path, stack))
        return origins


def path_of_node(call: CompiledCall, node: Any) -> Path:
    """Dynamo notes the ids of the modules that it traced, and may reuse the graph for others."""
    traced = [key.partition("@")[0] for key in node.meta.get("nn_module_stack") or ()]
    path = MODULES.paths.get(int(traced[-1]), ()) if traced and traced[-1].isdigit() else ()
    return path if {it.id for it in path} & {it.id for it in call.given} else ()


def is_of_other_code(path: Path, stack: list[RecordedLine]) -> bool:
    """Whether the stack goes through one module's `forward`, and the weight is in another's."""
    positions = positions_of(path, stack)
    last = max((it for it in positions if it is not None), default=-1)
    has_other_forward = any(it.function == "forward" for it in stack[last + 1 :])
    inner = path[positions.index(last) + 1 :] if last >= 0 else path
    return has_other_forward and any(module.forward() for module in inner)


def with_neighbours(paths: dict[int, Path], launches: dict[int, Launch]) -> dict[int, Path]:
    """A launch without weights is in the modules that hold the launch before it and its reader."""
    before: dict[int, Path] = {}
    latest: Path = ()
    for line, path in paths.items():
        before[line] = latest = path or latest
    readers: dict[str, Path] = {}
    found = {}
    for line in reversed(paths):
        buffers = [it for it in launches[line].variables if it.startswith("buf")]
        after = [readers[it] for it in buffers if it in readers]
        found[line] = paths[line] or common_path([before[line], *after] if after else [])
        readers.update(dict.fromkeys(buffers, found[line]))
    return found


def goes_on_from(earlier: list[RecordedLine], later: list[RecordedLine]) -> bool:
    """Whether two stacks part at a function in which the second is further on."""
    first, second = next((pair for pair in zip(earlier, later) if pair[0] != pair[1]), (None, None))
    return bool(first and second and first[:4] == second[:4] and first.line < second.line)


def called_part(path: Path, stack: list[RecordedLine]) -> Path:
    """The path, up to the first module that the stack shows not to be running."""
    positions = positions_of(path, stack)
    # The stack starts at the compiled function, so it lacks the modules around that.
    first = next((index for index, it in enumerate(positions) if it is not None), None)
    if first is None:
        return path if stack and not any(module.forward() for module in path) else ()
    skipped = (at for at in range(first, len(path)) if positions[at] is None and path[at].forward())
    return path[: next(skipped, None)]


def places_of(
    call: CompiledCall, path: Path, stack: list[RecordedLine]
) -> list[Union[RecordedLine, Instance]]:
    """The modules whose calls are under way are in the real stack already."""
    innermost = next((module.id for module in call.open if module.forward()), None)
    if innermost and all(module.id != innermost for module in path):
        path = ()  # The weight belongs to another layer than the one that runs.
    open_ids = {module.id for module in call.open}
    start = max((at + 1 for at, module in enumerate(path) if module.id in open_ids), default=0)
    return interleave(path[start:], stack)
