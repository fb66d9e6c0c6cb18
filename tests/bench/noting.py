"""What graphs=true adds to a server's start, on the tests' stand-in for CUDA's driver."""

import argparse
import os
import subprocess
from pathlib import Path

from capturing import make_live

STAND_INS = Path(__file__).resolve().parents[1] / "capture"
# Each node comes from a module's call, with shapes that differ between graphs.
SERVER = """
import resource, sys, time, torch
cuda = {}
exec(compile(open(sys.argv[1]).read(), "<cuda>", "exec"), cuda)

class Kernel(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(8, 8))

    def forward(self, x):
        cuda["driver"].launch(1, b"_Z4gemmIfEvi")
        return x

class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.parts = torch.nn.ModuleList(Kernel() for _ in range(10))

    def forward(self, x):
        for part in self.parts:
            x = part(x)
        return x

class CompiledLayer(Layer):
    # As in vLLM, all layers run one function that Inductor made, each with its own weights.
    def forward(self, x):
        return piece(x, *(part.weight for part in self.parts))[0]

def products(x, *weights):
    for weight in weights:
        x = x @ weight
    return x

def backend(graph, inputs):
    global piece
    in_order = torch._inductor.standalone_compile(graph, inputs, dynamic_shapes="from_graph")
    at = [it is example for it in inputs].index(True)
    piece = lambda x, *weights: in_order(*weights[:at], example, *weights[at:])
    return in_order

def step(layers, x):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        for layer in layers:
            x = layer(x)
        graph.capture_end()
    return graph

if __name__ == "__main__":
    torch.set_grad_enabled(False)
    kind, example = globals()[sys.argv[2]], torch.ones(4, 8)
    if kind is CompiledLayer:
        torch.compile(products, backend=backend)(example, *Layer().parameters())
    model, graphs, began = [kind() for _ in range(120)], [], time.process_time()
    for size in range(1, 51):
        x = torch.ones(size, 8)
        graphs += [step(model[first : first + 3], x) for first in range(0, 120, 3)]
        graphs.append(step(model[:100], x))
    noters = [it.NOTER for name, it in sys.modules.items() if name.endswith(".live_graphs")]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(time.process_time() - began, peak, sum(noter.node_count for noter in noters))
"""


def graphs(options: argparse.Namespace, work: Path) -> None:
    header, driver = os.environ["CUDA_INCLUDE"], work / "libcuda.so.1"
    flags = ["-O2", "-shared", "-fPIC", "-isystem", header]
    subprocess.run(["cc", *flags, STAND_INS / "libcuda.c", "-o", driver], check=True)
    env = {**os.environ, "LD_LIBRARY_PATH": str(work), "PATCH_EXECUTOR_CONTROL": f"{work}/control"}

    def start_server(setting: str, layer: str) -> list[float]:
        make_live(SERVER, work / "server.py", "function=step", setting)
        command = [options.python, work / "server.py", STAND_INS / "fake_cuda.py", layer]
        return list(map(float, subprocess.check_output(command, env=env).split()))

    for layer, kind in ("Layer", "modules"), ("CompiledLayer", "compiled code"):
        bare_seconds, bare_peak, _ = start_server("graphs=false", layer)
        seconds, peak, nodes = start_server("graphs=true", layer)
        assert nodes == 2000 * 30 + 50 * 1000
        print(f"\nNoting 2,000 graphs of 30 nodes and 50 of 1,000, from {kind}:")
        more_seconds = seconds - bare_seconds
        print(f"  {more_seconds:.1f} s more CPU time than the {bare_seconds:.1f} s without")
        print(f"  {(peak - bare_peak) / 1e6:.0f} MB more at the peak")
