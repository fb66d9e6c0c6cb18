"""Makes torch.cuda's graphs work on the CPU, on top of libcuda.c, and records the truth.

During a capture, each operator adds nodes. Like PyTorch's own code, this is no part of the program,
so run it under a name in angle brackets.
"""

import contextlib
import ctypes
import json
import sys
import threading

import torch
from torch.utils._python_dispatch import TorchDispatchMode

driver = ctypes.CDLL("libcuda.so.1")
captured = []  # The nodes of the capture that is under way.
# Operators that add other than one kernel of their own name.
NODES = {"addmm": ["memset", "gemm", "bias"], "clone": ["memcpy"], "t": [], "view": []}


class Stream:
    def __init__(self, number=1):
        self.cuda_stream = number

    def wait_stream(self, other):
        driver.wait_for_stream(self.cuda_stream, other.cuda_stream)


local, DEFAULT_STREAM = threading.local(), Stream(0)


def current_stream():
    return getattr(local, "stream", DEFAULT_STREAM)


@contextlib.contextmanager
def stream(chosen):
    earlier, local.stream = current_stream(), chosen
    try:
        yield
    finally:
        local.stream = earlier


def launch(name):
    frame, number = sys._getframe(), current_stream().cuda_stream
    while frame.f_code.co_filename.startswith(("<", sys.prefix, sys.base_prefix)):
        frame = frame.f_back
    is_kernel = name not in ("memcpy", "memset")
    driver.launch(number, (f"_Z{len(name)}{name}IfEvi" if is_kernel else name).encode())
    name = f"void {name}<float>(int)" if is_kernel else name
    captured.append({"name": name, "stream": number, "line": frame.f_lineno})


class Launching(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls):
        return False

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        name = operator.overloadpacket.__name__
        for node in NODES.get(name, [name]):
            launch(node)
        return operator(*args, **(kwargs or {}))


class Graph:
    """The methods that PyTorch's C++ class has in a build for CUDA."""

    _has_graph_exec = True

    def __new__(cls, *_):
        return object.__new__(cls)

    def __init__(self, *_):
        pass

    def capture_begin(self, **_):
        driver.begin_capture()
        captured.clear()
        self.mode = Launching()
        self.mode.__enter__()

    def capture_end(self):
        self.mode.__exit__(None, None, None)
        driver.end_capture()
        self.truth = json.dumps(captured).replace('"', "'")

    capture_end_pre = capture_end

    def replay(self):
        # The CPU's profiler records no launch, so a test puts one where this range is.
        with torch.profiler.record_function(f"truth {self.truth}"):
            pass

    def reset(self):
        pass

    capture_end_post = instantiate = reset


def driver_calls():
    return ctypes.c_int.in_dll(driver, "calls_so_far").value


def set_driver(newest_first=False, failing="", after=0):
    ctypes.c_bool.in_dll(driver, "lists_newest_first").value = newest_first
    (ctypes.c_char * 96).in_dll(driver, "failing_function").value = failing.encode()
    ctypes.c_int.in_dll(driver, "calls_until_failure").value = after


for name, member in vars(Graph).items():
    if name not in ("__dict__", "__weakref__"):
        setattr(torch._C._CUDAGraph, name, member)
torch.cuda.Stream, torch.cuda.stream, torch.cuda.current_stream = Stream, stream, current_stream
torch.cuda.synchronize = torch.cuda.empty_cache = torch._C._host_emptyCache = lambda: None
