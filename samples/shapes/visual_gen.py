"""The shape of visual_gen/profiler.py: a profiler, and no flag to guard."""

import torch


def build_profiler() -> torch.profiler.profile:
    return torch.profiler.profile(record_shapes=True, with_modules=True)
