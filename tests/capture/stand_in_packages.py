"""Stand-ins for the frameworks' packages, with the shapes of the real releases."""

import ast
from pathlib import Path

from support import RECEIPT, write


def source(owner, *signatures):
    return f"class {owner}:\n" + "".join(f"    {each}:\n        return 7\n" for each in signatures)


VLLM_STEP = "def execute_model(self, scheduler_output)"
BATCHING = "transformers/generation/continuous_batching/continuous_api.py"
RELEASES = {
    "tensorrt_llm": (
        "tensorrt_llm/_torch/pyexecutor/py_executor.py",
        source("PyExecutor", "def _forward_step(self, scheduled_requests, new_tensors=None)"),
    ),
    "vllm": ("vllm/v1/worker/gpu_worker.py", source("Worker", VLLM_STEP)),
    "ascend": ("vllm_ascend/worker/worker.py", source("NPUWorker", VLLM_STEP)),
    "old ascend": ("vllm_ascend/worker/worker_v1.py", source("NPUWorker", VLLM_STEP)),
    "sglang": (
        "sglang/srt/managers/scheduler.py",
        source("Scheduler", "def run_batch(self, batch)"),
    ),
    "lmdeploy": (
        "lmdeploy/pytorch/engine/model_agent/agent.py",
        source("BaseModelAgent", "async def _async_step(self, inputs, delta=None)"),
    ),
    "old lmdeploy": (
        "lmdeploy/pytorch/engine/model_agent.py",
        source("BaseModelAgent", "async def _async_step_background(self, inputs, is_dummy=False)"),
    ),
    "lightllm": (
        "lightllm/common/basemodel/basemodel.py",
        source(
            "TpPartBaseModel",
            "def forward(self, model_input)",
            "def microbatch_overlap_prefill(self, model_input0, model_input1)",
            "def microbatch_overlap_decode(self, model_input0, model_input1)",
        ),
    ),
    "tokenspeed": (
        "tokenspeed/runtime/execution/model_executor.py",
        source(
            "ModelExecutor",
            "def execute_forward_op(self, forward_op, sampling_params_list, dp_metadata=None)",
            "def execute_idle_forward(self, dp_metadata)",
        ),
    ),
    "old tokenspeed": (
        "tokenspeed/runtime/execution/model_executor.py",
        source(
            "ModelExecutor",
            "def execute_forward_op(self, forward_op, dp_global_num_tokens=None,"
            " dp_all_decode_or_idle=False)",
            "def execute_idle_forward(self, global_num_tokens, all_decode_or_idle)",
        ),
    ),
    "transformers": (
        BATCHING,
        source("ContinuousBatchProcessor", "def _generation_step(self, model)")
        + source("ContinuousBatchingManager", "def _generation_step(self)"),
    ),
    "old transformers": (
        BATCHING,
        source("ContinuousBatchProcessor", "def update_batch(self)")
        + source("ContinuousBatchingManager", "def _generation_step(self, batch_processor)"),
    ),
}
LIVE = ("--patch", "live")


def install(release):
    """Returns the file with the step function, and the options that name its package."""
    path, text = RELEASES[release]
    name = path.split("/")[0]
    write(f"r/{name}/__init__.py", "")
    return write(f"r/{path}", text), ("--package", name, "--root", "r")


def wrappings(file):
    """The keyword arguments of each wrapping, by the name of the function."""
    found = {}
    for statement in ast.parse(file.read_text()).body:
        if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Attribute):
            found[statement.targets[0].attr] = {
                keyword.arg: eval(ast.unparse(keyword.value), {})
                for keyword in statement.value.keywords
            }
    return found


def patched_files():
    return sorted(path for path in Path("r").rglob("*.py") if RECEIPT in path.read_bytes())
