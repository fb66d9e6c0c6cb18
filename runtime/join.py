"""Join the helper's modules into the text that is pasted: join.py RUNTIME HELPER...

RUNTIME gets one function, which holds the source of every module. A HELPER such as live.py gets
that function and the `wrap` of the module of its name, so it also serves a user's copy of a recipe.
"""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
PACKAGE = HERE / "patch_executor_runtime"
LOADING = [HERE / "loader.py", HERE.parent / "src/patch/ops/vetting.py"]

RUNTIME = '''\
def _patch_executor_runtime(module):
    """Added by patch-executor: its helper's modules, each compiled when it is first needed."""
    from builtins import compile, exec  # This file may have given these names another meaning.

    sources = {{}}

{sources}
    loader = {{}}
    code = compile(sources["loader.py"], "<patch-executor>/loader.py", "exec", dont_inherit=True)
    exec(code, loader)
    return loader["load_wrap"](sources, module)
'''
HELPER = """

def wrap(function, name, is_async, **options):
    return _patch_executor_runtime("{module}")(function, name, is_async, **options)
"""


def quote(path: Path) -> str:
    source = path.read_text(encoding="utf-8")
    # The patched file may be in any encoding, and the source is to be read there as it is here.
    if not source.isascii() or "'''" in source:
        raise SystemExit(f"join.py: {path} must be ASCII, and must not have '''")
    return f"    sources[\"{path.name}\"] = r'''{source}'''\n"


def join_runtime(package: Path = PACKAGE) -> str:
    paths = LOADING + sorted(package.glob("*.py"))
    if len({path.name for path in paths}) < len(paths):
        raise SystemExit("join.py: no module of the package may be named loader or vetting")
    return RUNTIME.format(sources="\n".join(map(quote, paths)))


def join(module: str, package: Path = PACKAGE) -> str:
    return join_runtime(package) + HELPER.format(module=module)


def update(path: Path, text: str) -> None:
    """Every build runs this script, and compiles again only if a file was written."""
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


if __name__ == "__main__":
    runtime, *helpers = map(Path, sys.argv[1:])
    update(runtime, join_runtime())
    for helper in helpers:
        update(helper, join(helper.stem))
