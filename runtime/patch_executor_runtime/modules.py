"""Numbers the model's modules, and knows where each one, and each weight, is in the model."""

import collections
import inspect
import itertools
import sys
import weakref
from types import CodeType
from typing import Any, Iterable, Iterator, NamedTuple, Optional

from .tracing import is_programs_file


def forward_of(kind: type) -> Any:
    """A TorchScript module's class raises at an ordinary look."""
    return inspect.getattr_static(kind, "forward")


class Instance(NamedTuple):
    """A module, which is not kept alive by this."""

    id: int
    kind: type
    number: int  # Counts the instances whose class has the same name.
    attribute: str = ""  # In a path, its name in the module that holds it.

    def forward(self) -> Optional[CodeType]:
        """The code of the module's `forward`, or None if it is PyTorch's own."""
        code = getattr(inspect.unwrap(forward_of(self.kind)), "__code__", None)
        return code if code and is_programs_file(code.co_filename) else None


Path = tuple[Instance, ...]  # The modules that are called on the way to one, from the outermost.


def common_path(paths: Iterable[Path]) -> Path:
    agreeing = itertools.takewhile(lambda level: len(set(level)) == 1, zip(*paths))
    return tuple(level[0] for level in agreeing)


class Modules:
    """The known modules, kept by id, since a module need not be hashable."""

    def __init__(self) -> None:
        self.instances: dict[int, Instance] = {}
        self.counters: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)
        self.paths: dict[int, Path] = {}
        # By a weight's id, its modules and its name in each. A weak reference to the weight itself
        # would make `torch.utils.swap_tensors` fail.
        self.holders: dict[int, list[tuple[weakref.ref[Any], str]]] = {}

    def instance(self, module: Any) -> Instance:
        if id(module) not in self.instances:
            number = next(self.counters[type(module).__name__])
            self.instances[id(module)] = Instance(id(module), type(module), number)
            weakref.finalize(module, self.forget, id(module)).atexit = False
        return self.instances[id(module)]

    def forget(self, module_id: int) -> None:
        del self.instances[module_id]
        self.paths.pop(module_id, None)

    def add_model(self, root: Any) -> None:
        """Layers are numbered in the model's own order. A shared module is where its uses meet."""
        never_called = sys.modules["torch"].nn.Module.forward  # As in a ModuleList.

        def add(module: Any, attribute: str, outer: Path, ancestors: frozenset[int]) -> None:
            instance = self.instance(module)._replace(attribute=attribute)
            path = outer if forward_of(type(module)) is never_called else (*outer, instance)
            paths[id(module)] = common_path([paths.get(id(module), path), path])
            for name, weight in module._parameters.items():
                if weight is not None and id(module) not in self.paths:
                    self.holders.setdefault(id(weight), []).append((weakref.ref(module), name))
            for name, child in module._modules.items():
                if child is not None and id(child) not in ancestors:
                    add(child, name, path, ancestors | {id(child)})

        paths: dict[int, Path] = {}
        if id(root) not in self.paths:
            add(root, "", (), frozenset([id(root)]))
            self.paths.update(paths)

    def path_of_weight(self, tensor: Any) -> Optional[Path]:
        """The modules that lead to this weight, or None if no added model has it."""
        holders = [(holder(), name) for holder, name in self.holders.get(id(tensor), ())]
        paths = [
            self.paths[id(module)]
            for module, name in holders
            if module is not None and module._parameters.get(name) is tensor
        ]
        return common_path(paths) if paths else None


MODULES = Modules()
