"""The earliest shape, which drives the CUDA profiler alone and so has nothing to patch."""

import torch


class PyExecutor:
    def _profiler(self, iteration: int) -> None:
        if iteration == 2:
            torch.cuda.cudart().cudaProfilerStart()
        if iteration == 5:
            torch.cuda.cudart().cudaProfilerStop()
