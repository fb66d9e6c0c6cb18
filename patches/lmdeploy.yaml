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
    start the server with --backend pytorch, and set LMDEPLOY_PROFILE_CPU=1,
    LMDEPLOY_PROFILE_CUDA=1, LMDEPLOY_PROFILE_OUT_PREFIX=/path/trace_,
    LMDEPLOY_PROFILE_DURATION=SECONDS and LMDEPLOY_PROFILE_DELAY=SECONDS; without a delay, the
    capture starts with the engine
  serve: >-
    start it with --backend pytorch, or it picks TurboMind where it can, which has no step in Python
  live:
    # A decode step has only a delta, and no inputs. An idle data-parallel server makes dummy
    # steps without end, so those must not count.
    - file: pytorch/engine/model_agent/agent.py
      functions:
        BaseModelAgent._async_step: >-
          "decode" if inputs is None else None if inputs.is_dummy
          else "decode" if inputs.is_decoding else "prefill"
    - file: pytorch/engine/model_agent.py
      functions:
        BaseModelAgent._async_step_background: >-
          None if is_dummy else "decode" if inputs.is_decoding else "prefill"
    - file: pytorch/engine/engine_loop.py
      role: scheduler
      functions:
        EngineLoop._main_loop_get_outputs:
          batch: '{"requests": len(running)}'
use: [with-stack]
tests:
  - before: |
      from torch.profiler import ProfilerActivity, profile
      profiler = profile(activities=wanted)
    after: |
      from torch.profiler import ProfilerActivity, profile
      profiler = profile(activities=wanted, with_stack=True)
