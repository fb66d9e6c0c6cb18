format: 1
name: vllm_ascend
summary: vLLM Ascend's step function, for --patch live, and its own switch for stacks.
package:
  name: vllm_ascend
  files: [worker/worker.py, worker/worker_v1.py, profiler/torch_npu_profiler.py]
  serve: >-
    Ray's compiled graph bypasses the worker; under it, also apply live with
    --file worker/model_runner_v1.py --set function=NPUModelRunner.execute_model
  live:
    # The expressions are vLLM's. Where worker_v1.py exists, worker.py is the older engine's.
    - file: worker/worker_v1.py
      backend: torch_npu
      functions:
        NPUWorker.execute_model:
          stage: &stage >-
            {(): None, ("prefill",): "prefill", ("decode",): "decode"}.get(tuple({
            "prefill" if count - len(drafts.get(request, ())) > 1 else "decode"
            for drafts in [scheduler_output.scheduled_spec_decode_tokens]
            for request, count in scheduler_output.num_scheduled_tokens.items()}), "mixed")
          batch: &batch >-
            [{"requests": len(output.num_scheduled_tokens),
            "tokens": output.total_num_scheduled_tokens,
            "context_tokens": sum(request.num_computed_tokens for request in new) + (
            sum(request.num_computed_tokens for request in cached) if isinstance(cached, list)
            else sum(cached.num_computed_tokens)),
            "preempted": (
            sum(request.resumed_from_preemption for request in cached) if isinstance(cached, list)
            else len(cached.resumed_req_ids) if hasattr(cached, "resumed_req_ids")
            else sum(cached.resumed_from_preemption)) + sum(
            len(getattr(request, "prefill_token_ids", None) or ()) > len(request.prompt_token_ids)
            for request in new if request.prompt_token_ids)}
            for output in [scheduler_output]
            for new, cached in [(output.scheduled_new_reqs, output.scheduled_cached_reqs)]][0]
    - file: worker/worker.py
      backend: torch_npu
      functions:
        NPUWorker.execute_model: {stage: *stage, batch: *batch}
needs-no-patch: >-
  on torch_npu, with_modules alone records Python frames, and vLLM's switch for stacks feeds it
  (--profiler-config.torch_profiler_with_stack, earlier VLLM_TORCH_PROFILER_WITH_STACK). Its
  with_stack is off on purpose, for the time that it costs. To turn that on all the same, add
  --patch with-stack
tests:
  - before: import vllm_ascend
    status: refused
    message: with_modules
