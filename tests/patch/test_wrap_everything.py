"""Every function of some real modules is wrapped, or refused, and a model still says the same."""

import ast
import collections
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support import read_trace, report, statuses, write

pytestmark = pytest.mark.serving

MODULES = [
    "torch.autograd.grad_mode",
    "torch.nn.functional",
    "torch.nn.modules.container",
    "torch.nn.modules.linear",
    "torch.nn.modules.module",
    "transformers.cache_utils",
    "transformers.generation.logits_process",
    "transformers.generation.utils",
    "transformers.masking_utils",
    "transformers.models.llama.modeling_llama",
]

# The installed packages stay as they are: a module that has a copy in ./copies is read from there.
GENERATE = """
    import importlib.util, json, pathlib, sys

    class Copies:
        def find_spec(self, name, path, target=None):
            copy = pathlib.Path("copies", name.replace(".", "/") + ".py").absolute()
            return importlib.util.spec_from_file_location(name, copy) if copy.exists() else None

    sys.meta_path.insert(0, Copies())
    import torch, transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1])
    prompt = torch.tensor([[5, 9, 77, 30]])
    options = dict(max_new_tokens=8, output_logits=True, return_dict_in_generate=True)
    torch.manual_seed(0)
    greedy = model.generate(prompt, do_sample=False, **options)
    beams = model.generate(prompt, num_beams=2, **options)
    with torch.profiler.profile() as profiler:
        sampled = model.generate(prompt, do_sample=True, top_k=5, temperature=0.7, **options)
    profiler.export_chrome_trace("trace.json")
    results = greedy, beams, sampled
    print(json.dumps([[r.sequences.tolist(), torch.stack(r.logits).tolist()] for r in results]))
"""


def function_names(node, prefix=""):
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef)):
            yield prefix + child.name
        if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            yield from function_names(child, f"{prefix}{child.name}.")
        else:
            yield from function_names(child, prefix)


def wrap_all(path):
    """Gives each function's status."""
    for name in sorted(set(function_names(ast.parse(path.read_bytes())))):
        options = ("--in-place", "--no-receipt", "--patch=nvtx", f"--set=function={name}")
        (status,) = statuses(report("--source", path, *options, code=None))
        yield name, status


def test_a_generation_is_unchanged(serve_python, tiny_model):
    def python(*arguments):
        done = subprocess.run([serve_python, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    script = write("generate.py", GENERATE)
    expected = json.loads(python(script, tiny_model).stdout)
    site = python("-c", "import sysconfig; print(sysconfig.get_path('purelib'))").stdout.strip()
    counts, wrapped = collections.Counter(), set()
    for module in MODULES:
        file = module.replace(".", "/") + ".py"
        copy = shutil.copyfile(Path(site, file), write(Path("copies", file), ""))
        for name, status in wrap_all(copy):
            counts[status] += 1
            if status == "applied":
                wrapped.add(name)

    done = python(script, tiny_model)
    assert json.loads(done.stdout) == expected
    ran = wrapped & {event["name"] for event in read_trace("trace.json")}
    left = [line for line in done.stderr.splitlines() if "left " in line]
    print(dict(counts), f"{len(ran)} in the trace, {len(left)} left at import", *left, sep="\n")
    assert set(counts) == {"applied", "refused"} and counts["applied"] > 3 * counts["refused"]
    assert {"GenerationMixin.generate", "LlamaAttention.forward", "Linear.forward"} <= ran
    assert not left
