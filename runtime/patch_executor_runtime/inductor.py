"""Reads a function that Inductor generated: what each line launches, and for which model's line.

Inductor keeps a map from the function's lines to the model's stacks. An entry stands where a node's
code begins, but a C++ kernel is written out only once the next node has begun:

    buf1 = empty_strided_cpu(...)        <- the norm's entry
    cpp_fused_mean_rsqrt_0(arg1_1, buf1) <- the product's entry
    extern_kernels.mm(buf1, reinterpret_tensor(arg3_1, (64, 128), (1, 64), 0), out=buf2)

So the launches take their entries from the last to the first. None of this is documented, and a
release of PyTorch that differs gives no stacks.
"""

import ast
import dis
import re
import sys
from types import CodeType
from typing import Any, NamedTuple, Optional

GENERATED_MODULES = "torch._inductor.runtime.compile_tasks."
LAUNCH = re.compile(
    r"(?:\w+ = )?(cpp_\w+|\w+\.run|extern_kernels\.\w+|(?:torch\.ops|aten)\.[\w.]+|\w+\.copy_)\("
)
ASSIGNMENT = re.compile(r"(\w+) = ([^;#]+)")
CHECKED_SHAPE = re.compile(r"assert_size_stride\((buf\d+), ")
SOURCE_NODES = re.compile(r"#.* Source Nodes: \[(.*?)\]")
LONGEST_SOURCE_NODES = 200
SYMBOL = r"s\d+"
PRODUCTS = ("extern_kernels.mm", "extern_kernels.addmm")


class Launch(NamedTuple):
    callee: str
    statement: str
    variables: frozenset[str]  # The variables that it names, and those that they are views of.
    comment: str  # Inductor's list of the nodes that went into the kernel; or empty.
    stack: Optional[str] = None  # In the format of a traceback.

    def is_fused(self) -> bool:
        """Whether the kernel may cover several lines. Its stack then is the last line's."""
        if self.callee == "extern_kernels.addmm":  # It may be a product and a later addition.
            return not re.search(r"aten\.addmm\]$", self.comment)
        return self.is_cpp() or self.callee.endswith(".run")

    def is_cpp(self) -> bool:
        return self.callee.startswith("cpp_")

    def source_nodes(self) -> Optional[str]:
        """A long list loses its start, since a product's own node is the last."""
        found = SOURCE_NODES.match(self.comment)
        nodes = found[1] if found else ""
        if len(nodes) > LONGEST_SOURCE_NODES:
            return "..., " + nodes[-LONGEST_SOURCE_NODES:].split(", ", 1)[-1]
        return nodes or None


class ProductSizes(NamedTuple):
    rows: int
    inner: int
    columns: int
    is_dynamic: bool  # Another call may have other sizes.


class Size(tuple[int, ...]):
    """Stands for a tensor in the generated code's expressions for sizes."""

    def size(self) -> "Size":
        return self


class GeneratedFunction:
    def __init__(self, code: CodeType) -> None:
        self.launches: dict[int, Launch] = {}  # By line.
        self.definitions: dict[str, str] = {}
        try:
            with open(code.co_filename, encoding="utf-8") as file:
                lines = file.read().split("\n")
        except OSError:
            lines = []
        last = max(line or 0 for _, line in dis.findlinestarts(code))
        body = [text.strip() for text in lines[code.co_firstlineno : last]]
        self.parameters = re.findall(r"\w+", body[0].removesuffix("= args")) if body else []
        self.read_launches(body, code.co_firstlineno + 1)
        # Under `standalone_compile`, the file starts with a docstring that the map does not count.
        header = next((at for at, text in enumerate(lines) if text.startswith("# AOT ID")), 0)
        entries = [(line + header, stack) for line, stack in line_map(code.co_filename)]
        self.give_out_stacks([it for it in entries if it[0] > code.co_firstlineno])

    def read_launches(self, body: list[str], first_line: int) -> None:
        sources: dict[str, frozenset[str]] = {}
        comment = ""
        for line, text in enumerate(body, first_line):
            names = re.findall(r"\w+", text)
            variables = frozenset(names).union(*(sources.get(name, ()) for name in names))
            if SOURCE_NODES.match(text):
                comment = text
            elif launch := LAUNCH.match(text):
                self.launches[line] = Launch(launch[1], text, variables, comment)
                comment = ""
            # This gives the shape of a custom operator's result.
            elif checked := CHECKED_SHAPE.match(text):
                self.definitions[checked[1]] = text
            elif assignment := ASSIGNMENT.match(text):
                self.definitions[assignment[1]] = assignment[2]
                # A buffer that is used again has nothing to do with its earlier use.
                sources[assignment[1]] = frozenset(() if "# reuse" in text else variables)

    def give_out_stacks(self, entries: list[tuple[int, Optional[str]]]) -> None:
        launches = list(self.launches.items())
        while launches:
            line, launch = launches.pop()
            while entries and entries[-1][0] > line:
                entries.pop()
            earlier = (at for at, it in reversed(launches) if launch.is_cpp() or not it.is_cpp())
            if entries and entries[-1][0] > next(earlier, 0):
                self.launches[line] = launch._replace(stack=entries.pop()[1])

    def product_sizes(self, launch: Launch, arguments: dict[str, Any]) -> Optional[ProductSizes]:
        """`arguments` has an int or a Size for each parameter."""
        symbols = Symbols(self.definitions, arguments)
        is_dynamic = any(re.fullmatch(SYMBOL, name) for name in self.definitions)
        try:
            call: Any = ast.parse(launch.statement).body[0]
            (rows, inner), (_, columns) = map(symbols.shape_of, call.value.args[-2:])
            return ProductSizes(int(rows), int(inner), int(columns), is_dynamic)
        except (LookupError, NameError, SyntaxError, TypeError, ValueError, StopIteration):
            return None


class Symbols(dict[str, Any]):
    """The values of the variables for sizes, such as `s72`, which are worked out on demand."""

    def __init__(self, definitions: dict[str, str], arguments: dict[str, Any]) -> None:
        super().__init__(arguments)
        self.definitions = definitions

    def __missing__(self, name: str) -> Any:
        if not re.fullmatch(rf"{SYMBOL}|\w+_size", name):
            raise KeyError(name)
        return self.evaluate(self.definitions[name])

    def evaluate(self, expression: str) -> Any:
        return eval(expression, {"__builtins__": {}}, self)

    def shape_of(self, tensor: ast.expr) -> Any:
        """Both `empty_strided_cpu` and `reinterpret_tensor` take the shape as their first tuple."""
        if isinstance(tensor, ast.Call):
            shape = next(it for it in tensor.args if isinstance(it, ast.Tuple))
            return self.evaluate(ast.unparse(shape))
        name = ast.unparse(tensor)
        if name in self:
            return self[name]
        return self.shape_of(ast.parse(self.definitions[name], mode="eval").body)


def line_map(path: str) -> list[tuple[int, Optional[str]]]:
    cache = getattr(sys.modules.get("torch._inductor.codecache"), "PyCodeCache", None)
    return list(zip(*getattr(cache, "linemaps", {}).get(path, ())))
