"""Which calls name a function, by CPython's own tree. It shares no code with the program."""

import ast
import warnings
from collections.abc import Collection, Iterator
from typing import Optional, Union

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
        # A value is an import's path, the chain of a plain assignment, or None for anything else.
        self.values: dict[str, list[Value]] = {}
        self.moved: dict[str, Scope] = {}
        self.stars: set[str] = set()

    def bind(self, name: str, value: "Value" = None) -> None:
        self.moved.get(name, self).values.setdefault(name, []).append(value)

    def look_up(self, name: str) -> list["Value"]:
        scope: Optional[Scope] = self.moved.get(name, self)
        while scope:
            if name in scope.values and (scope is self or not isinstance(scope.node, ast.ClassDef)):
                return scope.values[name]
            scope = scope.outer
        return [name, *(f"{module}.{name}" for module in self.module.stars)]


Value = Union[None, str, tuple[ast.expr, Scope]]


def paths_of(node: ast.expr, scope: Scope, seen: tuple[ast.expr, ...] = ()) -> list[str]:
    """What a dotted name may stand for. An assignment counts if it is its name's only binding."""
    if isinstance(node, ast.Attribute):
        return [f"{path}.{node.attr}" for path in paths_of(node.value, scope, seen)]
    if not isinstance(node, ast.Name) or node in seen:
        return []
    values = scope.look_up(node.id)
    if len(values) == 1 and isinstance(values[0], tuple):
        return paths_of(*values[0], (*seen, node))
    return [value for value in values if isinstance(value, str)]


def plain_target(node: ast.AST) -> Optional[ast.Name]:
    """The name in `name = value`, `name: type = value` or `name: type`."""
    target = None
    if isinstance(node, ast.Assign) and len(node.targets) == 1:
        target = node.targets[0]
    elif isinstance(node, ast.AnnAssign):
        target = node.target
    return target if isinstance(target, ast.Name) else None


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
    elif target := plain_target(node):
        value = getattr(node, "value")
        if value:
            scope.bind(target.id, (value, scope))
        else:
            scope.moved.get(target.id, scope).values.setdefault(target.id, [])
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Del):
        scope.moved.get(node.id, scope).values.setdefault(node.id, [])
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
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
            if isinstance(child, ast.AST) and child is not plain_target(node):
                yield from walk(child, inner if inside else scope)


def calls(tree: ast.Module, callees: Collection[str]) -> list[tuple[ast.Call, str]]:
    found = []
    for node, scope in list(walk(tree, Scope(tree, None))):
        if not isinstance(node, ast.Call):
            continue
        named = [path for path in paths_of(node.func, scope) if path in callees]
        found += [(node, name) for name in named[:1]]
    return found
