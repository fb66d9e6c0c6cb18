"""The shape of a fork's executor: a plain generator function, with the rank in its context."""

import os
from collections.abc import Iterator
from types import SimpleNamespace

import torch


def profiler(ctx: SimpleNamespace) -> Iterator[int]:
    wanted = os.environ.get("TLLM_TORCH_PROFILE_TRACE", "")
    destination = wanted.replace(".json", f"-rank-{ctx.svc.dist.rank}.json")
    enable_torch_trace = bool(wanted)
    if enable_torch_trace:
        capture = torch.profiler.profile(
            activities=[torch.profiler.ProfilerActivity.CPU],
        )
        capture.start()
    try:
        yield from range(3)
    finally:
        if enable_torch_trace:
            capture.stop()
            capture.export_chrome_trace(destination)


if __name__ == "__main__":
    service = SimpleNamespace(dist=SimpleNamespace(rank=int(os.environ.get("RANK", "0"))))
    for size in profiler(SimpleNamespace(svc=service)):
        torch.zeros(size)
