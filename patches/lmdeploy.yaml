format: 1
name: lmdeploy
summary: LMDeploy, with-stack. It writes a file for each rank, so it needs no guard.
package:
  name: lmdeploy
  files:
    - pytorch/engine/model_agent.py
    - pytorch/engine/model_agent/profiler.py
    - pytorch/engine/model_agent/agent.py
  capture: >-
    set LMDEPLOY_PROFILE_CPU=1, LMDEPLOY_PROFILE_CUDA=1, LMDEPLOY_PROFILE_DURATION=SECONDS and
    LMDEPLOY_PROFILE_OUT_PREFIX=/path/trace_
use: [with-stack]
tests:
  - before: |
      from torch.profiler import ProfilerActivity, profile
      profiler = profile(activities=wanted)
    after: |
      from torch.profiler import ProfilerActivity, profile
      profiler = profile(activities=wanted, with_stack=True)
