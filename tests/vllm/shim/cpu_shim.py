"""A plugin that makes vLLM's build for CUDA choose its own CPU platform."""

import functools
import os

import torch.distributed


@functools.cache  # vLLM calls the plugin more than once.
def meet_in_files():
    """PyTorch's TCP store listens on every interface, whereas a file opens no port."""
    real = torch.distributed.init_process_group

    def init_process_group(*arguments, init_method, **options):
        port = init_method.rsplit(":", 1)[1]
        path = os.path.join(os.environ["TMPDIR"], f"meet-{port}")
        return real(*arguments, init_method=f"file://{path}", **options)

    torch.distributed.init_process_group = init_process_group


def platform():
    meet_in_files()
    if os.environ.get("PIECEWISE"):
        return "piecewise.PiecewisePlatform"
    return "vllm.platforms.cpu.CpuPlatform"
