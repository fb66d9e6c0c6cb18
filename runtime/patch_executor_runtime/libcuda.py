"""Asks CUDA's driver about a graph that is being captured, and about a device. It only reads."""

import ctypes
import functools
from typing import Any, Optional

CAPTURE_IS_ACTIVE = 1
NODE_KINDS = {0: "kernel", 1: "memcpy", 2: "memset"}
INTEGRATED, MEMORY_CLOCK_RATE, GLOBAL_MEMORY_BUS_WIDTH = 18, 36, 37  # Attributes of a device.
FASTEST_LPDDR_KILOHERTZ = 5_400_000
Handle = ctypes.c_void_p
EdgeData = ctypes.c_uint64  # We read none of its fields.


class KernelNodeParams(ctypes.Structure):
    _fields_ = [
        ("func", Handle),
        ("gridDim", ctypes.c_uint * 3),
        ("blockDim", ctypes.c_uint * 3),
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


@functools.cache
def driver_function(name: str) -> Any:
    # These calls are short and many. Giving up the GIL for each could cost 5 ms to get it back.
    function = ctypes.PyDLL("libcuda.so.1")[name]
    function.argtypes = [Handle] * len(DRIVER_FUNCTIONS[name].split())
    return function


def call_driver(name: str, *arguments: Any) -> None:
    if error := driver_function(name)(*arguments):
        raise DriverError(f"{name} gave CUDA error {error}")


class CapturedGraph:
    """That of a stream's capture. An error in the capture can free it, so ask `is_alive` first."""

    def __init__(self, stream: int) -> None:
        # The places for results are made once, since two calls come before each line.
        self.status, self.id, self.handle = ctypes.c_int(), ctypes.c_uint64(), Handle()
        self.count = ctypes.c_size_t()
        self.count_address = ctypes.addressof(self.count)
        results = map(ctypes.addressof, (self.status, self.id, self.handle))
        arguments = stream, *results, None, None, None
        self.ask_stream = functools.partial(call_driver, "cuStreamGetCaptureInfo_v3", *arguments)
        self.ask_stream()
        self.first_id = self.id.value

    def is_alive(self) -> bool:
        self.ask_stream()
        return self.status.value == CAPTURE_IS_ACTIVE and self.id.value == self.first_id

    def count_nodes(self) -> int:
        call_driver("cuGraphGetNodes", self.handle, None, self.count_address)
        return self.count.value

    def nodes(self, count: int) -> bytearray:
        """An array of their handles, in an order that CUDA does not promise."""
        nodes, self.count.value = bytearray(count * ctypes.sizeof(Handle)), count
        first = ctypes.byref(Handle.from_buffer(nodes))
        call_driver("cuGraphGetNodes", self.handle, first, self.count_address)
        return nodes

    def edges(self) -> list[tuple[int, int]]:
        call_driver("cuGraphGetEdges_v2", self.handle, None, None, None, self.count_address)
        count = self.count.value
        tails, heads = (Handle * count)(), (Handle * count)()
        if count:
            data = (EdgeData * count)()  # Without it, the call fails if any edge has some.
            call_driver("cuGraphGetEdges_v2", self.handle, tails, heads, data, self.count_address)
        return list(zip(tails, heads))


def node_kind(node: int) -> str:
    kind = ctypes.c_int()
    call_driver("cuGraphNodeGetType", node, ctypes.byref(kind))
    return NODE_KINDS.get(kind.value, "other")


def mangled_name(node: int) -> str:
    params, name = KernelNodeParams(), ctypes.c_char_p()
    call_driver("cuGraphKernelNodeGetParams_v2", node, ctypes.byref(params))
    try:
        call_driver("cuFuncGetName", ctypes.byref(name), params.func)
    except DriverError:
        if not params.kern:
            raise
        call_driver("cuKernelGetName", ctypes.byref(name), params.kern)
    return (name.value or b"").decode(errors="replace")


def memory_bandwidth(ordinal: int) -> Optional[int]:
    """In bytes a second. Memory moves data on both edges of its clock."""
    driver, device, value = ctypes.PyDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_int()

    def attribute(number: int) -> int:
        error = driver.cuDeviceGet(ctypes.byref(device), ordinal)
        if error := error or driver.cuDeviceGetAttribute(ctypes.byref(value), number, device):
            raise DriverError(f"asking about device {ordinal} gave CUDA error {error}")
        return value.value

    kilohertz, bus_bytes = attribute(MEMORY_CLOCK_RATE), attribute(GLOBAL_MEMORY_BUS_WIDTH) // 8
    if not attribute(INTEGRATED):
        return 2 * kilohertz * 1000 * bus_bytes
    # A GB10 gives its rate of transfers as its clock. What other integrated GPUs give is not known.
    return kilohertz * 1000 * bus_bytes if kilohertz > FASTEST_LPDDR_KILOHERTZ else None
