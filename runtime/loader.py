"""Imports the helper's modules from the sources that a patched file holds."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType
from typing import Any, Dict

FOLDER = "<patch-executor>"  # `trace report` knows our frames by it.


class Importer:
    """Finds and loads the modules of one package, and leaves every other import alone."""

    def __init__(self, package: str, sources: Dict[str, str]) -> None:
        self.sources = sources
        self.files = {f"{package}.{file[:-3]}": file for file in sources}
        self.files[package] = "__init__.py"

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.files:
            return None
        loader: Any = self
        return importlib.machinery.ModuleSpec(name, loader, is_package="." not in name)

    def create_module(self, spec: Any) -> None:
        return None  # Python then makes an ordinary module.

    def exec_module(self, module: ModuleType) -> None:
        file = self.files[module.__name__]
        exec(compile(self.sources[file], f"{FOLDER}/{file}", "exec"), vars(module))

    def get_source(self, name: str) -> str:
        """Tracebacks take their lines from here."""
        return self.sources[self.files[name]]

    def forget_unfinished_imports(self) -> None:
        """The child of a fork would wait forever for an import that another thread had begun."""
        locks = getattr(getattr(importlib, "_bootstrap", None), "_module_locks", {})
        for name in self.files:
            locks.pop(name, None)
            if getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False):
                del sys.modules[name]


def load_wrap(sources: Dict[str, str], module: str) -> Any:
    """Gives the module's `wrap`, in a form that never raises. Its first call imports the module.

    The package is named after its sources. So the files that one build patched share it, and a file
    that another build patched has its own.
    """
    digest: Any = importlib.util.source_hash("".join(sources.values()).encode())
    package = f"_patch_executor_{digest.hex()}"
    if package not in sys.modules:
        importer = Importer(package, sources)
        sys.meta_path.append(importer)
        os.register_at_fork(after_in_child=importer.forget_unfinished_imports)
    vetting = importlib.import_module(f"{package}.vetting")
    return vetting.vet(lambda: importlib.import_module(f"{package}.{module}").wrap)
