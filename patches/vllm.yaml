format: 1
name: vllm
summary: vLLM needs no patch; this names its own switch.
package:
  name: vllm
  files: [v1/worker/gpu_worker.py, profiler/gpu_profiler.py, profiler/wrapper.py]
needs-no-patch: >-
  set VLLM_TORCH_PROFILER_WITH_STACK=1 or, in later releases, pass
  --profiler-config.torch_profiler_with_stack=true
tests:
  - before: import vllm
    status: refused
    message: VLLM_TORCH_PROFILER_WITH_STACK
