"""Make one text of a recipe's module and those that it needs: join.py MODULE OUTPUT"""

import ast
import sys
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent / "patch_executor_runtime"


class Joiner:
    def __init__(self) -> None:
        self.joined: set[str] = set()
        self.modules: set[str] = set()
        self.imported: dict[str, set[str]] = {}
        self.defined: set[str] = set()
        self.parts: list[str] = []

    def add_import(self, node: "ast.Import | ast.ImportFrom") -> None:
        names = {alias.name for alias in node.names}
        if any(alias.asname for alias in node.names):
            raise SystemExit(f"join.py: cannot join `{ast.unparse(node)}`")
        if isinstance(node, ast.Import):
            self.modules |= names
        elif node.level:
            self.add(node.module or "")
        else:
            self.imported.setdefault(node.module or "", set()).update(names)

    def define(self, node: ast.stmt) -> None:
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            name = node.name
        elif isinstance(node, (ast.Assign, ast.AnnAssign)):
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
        else:
            return
        if name in self.defined:
            raise SystemExit(f"join.py: two modules define {name}")
        self.defined.add(name)

    def add(self, module: str) -> None:
        """Adds the module's code, after that of the modules that it imports."""
        if module in self.joined:
            return
        self.joined.add(module)
        source = (PACKAGE / f"{module}.py").read_text()
        tree, head_lines = ast.parse(source), 0
        for node in tree.body:
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                self.add_import(node)
                head_lines = node.end_lineno or 0
            self.define(node)
        title = (ast.get_docstring(tree) or "").splitlines()[0]
        code = "\n".join(source.splitlines()[head_lines:]).strip()
        self.parts.append(f"# {title}\n\n{code}\n")


def join(module: str) -> str:
    joiner = Joiner()
    joiner.add(module)
    recipe = module.partition("_")[0]
    head = [f'"""Added by patch-executor, for its {recipe} recipe."""\n']
    head += [f"import {name}" for name in sorted(joiner.modules)]
    for source, names in sorted(joiner.imported.items()):
        head.append(f"from {source} import {', '.join(sorted(names))}")
    return "\n\n".join(["\n".join(head) + "\n", *joiner.parts])


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(join(sys.argv[1]))
