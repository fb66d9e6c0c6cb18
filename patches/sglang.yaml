format: 1
name: sglang
summary: SGLang's step function, for --patch live, and how to turn on its own profiler.
package:
  name: sglang
  files:
    - srt/managers/scheduler_profiler_mixin.py
    - srt/managers/scheduler_components/profiler_manager.py
  live:
    # Under data-parallel attention is_extend_in_batch is the same on all ranks, and an IDLE batch
    # runs the model in step with the others. The mode's is_extend() counts verifying drafts too.
    - file: srt/managers/scheduler.py
      functions:
        Scheduler.run_batch: >-
          None if batch.forward_mode.name in ("PREBUILT", "DUMMY_FIRST")
          else "prefill" if batch.is_extend_in_batch
          else "mixed" if batch.forward_mode.name == "MIXED"
          else "prefill" if batch.forward_mode.name in ("EXTEND", "SPLIT_PREFILL", "DLLM_EXTEND")
          else "decode"
needs-no-patch: >-
  its profiler records stacks by default, so just POST to /start_profile. with_stack in that
  request and SGLANG_PROFILE_WITH_STACK can only turn them off. Add no rank guard: there is a
  barrier inside its profiler block
tests:
  - before: import sglang
    status: refused
    message: SGLANG_PROFILE_WITH_STACK
