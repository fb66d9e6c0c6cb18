"""Which calls name a function, by CPython's own tree. It shares no code with the program."""

import ast
import warnings
from collections.abc import Collection, Iterator
from typing import Optional

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
SCOPES = (*FUNCTIONS, *COMPREHENSIONS, ast.ClassDef)


def parse(source: bytes) -> Optional[ast.Module]:
    """The tree, if CPython compiles the source."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(source, "source", "exec", dont_inherit=True)
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class Scope:
    def __init__(self, node: ast.AST, outer: Optional["Scope"]) -> None:
        self.node, self.outer = node, outer
        self.module: Scope = outer.module if outer else self
        self.paths: dict[str, set[Optional[str]]] = {}  # None stands for "not an import".
        self.moved: dict[str, Scope] = {}
        self.stars: set[str] = set()

    def bind(self, name: str, path: Optional[str] = None) -> None:
        self.moved.get(name, self).paths.setdefault(name, set()).add(path)

    def look_up(self, name: str) -> set[Optional[str]]:
        scope: Optional[Scope] = self.moved.get(name, self)
        while scope:
            if name in scope.paths and (scope is self or not isinstance(scope.node, ast.ClassDef)):
                return scope.paths[name]
            scope = scope.outer
        return {name, *(f"{module}.{name}" for module in self.module.stars)}


def record(node: ast.AST, scope: Scope) -> None:
    if isinstance(node, ast.Import):
        for alias in node.names:
            top = alias.name.split(".")[0]
            scope.bind(alias.asname or top, alias.name if alias.asname else top)
    elif isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        for alias in node.names:
            if alias.name == "*":
                scope.stars.add(module)
            scope.bind(alias.asname or alias.name, f"{module}.{alias.name}")
    elif isinstance(node, (ast.Global, ast.Nonlocal)):
        owner = scope.outer if isinstance(node, ast.Nonlocal) and scope.outer else scope.module
        scope.moved.update(dict.fromkeys(node.names, owner))
    elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        scope.bind(node.id)
    elif isinstance(getattr(node, "name", None), str) and not isinstance(node, ast.alias):
        scope.bind(getattr(node, "name"))


def walk(node: ast.AST, scope: Scope) -> Iterator[tuple[ast.AST, Scope]]:
    record(node, scope)
    yield node, scope
    inner = Scope(node, scope) if isinstance(node, SCOPES) else scope
    if isinstance(node, FUNCTIONS):
        for part in ast.iter_child_nodes(node.args):
            if isinstance(part, ast.arg):
                inner.bind(part.arg)
    for field, value in ast.iter_fields(node):
        inside = field == "body" or isinstance(node, COMPREHENSIONS)
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                yield from walk(child, inner if inside else scope)


def calls(tree: ast.Module, callees: Collection[str]) -> list[tuple[ast.Call, str]]:
    found = []
    for node, scope in list(walk(tree, Scope(tree, None))):
        if not isinstance(node, ast.Call):
            continue
        root, attributes = node.func, ""
        while isinstance(root, ast.Attribute):
            attributes = f".{root.attr}{attributes}"
            root = root.value
        paths = scope.look_up(root.id) if isinstance(root, ast.Name) else set()
        named = [path + attributes for path in paths if path and path + attributes in callees]
        found += [(node, name) for name in named[:1]]
    return found
