"""How the profilers of torch, torch_npu and TensorPlay differ."""

import contextlib
import ctypes
import functools
import importlib
import os
import re
import sys
import threading
from typing import Any, NamedTuple, Optional

from . import clock
from .other_profilers import mark_torch_as_not_profiling, start_despite_kineto, torch_is_profiling
from .process import raise_if_programs

# Before this release, stopping a profile of all threads races with threads inside an operator.
ALL_THREADS_SINCE = (2, 14)
# Before this release of CUDA, tearing CUPTI down crashes a process that has graphs.
TEARDOWN_SINCE = (12, 6)
TEARDOWN = "TEARDOWN_CUPTI"
TEARDOWN_SECONDS = 0.1
NO_LAZY_REINIT = "DISABLE_CUPTI_LAZY_REINIT"  # With it, Kineto attaches again at once.
WARM_PIDS: set[int] = set()  # The processes in which TensorPlay has had a session.


class Options(NamedTuple):
    backend: str
    stacks: bool
    shapes: bool
    memory: bool
    calls_change_threads: bool = False
    detach: bool = False
    lines: bool = False
    patience: float = 2  # The seconds for which the start may wait for other threads.


class Unsupported(Exception):
    """An option would do harm here."""


def release_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", version)[:2]))


class Profiler:
    """One that can only be started and stopped, both on one thread. A user's own is this kind."""

    covers_all_threads = False  # If it does, any thread may stop it too.
    is_on_device = False  # Then stopping it synchronises the device.
    is_raw = False  # It leaves a folder of data to be analysed later, in place of a trace.
    stays_attached = False  # CUPTI does, and slows every later launch.
    can_restart = False  # Whether a new profiler may follow at once, and add to the trace.

    def __init__(self, inner: Any) -> None:
        self.inner = inner
        self.notes: list[str] = []
        self.has_started = False

    def start(self) -> None:
        (getattr(self.inner, "start", None) or self.inner.__enter__)()
        self.has_started = True

    def was_taken_over(self) -> bool:
        return False

    def obstacle(self) -> Optional[str]:
        """What this thread is in the middle of, that forbids stopping."""
        torch: Any = sys.modules.get("torch")
        if not hasattr(torch, "_C"):
            return None
        if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            return "the capture of a CUDA graph to end"
        # Autograd would put the profiler's state back afterwards.
        return "a backward pass to end" if torch._C._current_graph_task_id() >= 0 else None

    def stop(self) -> None:
        if hasattr(self.inner, "stop"):
            self.inner.stop()
        else:
            self.inner.__exit__(None, None, None)

    def turn_off(self) -> None:
        """For when `start` or `stop` has raised, and so may have left it running."""
        try:
            Profiler.stop(self)
        except Exception as fault:
            raise_if_programs(fault)

    def abandon(self, is_its_thread: bool) -> None:
        """Ends what it records on this thread, where a stop would crash or hang."""
        sys.setprofile(None)

    def export(self, path: str) -> None:
        self.inner.export_chrome_trace(path)

    def release(self) -> None:
        self.inner = None


class BuiltProfiler(Profiler):
    """One that we make from the backend's `profiler` module."""

    def __init__(self, options: Options, **more: Any) -> None:
        module = importlib.import_module(f"{options.backend}.profiler")
        if options.shapes:
            more["record_shapes"] = True
        if options.memory:
            more["profile_memory"] = True
        activities = list(module.supported_activities())
        self.is_on_device = any("CPU" not in str(activity) for activity in activities)
        super().__init__(module.profile(activities=activities, with_stack=options.stacks, **more))


def skip_destructors_at_exit() -> None:
    """For a forked child, whose exit would wait for ever for a thread that Kineto left behind."""
    with contextlib.suppress(AttributeError):  # Another C library.
        libc = ctypes.CDLL(None)
        libc.on_exit(libc._exit, None)  # The latest runs first.
        libc["__cxa_atexit"](libc.fflush, None, None)


@functools.cache
def guard_later_children() -> None:
    os.register_at_fork(after_in_child=skip_destructors_at_exit)


