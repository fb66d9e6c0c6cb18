format: 1
name: with-stack
summary: Record Python frames in profiler traces (with_stack=True).
steps:
  - id: with-stack
    ensure-keyword:
      call: ${profilers}
      name: with_stack
      value: "True"
      position: keyword-only
      notes:
        torch_npu.profiler.profile: >-
          on torch_npu with_stack costs much time, and with_modules alone records Python frames
    if-missing:
      - mentions: _patch_executor_window
        help: >-
          the window in this file has a profiler of its own, which records Python frames by default;
          for memory, apply window again, adding --set record_shapes=true --set profile_memory=true
      - mentions: _patch_executor_live
        help: >-
          the live recipe in this file has a profiler of its own, which records Python frames by
          default; for memory, use `patch-executor capture --shapes --memory`
      - mentions: PyExecutorProfileManager
        help: >-
          releases with the profile manager build the profiler in
          tensorrt_llm/_torch/pyexecutor/profiling.py, which --package tensorrt_llm finds
      - mentions: AgentProfiler
        help: >-
          this release keeps its profiler in lmdeploy/pytorch/engine/model_agent/profiler.py: patch
          that file, or use --package lmdeploy
      - >-
        `scan` finds the files that call the profiler by its name, and the window recipe adds a
        profiler to any function: --patch window --set function=Class.method
tests:
  - before: |
      import torch
      profiler = torch.profiler.profile(record_shapes=True)
    after: |
      import torch
      profiler = torch.profiler.profile(record_shapes=True, with_stack=True)
  - name: the code has a switch of its own
    before: |
      from torch.profiler import profile
      profile(with_stack=config.stacks)
    status: refused
    message: config.stacks
