"""A model, and the ways in which servers capture it in CUDA graphs. Each gives a step function."""

import concurrent.futures
import contextlib
import importlib.util
import queue
import threading
import weakref
from pathlib import Path

import torch
from torch import nn

cuda = {}
exec(compile(Path(__file__).with_name("fake_cuda.py").read_text(), "<cuda>", "exec"), cuda)
torch.set_grad_enabled(False)


def halves(x):
    yield x * 0.5
    yield (yield x * 0.25) or x * 0.25


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.q_proj, self.k_proj = nn.Linear(8, 8), nn.Linear(8, 8)
        self.mlp = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 8, bias=False))

    def forward(self, x):
        q = self.q_proj(x)
        k = self.k_proj(input=x.clone())
        for half in halves(q * k):
            x = x + half
        with contextlib.suppress(KeyError):
            self.fail(x * 2)
        return torch.add(
            self.mlp(x * 3) * 4,
            sum([part * 5 for part in (q, k)]),
        )

    def fail(self, x):
        return {}[(x * 6).dtype]


model, x = nn.Sequential(Block(), Block()), torch.ones(4, 8)


@contextlib.contextmanager
def capturing(graph):
    """As those do that bypass torch.cuda.graph."""
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        yield
        graph.capture_end()


def captured(function, graph=None):
    graph = graph or torch.cuda.CUDAGraph()
    with capturing(graph):
        function(x)
    return graph


def one_stream():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(x).relu()
    return graph.replay


def branches():
    def forward(x):
        main, side = torch.cuda.current_stream(), torch.cuda.Stream(2)
        y = x.sin()
        side.wait_stream(main)
        left = y * 2
        with torch.cuda.stream(side):
            right = y * 3
            right = right.cos()
        left = left.exp()
        main.wait_stream(side)
        return (left + right) * 4

    return captured(forward).replay


def piecewise():
    """The pieces have the same kernels, from different lines."""
    first = captured(lambda x: x * 2)
    second = captured(lambda x: x * 3)
    pieces = [first, *map(captured, model), second]
    return lambda: [piece.replay() for piece in pieces]


def lazy():
    """Each step captures a graph, and frees it."""
    return lambda: captured(model[0]).replay()


def made_again():
    graph, turns = torch.cuda.CUDAGraph(), [
        lambda x: x * 2,
        lambda x: x * 3,
    ]

    def step():
        turns.reverse()
        graph.reset()
        captured(turns[0], graph).replay()
        captured(turns[1]).replay()

    return step


def two_threads():
    def work(main):
        with torch.cuda.stream(main):
            cuda["launch"]("elsewhere")

    def forward(x):
        x.sin()
        with concurrent.futures.ThreadPoolExecutor() as pool:
            pool.submit(work, torch.cuda.current_stream()).result()

    return captured(forward).replay


def dual_batch(signal):
    """As vLLM's dual-batch overlap: the thread is started first, and woken inside the capture."""
    event, barrier, items = threading.Event(), threading.Barrier(2), queue.SimpleQueue()
    lock = threading.Lock()
    lock.acquire()
    wait, wake = {
        "event": (event.wait, lambda: event.set()),
        "barrier": (barrier.wait, lambda: barrier.wait()),
        "queue": (items.get, lambda: items.put(None)),
        "lock": (lock.acquire, lambda: lock.release()),
    }[signal]

    def work():
        wait()
        calls_when_woken.append(cuda["driver_calls"]())
        with torch.cuda.stream(torch.cuda.Stream()):
            cuda["launch"]("elsewhere")

    def forward(x):
        x.sin()
        wake()
        while not calls_when_woken:
            pass
        thread.join()
        x.cos()
        assert calls_when_woken == [cuda["driver_calls"]()]

    calls_when_woken, thread = [], threading.Thread(target=work)
    thread.start()
    return captured(forward).replay


def after_a_failed_capture():
    def forward(x):
        x.sin()
        cuda["driver"].invalidate_capture()
        x.cos()

    captured(forward)
    return captured(model).replay


def generated():
    """Inductor's code for a device has this form, and a module of such a name."""
    Path("generated.py").write_text(
        "import torch, types\n"
        "triton_0 = types.SimpleNamespace(run=torch.sin)\n"
        "def call(args, get_raw_stream=int):\n"
        "    arg0_1, = args\n"
        f"    # Topologically Sorted Source Nodes: [{'mul, ' * 50}up], Original ATen: [aten.mul]\n"
        "    triton_0_xnumel = 8\n"
        "    stream0 = get_raw_stream(0)\n"
        "    triton_0.run(arg0_1)\n"
        "    triton_0.run(arg0_1)\n"
    )
    name = "torch._inductor.runtime.compile_tasks.c123"
    spec = importlib.util.spec_from_file_location(name, Path("generated.py").resolve())
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return captured(lambda x: module.call([x])).replay


def compiled():
    """Under this backend, no line of the program's launches what was compiled."""

    def backend(graph, inputs):
        compiles.append(graph)
        return eval("lambda x: launch('fused') or (x,)", {"launch": cuda["launch"]})

    @torch.compile(backend=backend)
    def fused(x):
        y = x.sin()
        return y.cos()

    def forward(x):
        x.exp()
        with torch.utils._python_dispatch._disable_current_modes():  # Dynamo gives way to a mode.
            fused(x)
        x.log()

    compiles = []
    fused(x)
    frames = torch._dynamo.utils.counters["frames"]["total"]
    graph = captured(forward)
    assert len(compiles) == 1 and torch._dynamo.utils.counters["frames"]["total"] == frames
    return graph.replay


class Layer(nn.Module):
    def __init__(self, attend):
        super().__init__()
        self.up, self.down, self.attend = nn.Linear(8, 16), nn.Linear(16, 8), attend

    def forward(self, x):
        wide = self.up(x)
        wide = self.attend(wide)
        return self.down(wide)


def compiled_pieces():
    """As vLLM's: each layer's compiled code is a graph, which is captured inside the backend."""

    def backend(graph, inputs):
        if hasattr(torch._inductor, "standalone_compile"):
            piece = torch._inductor.standalone_compile(graph, inputs, dynamic_shapes="from_graph")
        else:  # Before PyTorch 2.8.
            piece = torch._inductor.compile(graph, inputs)

        def run(*arguments):
            outputs = piece(*arguments)
            pieces.append(captured(lambda _: piece(*arguments)))
            return outputs

        return run

    pieces, layers = [], nn.Sequential(*(Layer(lambda x: x) for _ in range(2)))
    for layer in layers:
        layer.compile(backend=backend)
    layers(x)
    graphs, pieces = pieces, []  # Dynamo keeps the backend, which is not to keep them.
    return lambda: [graph.replay() for graph in graphs]


def breakable():
    """As SGLang's: one graph ends inside attention, and the next begins there."""

    def attend(x):
        pieces[-1].capture_end()
        pieces.append(torch.cuda.CUDAGraph())
        pieces[-1].capture_begin()
        return x

    pieces, layers = [torch.cuda.CUDAGraph()], nn.Sequential(Layer(attend), Layer(attend))
    with torch.cuda.stream(torch.cuda.Stream()):
        pieces[0].capture_begin()
        layers(x)
        pieces[-1].capture_end()
    return lambda: [piece.replay() for piece in pieces]


def check_nothing_is_kept():
    def forward(x):
        y = x * 2
        block = Block()
        block(y)
        references.extend([weakref.ref(y), weakref.ref(block)])

    references = []
    graph = captured(forward)
    assert [reference() for reference in references] == [None, None]
    references.append(weakref.ref(graph))
    del graph
    assert references[-1]() is None
