"""Small traces of a two-layer model, for the tests of how a report looks."""

from pathlib import Path

from kineto import Recording

GEMM = "void gemm_kernel<float, 128, 64>(Params)"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
# The outer module, the module, and its GEMM's nanoseconds.
LINEARS = [
    ("Attention", "QKVParallelLinear", 30_000),
    ("Attention", "RowParallelLinear", 10_000),
    ("MLP", "MergedColumnParallelLinear", 40_000),
    ("MLP", "RowParallelLinear", 20_000),
]


def add_layer(recording, number):
    for outer, module, ns in LINEARS:
        with recording.frames(
            f"nn.Module: DecoderLayer_{number}",
            f"nn.Module: {outer}_{number}",
            f"nn.Module: {module}_{number}",
            "torch/nn/modules/module.py(1778): _call_impl",
            "engine/linear.py(7): apply",
            "<built-in method mm of type object at 0x7f17c92d5f40>",
        ), recording.operator("aten::mm"):
            recording.launch((GEMM, ns))


def serving(rank=0, all_reduce=None):
    """A prefill and two decodes of a millisecond each, whose GEMMs take a fifth of that."""
    recording = Recording(rank=rank)
    for number, stage in enumerate(["prefill", "decode", "decode"]):
        start = recording.now
        with recording.range(f"step {number} {stage}"):
            add_layer(recording, 0)
            add_layer(recording, 1)
            if all_reduce:
                recording.launch((ALL_REDUCE, all_reduce))
            with recording.frames("engine/scheduler.py(90): schedule"):
                recording.now = start + 1_000_000 - 2 * recording.tick()
    return recording


def named(name, path="named.json"):
    """A trace whose kernel, frame, module and operator all have this in their names."""
    recording = serving()
    with recording.frames(f"nn.Module: {name}_0", f"a.py(1): {name}"), recording.operator(name):
        recording.launch((name, 900_000))
    return recording.write(Path(path))
