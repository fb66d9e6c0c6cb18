"""The lines and layers of the kernels that torch.compile makes."""

import os
import re
import subprocess
import sys

import pytest
from patch_executor_runtime.modules import Modules
from patch_executor_runtime.sources import Sources
from support import PROGRAM, ROOT, needs_torch, write

MODEL = "def forward(x):\n    y = x + 1\n    return y\n"


@pytest.mark.recording
@needs_torch
def test_generated_models(tmp_path):
    seeds = os.environ.get("COMPILED_SEEDS", "0 9").split()
    script = ROOT / "tests/capture/tools/compiledcheck.py"
    env = {**os.environ, "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, script, *seeds, "--program", PROGRAM]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    counts = [map(int, re.findall(r"\d+", line)) for line in done.stdout.splitlines()]
    kernels, lines, layers, _ = map(sum, zip(*counts))
    assert lines > 0.8 * kernels and layers > 0.8 * kernels, done.stdout


def recorded(path, line=2, text="y = x + 1"):
    return f'  File "{path}", line {line}, in forward\n    {text}\n        ~~^~~\n'


def test_a_stack_from_another_install_leads_to_the_loaded_file(tmp_path, monkeypatch):
    for package in "ours", "other":
        module = type(sys)(package)
        module.__file__ = str(write(tmp_path / package / "tiny_llama.py", MODEL))
        monkeypatch.setitem(sys.modules, package, module)
    (found,) = Sources().read_stack(recorded("/gone/site-packages/ours/tiny_llama.py"))
    assert found == (str(tmp_path / "ours/tiny_llama.py"), "forward", 1, 3, 2, "y = x + 1")


@pytest.mark.parametrize("stale", [{"line": 3}, {"line": 30}, {"text": "y = x + 2"}, {"text": ""}])
def test_a_stack_that_the_file_no_longer_has_is_dropped_whole(tmp_path, stale):
    path = write(tmp_path / "tiny_llama.py", MODEL)
    assert len(Sources().read_stack(recorded(path) * 2)) == 2
    assert Sources().read_stack(recorded(path) + recorded(path, **stale)) == []


@needs_torch
@pytest.mark.filterwarnings("ignore")  # TorchScript is deprecated.
def test_a_weight_leads_to_its_modules_beside_one_of_torchscript():
    import torch

    scripted = torch.jit.trace(torch.nn.ReLU(), torch.ones(1))
    model, modules = torch.nn.Sequential(scripted, torch.nn.Linear(2, 2)), Modules()
    modules.add_model(model)
    path = modules.path_of_weight(model[1].weight)
    assert [it.kind.__name__ for it in path] == ["Sequential", "Linear"]
    assert modules.instance(scripted).forward() is None
