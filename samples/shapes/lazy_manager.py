"""The shape of pyexecutor/profiling.py: a closure builds the profiler when a capture starts."""

import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch


class PyExecutorProfileManager:
    def __init__(self, executor: SimpleNamespace) -> None:
        self._executor = executor

    def profile_step(self) -> Callable[[int], None]:
        executor = self._executor
        stem = os.environ.get("TLLM_TORCH_PROFILE_TRACE", "").removesuffix(".json")
        env_enable_torch_trace = bool(stem)
        trace_path = f"{stem}-rank-{executor.dist.rank}.json"
        torch_profiler: Any = None
        active_enable_torch_trace = False

        def step(iteration: int) -> None:
            nonlocal torch_profiler, active_enable_torch_trace
            if iteration == 3 and active_enable_torch_trace and torch_profiler is not None:
                torch_profiler.stop()
                torch_profiler.export_chrome_trace(trace_path)
            if iteration == 1:
                active_enable_torch_trace = executor.requested_over_http or env_enable_torch_trace
                if active_enable_torch_trace:
                    if torch_profiler is None:
                        torch_profiler = torch.profiler.profile(with_modules=True)
                    torch_profiler.start()

        return step


if __name__ == "__main__":
    dist = SimpleNamespace(rank=int(os.environ.get("RANK", "0")))
    manager = PyExecutorProfileManager(SimpleNamespace(dist=dist, requested_over_http=False))
    profile_step = manager.profile_step()
    for number in range(4):
        profile_step(number)
        torch.ones(8).sum()
