"""Checks the lines and layers of compiled kernels: compiledcheck.py FIRST_SEED END_SEED

Run it with a Python that has PyTorch. Each seed gives a model, and a way to compile it. The model
is one chain of statements, so its kernels run in their order, and that order is the known answer:

    statements   linear0   sin   cos      copy     linear1
    kernels      mm        cpp_fused      copy     mm

A product or a custom operator must get its own statement's line and layer, or none. Any other
kernel must get those of a statement that lies between its neighbours, or be reported as fused into
one of those two.
"""

import argparse
import collections
import gzip
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Optional

HERE = Path(__file__).resolve().parent
WAYS = ("plain", "standalone", "saved", "layers", "method", "eager")
LAYERS, WIDTH = 3, 16
FUNCTIONS = ("sin", "cos", "tanh", "erf", "atan", "asinh", "sign", "floor", "ceil", "abs", "trunc")
LINEAR_LAYERS = ("nn.Linear({}, {})", "nn.Linear({}, {}, False)", "Projection({}, {})")
OPERATORS = ("aten::mm", "aten::addmm", "aten::clone")  # The custom operator clones.
ELEMENTWISE = ("<built-in function kernel>", *(f"aten::{name}" for name in FUNCTIONS))
PARTS = """import torch
from torch import nn

@torch.library.custom_op("check::copy", mutates_args=())
def copy(x: torch.Tensor) -> torch.Tensor:
    return x.clone()

copy.register_fake(lambda x: torch.empty_like(x))

class Scale(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x):
        return x * self.weight

class Projection(nn.Module):
    def __init__(self, inner, outer):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outer, inner) / inner)

    def forward(self, x):
        return nn.functional.linear(x, self.weight)
"""
MODEL = """import torch
from torch import nn
from parts import Projection, Scale, copy
{padding}
class Layer{seed}(nn.Module):
    def __init__(self):
        super().__init__()
        {members}

    def forward(self, x):
        given = x
        {body}
        return x

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(Layer{seed}() for _ in range({layers}))

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x
"""


def make_model(seed: int) -> str:
    """Every seventh computes what the one before it does, so it gets that one's cached stacks."""
    rng, members, body, width = random.Random(seed - (seed % 7 == 1)), [], [], WIDTH
    functions = rng.sample(FUNCTIONS, len(FUNCTIONS))
    for number, outer in enumerate([*rng.sample(range(20, 60), rng.randint(1, 3)), WIDTH]):
        for name in [functions.pop() for _ in range(rng.randint(0, 2))]:
            has_weight = rng.random() < 0.4
            members += [f"self.{name} = Scale({width})"] * has_weight
            body.append(f"x = self.{name}(x).{name}()" if has_weight else f"x = x.{name}()")
        if rng.random() < 0.3:
            body.append("x = copy(x)")
        members.append(f"self.linear{number} = {rng.choice(LINEAR_LAYERS).format(width, outer)}")
        body.append(f"x = self.linear{number}(x)")
        width = outer
    if rng.random() < 0.25:
        body.insert(rng.randrange(len(body)), "torch._dynamo.graph_break()")
    body += ["x = copy(x)"] * (rng.random() < 0.3)
    body += ["x = x + given"] * (rng.random() < 0.6)
    body += [f"x = x.{functions.pop()}()"] * (rng.random() < 0.3)
    indent = "\n" + " " * 8
    parts = {"members": indent.join(members), "body": indent.join(body)}
    return MODEL.format(seed=seed, layers=LAYERS, padding="\n" * (seed % 3), **parts)


class Place(NamedTuple):
    layer: Optional[int]
    line: Optional[int]  # In the layer's `forward`.


def body_of(text: str) -> dict[int, str]:
    lines = [line.strip() for line in ["", *text.split("\n")]]
    return {at: lines[at] for at in range(lines.index("given = x"), lines.index("return x") + 1)}


def allowed_places(text: str, kernels: list[str]) -> Iterator[list[Place]]:
    body = body_of(text)
    chain = [Place(layer, line) for layer in range(LAYERS) for line in body]
    anchors = [at for at, it in enumerate(chain) if re.search(r"linear|copy", body[it.line or 0])]
    assert len(anchors) == sum(kernel in OPERATORS for kernel in kernels), kernels
    done = 0
    for kernel in kernels:
        if kernel in OPERATORS:
            yield [chain[anchors[done]]]
            done += 1
        else:
            yield chain[[0, *anchors][done] : [*anchors, len(chain)][done] + 1]


