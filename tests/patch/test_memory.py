"""The memory recipe under real PyTorch."""

from support import SAMPLE, needs_torch, read_trace, wrap_and_run

pytestmark = needs_torch


def test_memory_records_shapes_allocations_and_stacks():
    source = SAMPLE.read_bytes().replace(b"record_shapes=True", b"")
    wrap_and_run(
        source,
        "--patch=memory",
        env={"RANK": "0", "TLLM_TORCH_PROFILE_TRACE": "t.json", "TLLM_PROFILE_START_STOP": "1-3"},
    )
    events = read_trace("t.json")
    assert any([8, 64] in event.get("args", {}).get("Input Dims", []) for event in events)
    assert any(event["name"] == "[memory]" for event in events)
    assert any(event.get("cat") == "python_function" for event in events)
