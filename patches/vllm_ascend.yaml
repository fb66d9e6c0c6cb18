format: 1
name: vllm_ascend
summary: vLLM Ascend's step function, for --patch live, and its own switch for stacks.
package:
  name: vllm_ascend
  files: [worker/worker.py, worker/worker_v1.py, profiler/torch_npu_profiler.py]
  live:
    # The stage is read as for vLLM. Where worker_v1.py exists, worker.py is the older engine's.
    - file: worker/worker_v1.py
      backend: torch_npu
      functions:
        NPUWorker.execute_model: >-
          {(): None, ("prefill",): "prefill", ("decode",): "decode"}.get(tuple({
          "prefill" if count - len(drafts.get(request, ())) > 1 else "decode"
          for drafts in [scheduler_output.scheduled_spec_decode_tokens]
          for request, count in scheduler_output.num_scheduled_tokens.items()}), "mixed")
    - file: worker/worker.py
      backend: torch_npu
      functions:
        NPUWorker.execute_model: >-
          {(): None, ("prefill",): "prefill", ("decode",): "decode"}.get(tuple({
          "prefill" if count - len(drafts.get(request, ())) > 1 else "decode"
          for drafts in [scheduler_output.scheduled_spec_decode_tokens]
          for request, count in scheduler_output.num_scheduled_tokens.items()}), "mixed")
needs-no-patch: >-
  its stacks are off on purpose, for trace size, and vLLM's switch (VLLM_TORCH_PROFILER_WITH_STACK,
  later --profiler-config.torch_profiler_with_stack) feeds with_modules. To turn them on all the
  same, add --patch with-stack
tests:
  - before: import vllm_ascend
    status: refused
    message: with_modules
