format: 1
name: vllm
summary: vLLM's step function, for --patch live, and its own switch for stacks.
package:
  name: vllm
  files: [v1/worker/gpu_worker.py, profiler/gpu_profiler.py, profiler/wrapper.py]
  live:
    # A request is decoding if it brings one token besides its drafts, which is how attention
    # backends tell too. A later chunk of a prompt is "cached", so the lists of requests cannot.
    - file: v1/worker/gpu_worker.py
      functions:
        Worker.execute_model: >-
          {(): None, ("prefill",): "prefill", ("decode",): "decode"}.get(tuple({
          "prefill" if count - len(drafts.get(request, ())) > 1 else "decode"
          for drafts in [scheduler_output.scheduled_spec_decode_tokens]
          for request, count in scheduler_output.num_scheduled_tokens.items()}), "mixed")
needs-no-patch: >-
  set VLLM_TORCH_PROFILER_WITH_STACK=1 or, in later releases, pass
  --profiler-config.torch_profiler_with_stack=true
tests:
  - before: import vllm
    status: refused
    message: VLLM_TORCH_PROFILER_WITH_STACK