class TorchProfiler(BuiltProfiler):
    def __init__(self, options: Options) -> None:
        torch = self.torch = importlib.import_module("torch")
        # PyTorch imports this as it starts, and some releases trace all of that import.
        with contextlib.suppress(ImportError):
            importlib.import_module("torch._inductor.config")
        guard_later_children()
        # A profile of all threads records no allocation, and makes `_profiler_enabled()` false,
        # by which frameworks decide on their own ranges. So it is only for calls that need it.
        is_safe = release_of(torch.__version__) >= ALL_THREADS_SINCE
        self.covers_all_threads = is_safe and options.calls_change_threads and not options.memory
        more = {}
        if self.covers_all_threads:
            config = torch._C._profiler._ExperimentalConfig(profile_all_threads=True)
            more["experimental_config"] = config
        super().__init__(options, **more)
        # Stopping waits for the current device, which on another thread would be device 0.
        self.device: Any = contextlib.nullcontext()
        if torch.cuda.is_initialized():
            self.is_on_device = True
            if self.covers_all_threads:
                self.device = torch.cuda.device(torch.cuda.current_device())
        self.sets_teardown = self.chooses_teardown(options.detach)
        # A profiler that starts while CUPTI is being torn down can deadlock.
        self.can_restart = not self.sets_teardown and os.environ.get(TEARDOWN) != "1"

    def chooses_teardown(self, detach: bool) -> bool:
        cuda, users = self.torch.version.cuda, os.environ.get(TEARDOWN)
        attaches_again = NO_LAZY_REINIT in os.environ
        self.stays_attached = bool(cuda and self.is_on_device and (users != "1" or attaches_again))
        if not detach:
            return False
        if not cuda:
            self.notes.append("--detach did nothing: this PyTorch has no CUDA")
        elif attaches_again:
            self.notes.append(f"--detach did nothing: the server has {NO_LAZY_REINIT}")
        elif users not in (None, "1"):
            self.notes.append(f"--detach did nothing: the server has {TEARDOWN}={users}")
        elif users is None and release_of(cuda) < TEARDOWN_SINCE:
            raise Unsupported(f"--detach needs CUDA 12.6, and can crash a server on CUDA {cuda}")
        else:
            self.stays_attached = False
            self.notes.append(
                "PyTorch was asked to detach CUPTI, and does not tell whether it has; see whether "
                "the server is as fast as before"
            )
            return users is None
        return False

    def was_taken_over(self) -> bool:
        return not torch_is_profiling()

    def stop(self) -> None:
        with self.device:
            if not self.sets_teardown or TEARDOWN in os.environ:
                return super().stop()
            os.environ[TEARDOWN] = "1"
            try:
                super().stop()
                self.await_teardown()
            finally:
                os.environ.pop(TEARDOWN, None)

    def await_teardown(self) -> None:
        """Kineto tears down on a thread of its own, inside the next CUDA call, and then reads the
        variable again. So that call is ours, at a safe moment, and no next profile races it."""
        for _ in range(2 * self.torch.cuda.is_initialized()):
            clock.sleep(TEARDOWN_SECONDS)
            self.torch.cuda.synchronize()
        clock.sleep(TEARDOWN_SECONDS)

    def turn_off(self) -> None:
        """Unlike `stop`, this does not synchronise first."""
        try:
            self.torch._C._autograd._disable_profiler()
        except RuntimeError:  # It is not on.
            if not self.has_started and self.inner.profiler:
                with contextlib.suppress(RuntimeError):
                    self.undo_preparation(self.inner.profiler)
        mark_torch_as_not_profiling()

    def undo_preparation(self, half: Any) -> None:
        """A start that failed halfway may leave Kineto prepared, which blocks every later profile.

        Only enabling and disabling undoes that. Enabling crashes unless it is prepared.
        """
        native, settings = self.torch._C._autograd, (half.config(), half.kineto_activities)
        start_despite_kineto(native._prepare_profiler, *settings)
        native._enable_profiler(*settings)
        native._disable_profiler()

    def abandon(self, is_its_thread: bool) -> None:
        super().abandon(is_its_thread)
        native = self.torch._C._autograd
        if is_its_thread and not self.covers_all_threads:
            # This drops the thread's state and its events, and leaves Kineto alone.
            native._disable_profiler_legacy(native._ProfilerDisableOptions(True, False))
        else:
            native._clear_callbacks()

    def release(self) -> None:
        # It refers to itself, so its events would stay until a full garbage collection.
        getattr(self.inner, "__dict__", {}).pop("action_map", None)
        super().release()


class NpuProfiler(BuiltProfiler):
    def __init__(self, options: Options, raw_folder: str) -> None:
        # Its export starts processes, which a daemon may not, and the data is then deleted.
        processes = sys.modules.get("multiprocessing")
        self.is_raw = bool(processes and processes.current_process().daemon)
        more = {}
        if self.is_raw:
            os.makedirs(raw_folder, exist_ok=True)
            keep = importlib.import_module("torch_npu.profiler").tensorboard_trace_handler
            more["on_trace_ready"] = keep(raw_folder, analyse_flag=False)
        super().__init__(options, **more)


class TensorPlayProfiler(BuiltProfiler):
    def __init__(self, options: Options) -> None:
        # A process's first session has no device events.
        if os.getpid() not in WARM_PIDS:
            with BuiltProfiler(options).inner:
                WARM_PIDS.add(os.getpid())
        super().__init__(options)

    def export(self, path: str) -> None:
        self.inner.export_chrome_trace(path, torch_compat=True)


RAW_ADVICE = (
    "torch_npu cannot export in a daemon process, so this is its raw data; analyse the folder with "
    "torch_npu.profiler.profiler.analyse(FOLDER)"
)


def make_profiler(options: Options, raw_folder: str) -> Profiler:
    if options.detach and options.backend != "torch":
        raise Unsupported(f"--detach is for PyTorch on CUDA, and not for {options.backend}")
    if options.lines and options.backend != "torch":
        raise Unsupported(f"--lines is for PyTorch's profiler, and not for {options.backend}'s")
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


def stacks_are_safe(patience: float) -> bool:
    """PyTorch's tracer can deadlock if it starts while another thread is inside an nn.Module."""
    deadline = clock.now() + patience
    while another_thread_runs_a_module():
        if clock.now() > deadline:
            return False
        clock.sleep(0.002)
    return True
