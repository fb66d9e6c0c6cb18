"""The simulated server's program: a transformer, its sampler and the loop around them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from .server import (
    AVOIDABLE,
    COMMUNICATION,
    DRAINED_QUEUE,
    GRAPH_MISS,
    GRAPH_PADDING,
    GRAPH_STRIDE,
    HOST_GAP,
    HOST_WORK,
    LATE_RANK,
    LAUNCHES,
    OTHER_PROCESS,
    RECOMPILE,
    SLOW_DEVICE,
    SLOW_KERNEL,
    SLOW_LAYER,
    SMALL_GRID,
    STALL,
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
DIRECT_COPY = (
    "void at::native::unrolled_elementwise_kernel<at::native::direct_copy_kernel_cuda"
    "(at::TensorIteratorBase&)::{lambda()#3}::operator()() const::{lambda(float)#1}>()"
)
CONCATENATE = "void at::native::(anonymous namespace)::CatArrayBatchedCopy<c10::BFloat16, 4>()"
# Top-p by sorting: each operator, its kernel, and how often that moves the logits.
TOP_P = (
    ("sort", "void at_cuda_detail::cub::DeviceSegmentedRadixSortKernel<Policy900, float>()", 60),
    ("softmax", "void at::native::(anonymous namespace)::cunn_SoftMaxForward<4, float>()", 6),
    ("cumsum", "void at::native::tensor_kernel_scan_innermost_dim<float, std::plus<float> >()", 12),
    ("scatter", "void at::native::_scatter_gather_elementwise_kernel<128, 8>()", 12),
)
COMPILERS = (
    (
        "triton/runtime/jit.py(390): <lambda>",
        "triton/runtime/jit.py(566): run",
        "triton/compiler/compiler.py(226): compile",
        "subprocess.py(506): run",
    ),
    (
        "torch/_dynamo/convert_frame.py(1432): __call__",
        "torch/_dynamo/convert_frame.py(684): _compile",
        "torch/_dynamo/symbolic_convert.py(3498): run",
    ),
)
DEQUEUE = "vllm/distributed/device_communicators/shm_broadcast.py(600): dequeue"
RECEIVERS = (
    (DEQUEUE, "vllm/distributed/utils.py(46): sched_yield", "<built-in function sched_yield>"),
    ("multiprocessing/connection.py(246): recv", "<built-in function read>"),
)
MOST_CALLS = 12  # In a chore. This keeps the trace small.


def method(name: str) -> str:
    return f"<built-in method {name} of Tensor object at 0x7f75ac566260>"


class Engine:
    """Builds `step`, for one stage and batch. `fault` is None where this step is spared."""

    def __init__(self, server: Server, fault: Fault | None, stage: str, batch: int) -> None:
        self.server = server
        self.code = server.code
        self.fault = fault
        self.decoding = stage == "decode"
        self.batch = batch
        is_too_large = batch > server.batch and self.has(GRAPH_MISS)
        lacks_graph = server.mode == "graph" and (is_too_large or not self.decoding)
        self.mode = "eager" if lacks_graph else server.mode
        self.tokens = self.padded_batch() if self.decoding else server.prompt
        self.side_stream = SIDE_STREAM if server.streams == 2 else MAIN_STREAM
        self.instances: dict[str, int] = {}
        self.step = Step()
        self.iteration()

    def padded_batch(self) -> int:
        if self.mode == "eager":
            return self.batch
        stride = self.server.batch if self.has(GRAPH_PADDING) else GRAPH_STRIDE
        return -(-self.batch // stride) * stride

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
        time = (1.3 + time) * self.factor(SLOW_DEVICE, "clock")
        return Kernel(name, time, 1 + int(size) // 8192, self.step.next_jitter())

    def launch(
        self, name: str, shapes: Shapes, kernel: Kernel, call: str = "cudaLaunchKernel"
    ) -> None:
        step = self.step
        with step.span("cpu_op", (name,), shapes):
            step.act(Do.PYTHON, self.server.dispatch)
            if kernel.stream != MAIN_STREAM:
                step.act(Do.CALL, 1, "cudaStreamWaitEvent")
            step.act(Do.CALL, LAUNCH_TIME, call, (kernel,))

    def operator(
        self, name: str, shapes: Shapes, kernel: Kernel, call: str = "cudaLaunchKernel"
    ) -> None:
        if self.step.graph is not None:
            self.step.graph.append(kernel)
            return
        with self.frames(method(name.partition("::")[2])):
            self.launch(name, shapes, kernel, call)

    def blocking_copy(self, name: str, function: str) -> None:
        step = self.step
        copy = self.kernel(name, 64)
        operators = ("aten::to", "aten::_to_copy", "aten::copy_")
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

    def has(self, kind: str) -> bool:
        return self.fault is not None and self.fault.kind == kind

    def factor(self, kind: str, place: str, layer: int | None = None) -> float:
        fault = self.fault
        if fault and (fault.kind, fault.place) == (kind, place) and layer in (None, fault.layer):
            return fault.size
        return 1

    def on_few_sms(self, kernel: Kernel, place: str) -> Kernel:
        """Half of the SMs can use all the memory's bandwidth, and fewer get their share of it."""
        factor = self.factor(SMALL_GRID, place) if self.decoding else 1
        if factor == 1:
            return kernel
        return kernel._replace(time=kernel.time * factor, grid=round(self.server.sms / 2 / factor))

    def work(self, time: float, *frames: str) -> None:
        with self.frames(*frames):
            self.step.act(Do.LOOP, time)

    def small_launches(self, count: int) -> None:
        for number in range(count):
            name, functor = SMALL_OPERATORS[number % len(SMALL_OPERATORS)]
            shape = (self.batch, HEAD)
            kernel = self.kernel(ELEMENTWISE.format(functor), 3 * self.batch * HEAD)
            self.step.act(Do.PYTHON, 1)
            self.operator(f"aten::{name}", (shape, shape), kernel)

    def avoidable_work(self, place: str) -> None:
        server = self.server
        if place == "sampler":
            logits = (self.batch if self.decoding else 1, server.vocabulary)
            for name, kernel, passes in TOP_P:
                size = passes * logits[0] * logits[1]
                self.operator(f"aten::{name}", (logits,), self.kernel(kernel, size))
        elif place == "weight":  # It is kept as float, and cast in every step.
            weight = (server.hidden // server.ranks, server.hidden)
            with self.step.span("cpu_op", ("aten::to", "aten::_to_copy"), (weight,)):
                cast = self.kernel(DIRECT_COPY, 3 * weight[0] * weight[1])
                self.launch("aten::copy_", (weight, weight), cast)
        else:  # The keys and the values are copied whole, to add one token to each.
            tokens = self.batch * server.context if self.decoding else server.prompt
            for _ in range(2):
                size = 2 * tokens * server.hidden // server.ranks
                self.operator("aten::cat", (), self.kernel(CONCATENATE, size))

    def gap(self, time: float, place: str) -> None:
        """Half of the functions are before the model, and half after it."""
        frames = self.code.gap
        weights = [1 + (self.server.seed >> number) % 3 for number in range(len(frames))]
        for frame, weight in list(zip(frames, weights))[place == "before" :: 2]:
            self.work(time * weight / sum(weights), frame)

    def planted(self, place: str) -> None:
        """The planted function, if this is its place. Fixing it leaves nothing of it."""
        fault, step = self.fault, self.step
        if fault and fault.kind == HOST_GAP and place in ("before", fault.place):
            with step.aside():
                self.gap(fault.size, place)
            return
        if not fault or fault.place != place:
            return
        with step.aside(), self.frames(self.code.planted):
            step.act(Do.PYTHON, 1)
            if fault.kind in (HOST_WORK, LATE_RANK):
                self.work(fault.size)
                self.work(1, "<built-in function len>")
            elif fault.kind == SYNC:
                for _ in range(round(fault.size)):
                    step.act(Do.PYTHON, 1)
                    self.item()
            elif fault.kind == LAUNCHES:
                self.small_launches(round(fault.size))
            elif fault.kind == DRAINED_QUEUE:
                self.blocking_copy("Memcpy HtoD (Pageable -> Device)", "to")
            elif fault.kind == STALL:
                with self.frames(method("pin_memory")), step.span("cpu_op", ("aten::pin_memory",)):
                    step.act(Do.ALLOCATE, fault.size, "cudaHostAlloc")
            elif fault.kind == RECOMPILE:
                self.work(fault.size, *COMPILERS[self.server.seed % 2])
            elif fault.kind == OTHER_PROCESS:
                self.work(fault.size, *RECEIVERS[self.server.seed % 2])
            elif fault.kind == AVOIDABLE:
                self.avoidable_work(place)

    # The model

    def linear(self, name: str, inner: int, outer: int) -> None:
        rows = 1 if name == "head" and not self.decoding else self.tokens
        slowness = self.factor(SLOW_KERNEL, name) if self.decoding else 1
        tile = min(256, max(8, 1 << (rows - 1).bit_length()))
        kernel = self.kernel(
            f"nvjet_sm90_tst_{64 << outer // 8192 % 3}x{tile}_64x8_4x1_v_bz_TNT"
            if slowness == 1
            else "void cutlass::Kernel2<cutlass_80_wmma_tensorop_bf16_s161616gemm_bf16_16x16>()",
            rows * inner + inner * outer + rows * outer,
            2 * rows * inner * outer,
            self.server.efficiency.get(name, 1) / slowness,
        )
        kernel = self.on_few_sms(kernel, name)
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
        batch, queries = (self.batch, 1) if self.decoding else (1, server.prompt)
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
        attention = self.on_few_sms(attention, "attention")
        with self.frames(self.code.backend):
            self.planted("layer")
            self.operator("cache::store_kv", (query,), store._replace(stream=self.side_stream))
            self.planted("cache")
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
            self.planted("weight")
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
        shape = (self.batch if self.decoding else 1, self.server.vocabulary)
        name = "void at::native::reduce_kernel<512, 1, at::native::ArgMaxOps<float> >()"
        with self.frames(self.code.sampler):
            self.planted("sampler")
            self.operator("aten::argmax", (shape,), self.kernel(name, shape[0] * shape[1]))

    def fetch_tokens(self) -> None:
        if not self.server.overlap:
            self.blocking_copy(COPY_TO_HOST.format("Pageable"), "tolist")
            return
        shape = (self.batch,)
        copy = self.kernel(COPY_TO_HOST.format("Pinned"), 64)
        self.operator("aten::copy_", (shape, shape), copy, "cudaMemcpyAsync")
        with self.frames("torch/cuda/streams.py(198): record"):
            self.step.act(Do.CALL, 1.5, "cudaEventRecord")
        with self.frames("torch/cuda/streams.py(237): synchronize"):
            self.step.act(Do.WAIT_FOR_LAST_STEP, 1.5, "cudaEventSynchronize")

    def chore(self, frame: str, time: float) -> None:
        """Recording slows it by the calls that it makes."""
        calls = min(MOST_CALLS, int(time / 2))
        with self.frames(frame):
            if frame == self.server.chores[0].frame:
                self.step.act(Do.FIRST_USE, self.server.first_use)
            self.step.act(Do.LOOP, 1 + time - calls)
            for _ in range(calls):
                with self.frames("<built-in method append of list object at 0x7f75ac5661c0>"):
                    self.step.act(Do.PYTHON, 1)

    def chores(self, place: str) -> None:
        self.step.act(Do.PYTHON, 1)
        for chore in self.server.chores:
            if chore.place == place:
                self.chore(chore.frame, chore.share * self.server.weights_time())
        self.planted(place)

    def step_function(self) -> None:
        with self.frames(self.code.step):
            self.chores("before")
            first = len(self.step.actions)
            self.chores("inputs")
            self.model()
            self.sample()
            self.fetch_tokens()
            self.step.own_label = (first, len(self.step.actions))
            self.chores("after")

    def captured_step_function(self) -> None:
        step, file = self.step, "<patch-executor>/{}.py({}): {}".format
        with self.frames("/dev/null(3): " + self.code.step.rpartition(" ")[2]):
            with self.frames(file("attaching", 74, "enter"), file("capture", 91, "enter")):
                step.act(Do.HELPER, 35)
                with self.frames(file("ranges", 75, "open_trace_range")):
                    step.act(Do.HELPER, 30)
                    with self.frames("torch/autograd/profiler.py(854): __enter__"):
                        step.act(Do.HELPER, 12)
                        first = len(step.actions)
                        step.act(Do.HELPER, 10)
                step.act(Do.HELPER, 10)
            self.step_function()
            with self.frames(file("attaching", 56, "leave_all")):
                step.act(Do.HELPER, 15)
                step.label = (first, len(step.actions))
                step.act(Do.HELPER, 20)

    def iteration(self) -> None:
        if self.server.is_captured:
            self.captured_step_function()
        else:
            self.step_function()
        self.chores("between")
