"""A small decoding engine, whose faults are planted and so known.

    gpu_engine.py DEVICE MODE FAULT LOG
    DEVICE: cuda | cpu, where the model is small and no mode has a graph
    MODE:   eager | graph | streams (a graph on two streams)
            | inductor | aot_eager (torch.compile with that backend, in a graph)
    FAULT:  none | host | slow-layer
            | slow-capture (the first recorded step captures its graph again, and takes its time)

It steps until it is ended. For each step it logs the start, which input it had, and the tokens.
"""

import itertools
import sys
import time

import torch
from torch import nn
from torch.nn import functional

DEVICE, MODE, FAULT, LOG = sys.argv[1:]
ON_GPU = DEVICE == "cuda"
# On an H200, a step's kernels take 0.95 ms, and launching them one by one takes 2.2.
WIDTH, INNER, HEADS, VOCABULARY = (4096, 12288, 32, 32000) if ON_GPU else (128, 512, 2, 512)
LAYERS, BATCH, CONTEXT = 4, 16, 512 if ON_GPU else 16
INPUTS = 4
# A layer that is only three times as wide costs less there than the norms' small kernels.
SLOW_LAYER, SLOW_FACTOR = 2, 8
HOST_ROUNDS = 100_000 if ON_GPU else 500_000  # About 5 ms; a busy CPU needs more to stand out.
SLOW_CAPTURE_SECONDS = 4


class Norm(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(WIDTH))

    def forward(self, x):
        wide = x.float()
        variance = wide.pow(2).mean(-1, keepdim=True)
        wide = wide * torch.rsqrt(variance + 1e-6)
        return self.weight * wide.to(x.dtype)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.out = nn.Linear(WIDTH, WIDTH, bias=False)
        self.keys = torch.randn(BATCH, HEADS, CONTEXT, WIDTH // HEADS)
        self.values = torch.randn_like(self.keys)

    def forward(self, x):
        q, k, v = self.qkv(x).view(BATCH, 1, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        self.keys[:, :, -1:] = k
        self.values[:, :, -1:] = v
        seen = functional.scaled_dot_product_attention(q, self.keys, self.values)
        return self.out(seen.transpose(1, 2).reshape(x.shape))


class MLP(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.gate = nn.Linear(WIDTH, inner, bias=False)
        self.up = nn.Linear(WIDTH, inner, bias=False)
        self.down = nn.Linear(inner, WIDTH, bias=False)
        self.side = torch.cuda.Stream() if ON_GPU and MODE == "streams" else None

    def forward(self, x):
        if self.side is not None:
            return self.on_two_streams(x)
        gate = functional.silu(self.gate(x))
        up = self.up(x)
        return self.down(gate * up)

    def on_two_streams(self, x):
        """The lines that launch read as those of `forward`, since the tests compare their text."""
        main = torch.cuda.current_stream()
        self.side.wait_stream(main)
        with torch.cuda.stream(self.side):
            gate = functional.silu(self.gate(x))
        up = self.up(x)
        main.wait_stream(self.side)
        return self.down(gate * up)


class Layer(nn.Module):
    def __init__(self, index):
        super().__init__()
        self.first_norm, self.attention, self.second_norm = Norm(), Attention(), Norm()
        is_slow = FAULT == "slow-layer" and index == SLOW_LAYER
        self.mlp = MLP(INNER * SLOW_FACTOR if is_slow else INNER)

    def forward(self, x):
        x = x + self.attention(self.first_norm(x))
        return x + self.mlp(self.second_norm(x))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.ModuleList(Layer(index) for index in range(LAYERS))
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)

    def forward(self, tokens):
        x = self.embedding(tokens)
        for layer in self.layers:
            x = layer(x)
        return self.head(x[:, -1])


def update_statistics(rounds):
    total = 0
    for number in range(rounds):
        total += number * number
    return total


def linger(seconds):
    """In short sleeps, since the helper can stop a profiler whenever its thread runs Python."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        time.sleep(0.05)


class Engine:
    def __init__(self):
        self.model = Model()
        if MODE in ("inductor", "aot_eager"):
            self.model = torch.compile(self.model, backend=MODE, fullgraph=True)
            torch._dynamo.config.error_on_recompile = True
        self.inputs = list(torch.randint(VOCABULARY, (INPUTS, BATCH, 1)))
        self.tokens = self.inputs[0].clone()
        self.graph = None
        self.owes_slow_capture = FAULT == "slow-capture"

    def capture_graph(self, seconds):
        self.model(self.tokens)  # Libraries set themselves up, which a capture forbids.
        if not ON_GPU or MODE == "eager":
            return linger(seconds)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.logits = self.model(self.tokens)
            linger(seconds)

    def step(self, number):
        if self.owes_slow_capture and torch.autograd._profiler_enabled():
            self.owes_slow_capture = False
            self.capture_graph(SLOW_CAPTURE_SECONDS)
        if self.graph is None:
            self.logits = self.model(self.tokens)
        else:
            self.graph.replay()
        chosen = self.logits.argmax(-1)
        self.tokens.copy_(self.inputs[(number + 1) % INPUTS])
        return chosen.tolist()

    def serve(self, log):
        for number in itertools.count():
            start = time.perf_counter_ns()
            tokens = self.step(number)
            log.write(f"{start} {number % INPUTS} {tokens}\n")
            if FAULT == "host":
                update_statistics(HOST_ROUNDS)


def main():
    torch.manual_seed(0)
    torch.set_default_dtype(torch.bfloat16 if ON_GPU else torch.float32)
    with torch.device(DEVICE):
        engine = Engine()
    with torch.no_grad(), open(LOG, "w", buffering=1) as log:
        engine.capture_graph(0)
        engine.serve(log)


if __name__ == "__main__":
    main()
