format: 1
name: vllm_ascend
summary: vLLM Ascend needs no patch; this names its own switch.
package:
  name: vllm_ascend
  files: [worker/worker.py, worker/worker_v1.py, profiler/torch_npu_profiler.py]
needs-no-patch: >-
  its stacks are off on purpose, for trace size, and vLLM's switch (VLLM_TORCH_PROFILER_WITH_STACK,
  later --profiler-config.torch_profiler_with_stack) feeds with_modules. To turn them on all the
  same, add --patch with-stack
tests:
  - before: import vllm_ascend
    status: refused
    message: with_modules
