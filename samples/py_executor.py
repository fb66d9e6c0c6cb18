"""A small executor with the shape of TensorRT-LLM's classic one. It runs on a CPU:

RANK=0 TLLM_TORCH_PROFILE_TRACE=trace.json TLLM_PROFILE_START_STOP=2-5 python py_executor.py
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace

import torch


class PyExecutor:
    def __init__(self, rank: int) -> None:
        self.dist = SimpleNamespace(rank=rank)
        self.model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU())

    @contextmanager
    def _profiler(self) -> Iterator[Callable[[int], None]]:
        trace_path = os.environ.get("TLLM_TORCH_PROFILE_TRACE", "")
        start_stop = os.environ.get("TLLM_PROFILE_START_STOP", "")
        enable_torch_trace = bool(trace_path and start_stop)
        if enable_torch_trace:
            start, stop = map(int, start_stop.split("-"))
            torch_profiler = torch.profiler.profile(record_shapes=True)

        def profile_step(iteration: int) -> None:
            if enable_torch_trace and iteration == stop:
                torch_profiler.stop()
                torch_profiler.export_chrome_trace(trace_path)
                print(f"rank {self.dist.rank} saved {trace_path}")
            if enable_torch_trace and iteration == start:
                torch_profiler.start()

        yield profile_step

    def _forward_step(self, batch: torch.Tensor) -> torch.Tensor:
        return torch.softmax(self.model(batch), dim=-1)

    def run(self, iterations: int) -> None:
        with self._profiler() as profile_step, torch.no_grad():
            for iteration in range(iterations):
                profile_step(iteration)
                self._forward_step(torch.randn(8, 64))


if __name__ == "__main__":
    PyExecutor(rank=int(os.environ.get("RANK", "0"))).run(iterations=8)