def number_kernels(path: Path) -> list[str]:
    """Puts an operator `kernel N` inside the nth kernel of both steps, and lists one step's."""
    trace = json.loads(gzip.decompress(path.read_bytes()))
    events = [it for it in trace["traceEvents"] if it.get("name") in OPERATORS + ELEMENTWISE]
    events.sort(key=lambda it: float(it["ts"]))
    count = len(events) // 2
    for number, event in enumerate(events):
        inside = {"ts": event["ts"] + 0.01, "dur": 0.01, "args": {}}
        name = f"kernel {number % count}"
        trace["traceEvents"].append({**event, **inside, "cat": "cpu_op", "name": name})
    path.write_bytes(gzip.compress(json.dumps(trace).encode(), 1))
    return [event["name"] for event in events[:count]]


def reported_places(folded: str, seed: int, body: dict[int, str]) -> dict[int, Place]:
    places = {}
    for stack in folded.splitlines():
        if kernel := re.search(r";kernel (\d+) \d+$", stack):
            files = set(re.findall(r";model(\d+)\.py:\d+:", stack))
            assert files <= {str(seed)}, f"another model's file: {stack}"
            lines = [int(it) for it in re.findall(r";model\d+\.py:(\d+):", stack)]
            lines = [line for line in lines if line in body]
            layers = {int(it) for it in re.findall(r": Layer\d+_(\d+);", stack)}
            assert len(layers) <= 1, f"two layers: {stack}"
            places[int(kernel[1])] = Place(min(layers, default=None), lines[-1] if lines else None)
    return places


class Checker:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program, folder
        self.counts: collections.Counter[tuple[str, str]] = collections.Counter()
        self.env = {**os.environ, "PATCH_EXECUTOR_CONTROL": str(folder / "control")}
        self.env.update(TORCHINDUCTOR_COMPILE_THREADS="1", OMP_NUM_THREADS="1")
        (folder / "parts.py").write_text(PARTS)
        files = [f"--source={HERE / 'servers/compiled.py'}", f"--output={folder / 'server.py'}"]
        self.run(*files, "--patch=live", "--set=function=step")
        with open(folder / "log", "w") as log:
            self.server: Any = subprocess.Popen(
                [sys.executable, "-c", "import server; server.serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=folder,
                env=self.env,
                text=True,
            )

    def run(self, *arguments: str) -> str:
        command = [str(self.program), *arguments]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr + self.log()
        return done.stdout

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def check(self, seed: int, way: str) -> None:
        text = make_model(seed)
        (self.folder / f"model{seed}.py").write_text(text)
        print(f"model{seed} {way}", file=self.server.stdin, flush=True)
        assert self.server.stdout.readline(), self.log()
        options = ["--lines", "--shapes", "--steps=1", f"--output={self.folder}", "--format=json"]
        path = Path(json.loads(self.run("capture", *options))["traces"][0]["path"])
        assert self.server.poll() is None and "Traceback" not in self.log(), self.log()
        kernels = number_kernels(path)
        folded = self.run("trace", "report", str(path), "--format=folded")
        (report,) = json.loads(self.run("trace", "report", str(path), "--format=json"))["traces"]
        for row in report["calls"]:
            is_placed = row["line"] and row["call_site"].endswith(": forward")
            assert row["is_fused"] or not (is_placed and row["name"].startswith("cpp_")), row
        places = reported_places(folded, seed, body_of(text))
        for number, allowed in enumerate(allowed_places(text, kernels)):
            self.counts[way, "kernels"] += 1
            for field, got in places[number]._asdict().items():
                self.counts[way, field] += got is not None
                if got is not None and got not in [getattr(it, field) for it in allowed]:
                    self.counts[way, "wrong"] += 1
                    print(f"seed {seed}: {kernels[number]} has {places[number]}, not in {allowed}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int)
    parser.add_argument("--program", type=Path, default=HERE.parents[2] / "build/patch-executor")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        checker = Checker(options.program.resolve(), Path(folder))
        try:
            for seed in range(options.first, options.end):
                checker.check(seed, WAYS[seed % len(WAYS)])
        finally:
            checker.server.kill()
            checker.server.communicate()
    counts = checker.counts
    for way in WAYS:
        figures = [counts[way, it] for it in ("kernels", "line", "layer", "wrong")]
        print("{:10} {} kernels, {} with a line, {} with a layer, {} wrong".format(way, *figures))
    return int(any(counts[way, "wrong"] for way in WAYS))


if __name__ == "__main__":
    sys.exit(main())
