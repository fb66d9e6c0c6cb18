"""What the program says of each framework's own profiler agrees with that framework."""

import json

import pytest
from capturing import OPERATOR
from support import SAMPLE, run, write

PROFILER = "from torch.profiler import profile\nprofile()\n"


def advice(file, source=PROFILER, code=0):
    package = file.split("/")[0]
    write(f"r/{package}/__init__.py", "")
    write(f"r/{file}", source)
    return run("--package", package, "--root", "r", "--in-place", code=code).err


def test_vllm_needs_its_profiler_and_its_stacks_turned_on():
    said = advice("vllm/profiler/wrapper.py", code=1)
    assert "torch_profiler_with_stack=true" in said and "VLLM_TORCH_PROFILER_WITH_STACK=1" in said
    assert "default" not in said  # It differs between releases.
    assert "--profiler-config.profiler=torch" in said
    assert "--profiler-config.torch_profiler_dir=" in said and "VLLM_TORCH_PROFILER_DIR=" in said


def test_the_switches_of_sglang_only_turn_stacks_off():
    said = advice("sglang/srt/managers/scheduler_profiler_mixin.py", code=1)
    assert "stacks by default" in said and "can only turn them off" in said


def test_lmdeploy_needs_its_pytorch_backend_and_a_delay():
    said = advice("lmdeploy/pytorch/engine/model_agent.py")
    assert "--backend pytorch" in said
    assert "LMDEPLOY_PROFILE_DELAY=" in said and "starts with the engine" in said


def test_vllm_ascend_has_frames_already_and_saves_time_not_size():
    said = advice("vllm_ascend/profiler/torch_npu_profiler.py", code=1)
    assert "with_modules alone records Python frames" in said
    assert "for the time" in said and "size" not in said


def test_a_trace_without_frames_gets_the_way_for_torch_npu_too():
    trace = write("trace_view.json", json.dumps([OPERATOR]))
    assert "on torch_npu, with_modules=True" in run("trace", "check", trace, code=1).err


@pytest.mark.parametrize("words", ["TLLM_PROFILE_VISUAL_GEN_START_STOP=", "/start_profile"])
def test_the_other_ways_to_start_the_profiler_of_tensorrt_llm(words):
    assert words in advice("tensorrt_llm/_torch/pyexecutor/py_executor.py", SAMPLE.read_bytes())
