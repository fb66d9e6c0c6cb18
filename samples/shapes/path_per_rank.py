"""The classic shape, once the rank is part of the trace's path. Runs like py_executor.py."""

import os

import torch


class Executor:
    def __init__(self) -> None:
        self.global_rank = int(os.environ.get("RANK", "0"))

    def run(self) -> None:
        path = os.environ.get("TLLM_TORCH_PROFILE_TRACE", "")
        if path:
            stem, extension = os.path.splitext(path)
            path = f"{stem}-rank-{self.global_rank}{extension}"
        enable_torch_trace = bool(path and os.environ.get("TLLM_PROFILE_START_STOP"))
        if enable_torch_trace:
            with torch.profiler.profile(record_shapes=True) as torch_profiler:
                torch.ones(8, 8).mm(torch.ones(8, 8))
            torch_profiler.export_chrome_trace(path)


if __name__ == "__main__":
    Executor().run()
