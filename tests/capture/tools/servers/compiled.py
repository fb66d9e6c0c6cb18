"""The server of compiledcheck.py. Each line of its input names a model and a way to compile it."""

import importlib
import itertools
import os
import select
import sys
from typing import Any, Callable

import torch
import torch._inductor.codecache

ROWS, WIDTH = 4, 16


def standalone_backend(prefix: str, way: str) -> Callable[..., Any]:
    """As vLLM's. It loads the artifacts of an earlier compilation, which "saved" leaves."""
    numbers = itertools.count()

    def backend(graph: Any, inputs: Any) -> Any:
        path = f"{prefix}-{next(numbers)}.artifact"
        if os.path.exists(path):
            return torch._inductor.CompiledArtifact.load(path=path, format="binary")
        compiled = torch._inductor.standalone_compile(graph, inputs, dynamic_shapes="from_graph")
        if way == "saved":
            compiled.save(path=path, format="binary")
        return compiled

    return backend


def compiled(name: str, way: str) -> Any:
    net = importlib.import_module(name).Net()
    if way == "layers":
        for layer in net.layers:
            layer.compile()
        return net
    if way == "saved":
        torch.compile(net, backend=standalone_backend(name, way))(torch.ones(ROWS, WIDTH))
        torch._dynamo.reset()
        torch._inductor.codecache.PyCodeCache.cache_clear()
    if way in ("standalone", "saved"):
        return torch.compile(net, backend=standalone_backend(name, way))
    if way == "method":  # As SGLang does it. No module's call is then under way.
        return torch.compile(net.forward, dynamic=True)
    return torch.compile(net, backend="eager" if way == "eager" else "inductor")


def step(net: Any) -> Any:
    return net(torch.ones(ROWS, WIDTH))


def serve() -> None:
    torch.set_grad_enabled(False)
    torch._inductor.config.cpp.vec_isa_ok = False  # Its kernels then compile far sooner.
    for order in sys.stdin:
        importlib.invalidate_caches()
        torch._dynamo.reset()
        net = compiled(*order.split())
        expected = step(net)
        print("ready", flush=True)
        with torch.compiler.set_stance("fail_on_recompile"):
            while not select.select([sys.stdin], [], [], 0.005)[0]:
                assert step(net).equal(expected)
