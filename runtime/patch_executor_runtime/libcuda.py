"""Reads a CUDA graph from the driver while it is being captured. Nothing here changes one."""

import ctypes
from typing import Any, Optional

CAPTURE_IS_ACTIVE = 1
NODE_KINDS = {0: "kernel", 1: "memcpy", 2: "memset"}
Handle = ctypes.c_void_p
EdgeData = ctypes.c_uint64  # We read none of its fields.


class KernelNodeParams(ctypes.Structure):
    _fields_ = [
        ("func", Handle),
        ("gridDimX", ctypes.c_uint * 3),
        ("blockDimX", ctypes.c_uint * 3),
        ("sharedMemBytes", ctypes.c_uint),
        ("kernelParams", Handle),
        ("extra", Handle),
        ("kern", Handle),
        ("ctx", Handle),
    ]


# Each function's arguments, all of which are pointers. Drivers have these from CUDA 12.3 on.
DRIVER_FUNCTIONS = {
    "cuStreamGetCaptureInfo_v3": "stream status id graph dependencies edge_data count",
    "cuGraphGetNodes": "graph nodes count",
    "cuGraphGetEdges_v2": "graph from to edge_data count",
    "cuGraphNodeGetType": "node type",
    "cuGraphKernelNodeGetParams_v2": "node params",
    "cuFuncGetName": "name func",
    "cuKernelGetName": "name kern",
}


class DriverError(Exception):
    pass


class Driver:
    def __init__(self) -> None:
        # These calls are short and many. Giving up the GIL for each could cost 5 ms to get it back.
        library = ctypes.PyDLL("libcuda.so.1")
        self.functions = {name: library[name] for name in DRIVER_FUNCTIONS}
        for name, arguments in DRIVER_FUNCTIONS.items():
            self.functions[name].argtypes = [Handle] * len(arguments.split())

    def call(self, name: str, *arguments: Any) -> None:
        if error := self.functions[name](*arguments):
            raise DriverError(f"{name} gave CUDA error {error}")

    def capture_on(self, stream: int) -> Optional[tuple[int, int]]:
        """The id and the graph of the stream's capture; None if that has ended or failed."""
        status, number, graph = ctypes.c_int(), ctypes.c_uint64(), Handle()
        results = ctypes.byref(status), ctypes.byref(number), ctypes.byref(graph)
        self.call("cuStreamGetCaptureInfo_v3", stream, *results, None, None, None)
        return (number.value, graph.value or 0) if status.value == CAPTURE_IS_ACTIVE else None

    def count_nodes(self, graph: int) -> int:
        count = ctypes.c_size_t()
        self.call("cuGraphGetNodes", graph, None, ctypes.byref(count))
        return count.value

    def nodes(self, graph: int, count: int) -> bytes:
        """An array of their handles, in an order that CUDA does not promise."""
        nodes = ctypes.create_string_buffer(count * ctypes.sizeof(Handle))
        self.call("cuGraphGetNodes", graph, nodes, ctypes.byref(ctypes.c_size_t(count)))
        return nodes.raw

    def edges(self, graph: int) -> list[tuple[int, int]]:
        count = ctypes.c_size_t()
        self.call("cuGraphGetEdges_v2", graph, None, None, None, ctypes.byref(count))
        tails, heads = (Handle * count.value)(), (Handle * count.value)()
        if count.value:
            data = (EdgeData * count.value)()  # Without it, the call fails if any edge has some.
            self.call("cuGraphGetEdges_v2", graph, tails, heads, data, ctypes.byref(count))
        return list(zip(tails, heads))

    def kind(self, node: int) -> str:
        kind = ctypes.c_int()
        self.call("cuGraphNodeGetType", node, ctypes.byref(kind))
        return NODE_KINDS.get(kind.value, "other")

    def kernel_name(self, node: int) -> str:
        """As it is mangled."""
        params, name = KernelNodeParams(), ctypes.c_char_p()
        self.call("cuGraphKernelNodeGetParams_v2", node, ctypes.byref(params))
        try:
            self.call("cuFuncGetName", ctypes.byref(name), params.func)
        except DriverError:
            if not params.kern:
                raise
            self.call("cuKernelGetName", ctypes.byref(name), params.kern)
        return (name.value or b"").decode(errors="replace")
