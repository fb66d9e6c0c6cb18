"""What a report needs for the floor of a step: the bytes that it must read, and how fast it can."""

import contextlib
import sys
import weakref
from typing import Any, Callable, Optional

from .annotations import Annotations
from .attaching import Arguments, Keywords
from .process import raise_if_programs
from .steps import Note, StepFunction


class FloorFacts:
    def __init__(self, note: Note) -> None:
        self.note, self.has_looked = note, False
        self.model: Callable[[], Any] = lambda: None
        self.cache: Annotations = {}

    def see_step(
        self, function: StepFunction, number: int, arguments: Arguments, keywords: Keywords
    ) -> None:
        """On the step's thread. Only the first step's expressions are evaluated."""
        if self.has_looked or not function.model:
            return
        self.has_looked, name = True, "model"
        try:
            model = function.model(number, *arguments, **keywords)
            if not hasattr(model, "named_modules"):
                kind = f"a value of the type {type(model).__name__}"
                return self.note(f"the model expression gave no module, but {kind}")
            self.model, name = weakref.ref(model), "cache"
            if function.cache:
                self.read_cache(function.cache(number, *arguments, **keywords))
        except Exception as fault:
            raise_if_programs(fault)
            self.note(f"the {name} expression raised {fault!r:.200}")

    def read_cache(self, cache: Any) -> None:
        size = cache.get("token_bytes") if isinstance(cache, dict) else None
        if isinstance(size, int) and size >= 0:
            self.cache = {"token_bytes": size, "is_shared": cache.get("is_shared") is not False}
        elif cache is not None:
            self.note("the cache expression gave no dict with a count as token_bytes")

    def annotations(self) -> Annotations:
        """On any thread."""
        model = self.model()
        if model is None:
            return {}
        from .weights import weigh

        try:
            size, device = weigh(model)
        except Exception as fault:
            raise_if_programs(fault)
            self.note(f"the model's weights could not be counted: {fault!r:.200}")
            return {}
        if not size:
            return {}
        return {"floor": {"weight_bytes": size, **self.cache, "bandwidth": bandwidth_of(device)}}


def bandwidth_of(device: Any) -> Optional[int]:
    """Only NVIDIA's driver is asked, since on ROCm the same formula is wrong for some memories."""
    from .libcuda import DriverError, memory_bandwidth

    if device.type == "cuda" and not sys.modules["torch"].version.hip:
        with contextlib.suppress(DriverError, OSError):
            return memory_bandwidth(device.index) or None
    return None
