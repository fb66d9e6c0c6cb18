"""The simulated server's program: a transformer, its sampler and the loop around them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from .server import (
    COMMUNICATION,
    HOST_WORK,
    LATE_RANK,
    LAUNCHES,
    SLOW_KERNEL,
    SLOW_LAYER,
    SYNC,
    Fault,
    Server,
)
from .step import MAIN_STREAM, SIDE_STREAM, Do, Kernel, Shapes, Step

HEAD = 128
LAUNCH_TIME = 3.0
LINK_BANDWIDTH = 300e3
COPY_TO_HOST = "Memcpy DtoH (Device -> {})"
ELEMENTWISE = "void at::native::vectorized_elementwise_kernel<8, at::native::{}<c10::BFloat16> >()"
SMALL_OPERATORS = (("mul", "MulFunctor"), ("add", "CUDAFunctor_add"), ("div", "DivFunctor"))
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)"


def method(name: str) -> str:
    return f"<built-in method {name} of Tensor object at 0x7f75ac566260>"


class Engine:
    """Builds `step`, for one stage on one rank."""

    def __init__(self, server: Server, fault: Fault | None, stage: str, rank: int) -> None:
        self.server = server
        self.code = server.code
        self.fault = fault
        self.decoding = stage == "decode"
        self.rank = rank
        self.tokens = server.batch if self.decoding else server.prompt
        self.mode = "eager" if server.mode == "graph" and not self.decoding else server.mode
        self.side_stream = SIDE_STREAM if server.streams == 2 else MAIN_STREAM
        self.instances: dict[str, int] = {}
        self.step = Step()
        self.iteration()

    # PyTorch

    def frames(self, *names: str) -> AbstractContextManager[None]:
        return self.step.span("python_function", names)

    @contextmanager
    def module(self, name: str, forward: str) -> Iterator[None]:
        number = self.instances[name] = self.instances.get(name, -1) + 1
        call = "torch/nn/modules/module.py(1783): _call_impl"
        with self.frames(f"nn.Module: {name}_{number}", call, forward):
            self.step.act(Do.PYTHON, 2)
            yield

    def kernel(self, name: str, size: float, flops: float = 0, efficiency: float = 0.8) -> Kernel:
        """One that moves `size` elements of two bytes, in the time that the roofline gives."""
        time = max(2 * size / self.server.bandwidth, flops / self.server.flops) / efficiency
        return Kernel(name, 1.3 + time, 1 + int(size) // 65536 % 1024, self.step.next_jitter())

    def operator(
        self, name: str, shapes: Shapes, kernel: Kernel, call: str = "cudaLaunchKernel"
    ) -> None:
        step = self.step
        if step.graph is not None:
            step.graph.append(kernel)
            return
        with self.frames(method(name.partition("::")[2])), step.span("cpu_op", (name,), shapes):
            step.act(Do.PYTHON, self.server.dispatch)
            if kernel.stream != MAIN_STREAM:
                step.act(Do.CALL, 1, "cudaStreamWaitEvent")
            step.act(Do.CALL, LAUNCH_TIME, call, (kernel,))

    def copy_to_host(self, function: str, *operators: str) -> None:
        step = self.step
        copy = self.kernel(COPY_TO_HOST.format("Pageable"), 64)
        with self.frames(method(function)), step.span("cpu_op", operators):
            step.act(Do.PYTHON, self.server.dispatch)
            step.act(Do.BLOCKING_COPY, LAUNCH_TIME, "cudaMemcpyAsync", (copy,))
            step.act(Do.WAIT, 1.5, "cudaStreamSynchronize")

    def item(self) -> None:
        step = self.step
        copy = self.kernel(COPY_TO_HOST.format("Pinned"), 2)
        operators = ("aten::item", "aten::_local_scalar_dense")
        with self.frames(method("item")), step.span("cpu_op", operators):
            step.act(Do.PYTHON, self.server.dispatch)
            step.act(Do.CALL, LAUNCH_TIME, "cudaMemcpyAsync", (copy,))
            step.act(Do.WAIT, 1.5, "cudaStreamSynchronize")

    def replay(self) -> None:
        """Ends the graph, and launches it."""
        kernels, self.step.graph = tuple(self.step.graph or ()), None
        wrapper = [self.code.piecewise] if self.mode == "piecewise" else []
        with self.frames(*wrapper, "torch/cuda/graphs.py(137): replay"):
            self.step.act(Do.PYTHON, 3)
            self.step.act(Do.REPLAY, 5, "cudaGraphLaunch", kernels)

    # Faults

    def factor(self, kind: str, place: str, layer: int | None = None) -> float:
        fault = self.fault
        if fault and (fault.kind, fault.place) == (kind, place) and layer in (None, fault.layer):
            return fault.size
        return 1

    def planted(self, place: str) -> None:
        """The planted function, if this is its place. Fixing it leaves nothing of it."""
        fault = self.fault
        if not fault or fault.place != place:
            return
        if fault.kind == LATE_RANK and fault.rank != self.rank:
            return
        with self.step.aside(), self.frames(self.code.planted):
            if fault.kind in (HOST_WORK, LATE_RANK):
                self.step.act(Do.LOOP, fault.size)
                with self.frames("<built-in function len>"):
                    self.step.act(Do.LOOP, 1)
                return
            for number in range(round(fault.size)):
                self.step.act(Do.PYTHON, 1)
                if fault.kind == SYNC:
                    self.item()
                elif fault.kind == LAUNCHES:
                    name, functor = SMALL_OPERATORS[number % len(SMALL_OPERATORS)]
                    shape = (self.server.batch, HEAD)
                    kernel = self.kernel(ELEMENTWISE.format(functor), 3 * shape[0] * HEAD)
                    self.operator(f"aten::{name}", (shape, shape), kernel)

    # The model

    def linear(self, name: str, inner: int, outer: int) -> None:
        rows = 1 if name == "head" and not self.decoding else self.tokens
        slowness = self.factor(SLOW_KERNEL, name) if self.decoding else 1
        kernel = self.kernel(
            f"nvjet_sm90_tst_{64 << outer // 8192 % 3}x{min(rows, 256)}_64x8_4x1_v_bz_TNT"
            if slowness == 1
            else "void cutlass::Kernel2<cutlass_80_wmma_tensorop_bf16_s161616gemm_bf16_16x16>()",
            rows * inner + inner * outer + rows * outer,
            2 * rows * inner * outer,
            self.server.efficiency.get(name, 1) / slowness,
        )
        with self.module("Linear", self.code.linear):
            with self.step.span("cpu_op", ("aten::linear",), ((rows, inner), (outer, inner))):
                with self.step.span("cpu_op", ("aten::mm",), ((rows, inner), (inner, outer))):
                    self.step.act(Do.PYTHON, 1.5 * self.server.dispatch)
                    self.step.act(Do.CALL, LAUNCH_TIME, "cuLaunchKernelEx", (kernel,))

    def norm(self) -> None:
        hidden = self.server.hidden
        kernel = self.kernel("void rms_norm_kernel<c10::BFloat16>()", 2 * self.tokens * hidden)
        with self.module("RMSNorm", self.code.norm):
            self.operator("aten::rms_norm", ((self.tokens, hidden), (hidden,)), kernel)

    def all_reduce(self) -> None:
        if self.server.ranks == 1:
            return
        shape = (self.tokens, self.server.hidden)
        time = (6 + 2 * shape[0] * shape[1] / LINK_BANDWIDTH) * self.factor(COMMUNICATION, "link")
        kernel = Kernel(
            ALL_REDUCE, time, 16, self.step.next_jitter(), self.side_stream, collective=True
        )
        library = "torch/distributed/distributed_c10d.py(2942): all_reduce"
        with self.frames(self.code.all_reduce, library):
            self.operator("c10d::allreduce_", (shape,), kernel, "cuLaunchKernelEx")

    def attend(self, layer: int, heads: int) -> None:
        server = self.server
        batch, queries = (server.batch, 1) if self.decoding else (1, server.prompt)
        keys = server.context if self.decoding else server.prompt
        keys = round(keys * self.factor(SLOW_LAYER, "attention", layer))
        query, key = (batch, heads, queries, HEAD), (batch, heads, keys, HEAD)
        store = self.kernel("void store_kv_cache_kernel<bf16>()", 4 * self.tokens * heads * HEAD)
        attention = self.kernel(
            "void flash::flash_fwd_splitkv_kernel<Flash_fwd_kernel_traits<128, 64, 128, 4> >()",
            2 * batch * heads * (queries + keys) * HEAD,
            4 * batch * heads * queries * keys * HEAD,
            server.efficiency["attention"],
        )
        with self.frames(self.code.backend):
            self.planted("layer")
            self.operator("cache::store_kv", (query,), store._replace(stream=self.side_stream))
            name = "aten::scaled_dot_product_attention"
            self.operator(name, (query, key, key), attention._replace(joins=False))

    def attention(self, layer: int) -> None:
        hidden = self.server.hidden
        heads = hidden // HEAD // self.server.ranks
        with self.module(f"{self.code.family}Attention", self.code.attention):
            self.linear("qkv", hidden, 3 * heads * HEAD)
            self.planted("model")
            if self.mode == "piecewise":
                self.replay()
            self.attend(layer, heads)
            if self.mode == "piecewise":
                self.step.graph = []
            self.linear("output", heads * HEAD, hidden)
            self.all_reduce()

    def mlp(self, layer: int) -> None:
        server = self.server
        width = server.intermediate * self.factor(SLOW_LAYER, "mlp", layer) / server.ranks
        width = int(width) // 64 * 64
        with self.module(f"{self.code.family}MLP", self.code.mlp):
            self.linear("gate_up", server.hidden, 2 * width)
            kernel = self.kernel("void act_and_mul_kernel<bf16, silu>()", 3 * self.tokens * width)
            self.operator("activation::silu_and_mul", ((self.tokens, 2 * width),), kernel)
            self.linear("down", width, server.hidden)
            self.all_reduce()

    def model(self) -> None:
        server = self.server
        if self.mode != "eager":
            self.step.graph = []
        with self.module(f"{self.code.family}Model", self.code.model):
            name = "void at::native::indexSelectSmallIndex<c10::BFloat16, long>()"
            shapes = ((server.vocabulary, server.hidden), (self.tokens,))
            self.operator("aten::embedding", shapes, self.kernel(name, self.tokens * server.hidden))
            for layer in range(server.layers):
                with self.module(f"{self.code.family}DecoderLayer", self.code.layer):
                    self.norm()
                    self.attention(layer)
                    self.norm()
                    self.mlp(layer)
            self.norm()
            self.linear("head", server.hidden, server.vocabulary)
        if self.mode != "eager":
            self.replay()

    # The loop

    def sample(self) -> None:
        shape = (self.server.batch if self.decoding else 1, self.server.vocabulary)
        name = "void at::native::reduce_kernel<512, 1, at::native::ArgMaxOps<float> >()"
        with self.frames(self.code.sampler):
            self.planted("sampler")
            self.operator("aten::argmax", (shape,), self.kernel(name, shape[0] * shape[1]))

    def fetch_tokens(self) -> None:
        if not self.server.overlap:
            self.copy_to_host("tolist", "aten::to", "aten::_to_copy", "aten::copy_")
            return
        shape = (self.server.batch,)
        copy = self.kernel(COPY_TO_HOST.format("Pinned"), 64)
        self.operator("aten::copy_", (shape, shape), copy, "cudaMemcpyAsync")
        with self.frames("torch/cuda/streams.py(198): record"):
            self.step.act(Do.CALL, 1.5, "cudaEventRecord")
        with self.frames("torch/cuda/streams.py(237): synchronize"):
            self.step.act(Do.WAIT_FOR_LAST_STEP, 1.5, "cudaEventSynchronize")

    def chores(self, place: str) -> None:
        self.step.act(Do.PYTHON, 1)
        for chore in self.server.chores:
            if chore.place == place:
                with self.frames(chore.frame):
                    time = chore.share * self.server.weights_time()
                    self.step.act(Do.PYTHON, 1 + time / 2)
        self.planted(place)

    def iteration(self) -> None:
        """The helper's frames are in the engine's file, past its last line."""
        step, file = self.step, self.code.engine_file
        with self.frames("<patch-executor>(3): " + self.code.step.rpartition(" ")[2]):
            with self.frames(f"{file}(296): enter", f"{file}(1006): enter"):
                step.act(Do.HELPER, 35)
                with self.frames(f"{file}(685): open_trace_range"):
                    step.act(Do.HELPER, 30)
                    with self.frames("torch/autograd/profiler.py(854): __enter__"):
                        step.act(Do.HELPER, 12)
                        first = len(step.actions)
                        step.act(Do.HELPER, 10)
                step.act(Do.HELPER, 10)
            with self.frames(self.code.step):
                self.chores("before")
                self.model()
                self.sample()
                self.fetch_tokens()
                self.chores("after")
            with self.frames(f"{file}(310): leave_all"):
                step.act(Do.HELPER, 15)
                step.label = (first, len(step.actions))
                step.act(Do.HELPER, 20)
        self.chores("between")
