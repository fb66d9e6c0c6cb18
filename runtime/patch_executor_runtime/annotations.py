"""What only the running process knows, written into its trace. The capture protocol has it."""

import functools
import json
import os
from typing import Any, Callable

# A value that depends on the recorded events is a function, which is given the trace's path.
Annotations = dict[str, Any]
MEMBER = "patchExecutor"


@functools.cache
def annotators() -> list[Callable[[], Annotations]]:
    """Those that other modules have added. Each is called once as a recording ends."""
    return []


def annotate(path: str, annotations: Annotations) -> None:
    """Adds a last member to the trace's object. A trace that is only an array can take none."""
    annotations = {key: it(path) if callable(it) else it for key, it in annotations.items()}
    with open(path, "r+b") as trace:
        start = trace.seek(max(0, os.path.getsize(path) - 64))
        ending = trace.read().rstrip()
        if not ending.endswith(b"}"):
            return
        trace.seek(start + len(ending) - 1)
        trace.write(f',\n"{MEMBER}": {json.dumps({"format": 1, **annotations})}}}\n'.encode())
        trace.truncate()
