format: 1
name: vllm
summary: vLLM's step function, for --patch live, and how to turn on its own profiler.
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
    # Ray's compiled graph calls the model runner, of which there are two, and not the worker. The
    # class that does so is defined under a `try`, so it cannot be wrapped itself.
    - file: v1/worker/gpu_model_runner.py
      called-by: RayWorkerWrapper.execute_model_ray
      functions:
        GPUModelRunner.execute_model: >-
          {(): None, ("prefill",): "prefill", ("decode",): "decode"}.get(tuple({
          "prefill" if count - len(drafts.get(request, ())) > 1 else "decode"
          for drafts in [scheduler_output.scheduled_spec_decode_tokens]
          for request, count in scheduler_output.num_scheduled_tokens.items()}), "mixed")
    - file: v1/worker/gpu/model_runner.py
      called-by: RayWorkerWrapper.execute_model_ray
      functions:
        GPUModelRunner.execute_model: >-
          None if dummy_run else
          {(): None, ("prefill",): "prefill", ("decode",): "decode"}.get(tuple({
          "prefill" if count - len(drafts.get(request, ())) > 1 else "decode"
          for drafts in [scheduler_output.scheduled_spec_decode_tokens]
          for request, count in scheduler_output.num_scheduled_tokens.items()}), "mixed")
needs-no-patch: >-
  its profiler has an option for stacks. Start the server with --profiler-config.profiler=torch,
  --profiler-config.torch_profiler_dir=/path and --profiler-config.torch_profiler_with_stack=true
  (in earlier releases, set VLLM_TORCH_PROFILER_DIR=/path and VLLM_TORCH_PROFILER_WITH_STACK=1),
  then POST to /start_profile and /stop_profile
tests:
  - before: import vllm
    status: refused
    message: --profiler-config.profiler=torch
