"""The live recipe with graphs=true: it also notes the code of each node of a CUDA graph."""

from .graphs import GraphNoter
from .live import AGENT, is_turned_off, wrap  # noqa: F401
from .process import Reporter

NOTER = GraphNoter(Reporter("live", "CUDA graphs"), lambda: AGENT.capture)
if not is_turned_off():
    NOTER.start()
