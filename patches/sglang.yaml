format: 1
name: sglang
summary: SGLang needs no patch; this names its own switch.
package:
  name: sglang
  files:
    - srt/managers/scheduler_profiler_mixin.py
    - srt/managers/scheduler_components/profiler_manager.py
needs-no-patch: >-
  send with_stack in the /start_profile request, or set SGLANG_PROFILE_WITH_STACK=1. Add no rank
  guard: there is a barrier inside its profiler block
tests:
  - before: import sglang
    status: refused
    message: SGLANG_PROFILE_WITH_STACK
