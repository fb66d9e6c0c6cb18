"""How the profilers of torch, torch_npu and TensorPlay differ."""

import contextlib
import importlib
import os
import sys
import threading
import time
from typing import Any, NamedTuple

from .process import shared


class Options(NamedTuple):
    backend: str
    stacks: bool
    shapes: bool
    memory: bool


class Profiler:
    """One that can only be started and stopped, both on one thread. A user's own is this kind."""

    covers_all_threads = False  # If it does, any thread may stop it too.
    is_raw = False  # It leaves a folder of data to be analysed later, in place of a trace.

    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def start(self) -> None:
        (getattr(self.inner, "start", None) or self.inner.__enter__)()

    def was_taken_over(self) -> bool:
        return False

    def stop(self) -> None:
        if hasattr(self.inner, "stop"):
            self.inner.stop()
        else:
            self.inner.__exit__(None, None, None)

    def export(self, path: str) -> None:
        self.inner.export_chrome_trace(path)

    def release(self) -> None:
        self.inner = None


def build_profile(options: Options, **more: Any) -> Any:
    module = importlib.import_module(f"{options.backend}.profiler")
    if options.shapes:
        more["record_shapes"] = True
    if options.memory:
        more["profile_memory"] = True
    activities = list(module.supported_activities())
    return module.profile(activities=activities, with_stack=options.stacks, **more)


def torch_is_profiling() -> bool:
    return getattr(sys.modules.get("torch.autograd.profiler"), "_is_profiler_enabled", False)


class TorchProfiler(Profiler):
    def __init__(self, options: Options) -> None:
        torch = importlib.import_module("torch")
        # PyTorch imports this as it starts, and some releases trace all of that import.
        with contextlib.suppress(ImportError):
            importlib.import_module("torch._inductor.config")
        more = {}
        # A profiler of all threads records no allocation at all.
        if not options.memory:
            with contextlib.suppress(AttributeError, TypeError):  # Older releases lack it.
                config = torch._C._profiler._ExperimentalConfig(profile_all_threads=True)
                more["experimental_config"] = config
                self.covers_all_threads = True
        super().__init__(build_profile(options, **more))
        # Stopping waits for the current device, which on another thread would be device 0.
        self.on_device: Any = contextlib.nullcontext()
        if torch.cuda.is_initialized():
            self.on_device = torch.cuda.device(torch.cuda.current_device())

    def was_taken_over(self) -> bool:
        return not torch_is_profiling()

    def stop(self) -> None:
        with self.on_device:
            super().stop()

    def release(self) -> None:
        # It refers to itself, so its events would stay until a full garbage collection.
        getattr(self.inner, "__dict__", {}).pop("action_map", None)
        super().release()


class NpuProfiler(Profiler):
    def __init__(self, options: Options, raw_folder: str) -> None:
        # Its export starts processes, which a daemon may not, and the data is then deleted.
        processes = sys.modules.get("multiprocessing")
        self.is_raw = bool(processes and processes.current_process().daemon)
        more = {}
        if self.is_raw:
            os.makedirs(raw_folder, exist_ok=True)
            keep = importlib.import_module("torch_npu.profiler").tensorboard_trace_handler
            more["on_trace_ready"] = keep(raw_folder, analyse_flag=False)
        super().__init__(build_profile(options, **more))


class TensorPlayProfiler(Profiler):
    def __init__(self, options: Options) -> None:
        # A process's first session has no device events.
        is_warm = shared(f"tensorplay is warm in {os.getpid()}", threading.Event)
        if not is_warm.is_set():
            with build_profile(options):
                is_warm.set()
        super().__init__(build_profile(options))

    def export(self, path: str) -> None:
        self.inner.export_chrome_trace(path, torch_compat=True)


RAW_ADVICE = (
    "torch_npu cannot export in a daemon process, so this is its raw data; analyse the folder with "
    "torch_npu.profiler.profiler.analyse(FOLDER)"
)


def make_profiler(options: Options, raw_folder: str) -> Profiler:
    if options.backend == "torch_npu":
        return NpuProfiler(options, raw_folder)
    if options.backend == "tensorplay":
        return TensorPlayProfiler(options)
    return TorchProfiler(options)


def another_thread_runs_a_module() -> bool:
    frames: dict[int, Any] = sys._current_frames()
    # A frame that holds itself would keep the step's arguments until a garbage collection.
    del frames[threading.get_ident()]
    for frame in frames.values():
        while frame:
            if frame.f_code.co_name == "_call_impl":
                return True
            frame = frame.f_back
    return False


def stacks_are_safe(patience: float = 2.0) -> bool:
    """PyTorch's tracer can deadlock if it starts while another thread is inside an nn.Module."""
    deadline = time.monotonic() + patience
    while another_thread_runs_a_module():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.002)
    return True
