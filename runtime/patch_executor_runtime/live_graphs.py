"""The live recipe with graphs=true: it also notes the code of each node of a CUDA graph."""

from .graphs import GraphNoter
from .live import is_turned_off, process_agent, wrap  # noqa: F401
from .process import Reporter, shared


def note_graphs() -> None:
    reporter = Reporter("live", "CUDA graphs")
    shared("graphs", lambda: GraphNoter(reporter, lambda: process_agent(reporter).capture)).start()


if not is_turned_off():
    note_graphs()
