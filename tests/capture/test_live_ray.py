"""A stand-in for vLLM, whose Ray executor calls the model runner and bypasses the worker."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from capturing import capture, until
from support import needs_torch, read_trace, run, write

WORKER = """
    class Worker:
        def execute_model(self, scheduler_output):
            return self.model_runner.execute_model(scheduler_output)
"""
RUNNER = """
    import torch

    class GPUModelRunner:
        @torch.inference_mode()
        def execute_model(self, scheduler_output, intermediate_tensors=None%s):
            return torch.mm(torch.ones(2, 2), torch.ones(2, 2))
"""
RAY = """
    try:
        class RayWorkerWrapper:
            def execute_model_ray(self, inputs):
                return self.worker.model_runner.execute_model(inputs[0], None)
    except ImportError:
        RayWorkerWrapper = None
"""
SERVER = """
    import importlib, sys, time, types
    from vllm.v1.executor.ray_utils import RayWorkerWrapper
    from vllm.v1.worker.gpu_worker import Worker

    actor = RayWorkerWrapper()
    actor.worker = Worker()
    actor.worker.model_runner = importlib.import_module(sys.argv[2]).GPUModelRunner()
    batch = types.SimpleNamespace(
        num_scheduled_tokens={"a": 1}, total_num_scheduled_tokens=1, scheduled_new_reqs=[],
        scheduled_cached_reqs=types.SimpleNamespace(num_computed_tokens=[9], resumed_req_ids=set()),
        scheduled_spec_decode_tokens={})
    while True:
        if sys.argv[1] == "ray":
            actor.execute_model_ray((batch, None))
        else:
            actor.worker.execute_model(batch)
        time.sleep(0.01)
"""
PATCH = ("--package", "vllm", "--root", "r", "--in-place", "--patch", "live")


def install(ray_file):
    """Returns the files that have step functions."""
    write("r/vllm/__init__.py", "")
    if ray_file:
        write(f"r/vllm/{ray_file}", RAY)
    files = [
        write("r/vllm/v1/worker/gpu_worker.py", WORKER),
        write("r/vllm/v1/worker/gpu_model_runner.py", RUNNER % ""),
        write("r/vllm/v1/worker/gpu/model_runner.py", RUNNER % ", dummy_run=False"),
    ]
    return [str(file.resolve()) for file in files]


@pytest.mark.parametrize("ray_file", ["v1/executor/ray_utils.py", "executor/ray_utils.py", None])
def test_the_runners_are_wrapped_only_in_releases_that_bypass_the_worker(ray_file):
    files = install(ray_file)
    assert run(*PATCH).out.split() == (files if ray_file else files[:1])
    run(*PATCH, "--check")


@needs_torch
@pytest.mark.parametrize("runner", ["gpu_model_runner", "gpu.model_runner"])
@pytest.mark.parametrize("executor", ["ray", "mp"])
def test_each_batch_is_one_step(executor, runner):
    install("v1/executor/ray_utils.py")
    run(*PATCH)
    control = Path("control").resolve()
    command = [sys.executable, write("r/serve.py", SERVER), executor, f"vllm.v1.worker.{runner}"]
    with subprocess.Popen(command, env={**os.environ, "PATCH_EXECUTOR_CONTROL": control}) as server:
        try:
            until(lambda: list(control.glob("*/status.json")))
            path = capture("--stage", "decode", "--steps", "3", "--timeout", "90").out.strip()
        finally:
            server.kill()
    names = [event.get("name", "") for event in read_trace(path)]
    assert sum(name.startswith("step ") for name in names) == names.count("aten::mm") == 3
    assert names.count("batch requests=1 tokens=1 context_tokens=9 preempted=0") == 3
