format: 1
name: vllm
summary: vLLM's step functions, for --patch live, and how to turn on its own profiler.
package:
  name: vllm
  files: [v1/worker/gpu_worker.py, profiler/gpu_profiler.py, profiler/wrapper.py]
  live:
    # A request is decoding if it brings one token besides its drafts, which is how attention
    # backends tell too. A later chunk of a prompt is "cached", so the lists of requests cannot.
    #
    # The cached requests were once a list, and are now one object. A preempted request counts in
    # the step that computes it again. It is then marked as resumed, under either of two names, or
    # for the second model runner it is a new request with more to prefill than its prompt.
    - file: v1/worker/gpu_worker.py
      functions:
        Worker.execute_model:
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
          model: &model self.get_model()
          # Only full attention surely reads every token. Sparse attention has an `index_topk`, and
          # a layer that shares another's cache adds nothing to it.
          cache: &cache >-
            [{"token_bytes": 0 if hasattr(config.model_config.hf_text_config, "index_topk") else sum(
            getattr(spec, "real_page_size_bytes", spec.page_size_bytes) // spec.block_size
            for group in runner.kv_cache_config.kv_cache_groups for spec in [group.kv_cache_spec]
            if type(spec).__name__ in ("FullAttentionSpec", "MLAAttentionSpec")
            and not (getattr(spec, "sliding_window", 0) or getattr(spec, "attention_chunk_size", 0))
            for name in group.layer_names if not getattr(config.compilation_config
            .static_forward_context.get(name), "kv_sharing_target_layer_name", None))
            // getattr(config.parallel_config, "decode_context_parallel_size", 1)
            // getattr(config.parallel_config, "prefill_context_parallel_size", 1),
            "is_shared": config.cache_config.enable_prefix_caching}
            for config in [self.vllm_config] for runner in [getattr(self, "model_runner", self)]][0]
    # Ray's compiled graph calls the model runner, of which there are two, and not the worker. The
    # class that does so is defined under a `try`, so it cannot be wrapped itself.
    - file: v1/worker/gpu_model_runner.py
      called-by: RayWorkerWrapper.execute_model_ray
      functions:
        GPUModelRunner.execute_model: {stage: *stage, batch: *batch, model: *model, cache: *cache}
    - file: v1/worker/gpu/model_runner.py
      called-by: RayWorkerWrapper.execute_model_ray
      functions:
        GPUModelRunner.execute_model:
          stage: >-
            None if dummy_run else
            {(): None, ("prefill",): "prefill", ("decode",): "decode"}.get(tuple({
            "prefill" if count - len(drafts.get(request, ())) > 1 else "decode"
            for drafts in [scheduler_output.scheduled_spec_decode_tokens]
            for request, count in scheduler_output.num_scheduled_tokens.items()}), "mixed")
          batch: *batch
          model: *model
          cache: *cache
    - file: v1/engine/core.py
      role: scheduler
      functions:
        EngineCore.step: null
        EngineCore.step_with_batch_queue: null
    - file: v1/engine/output_processor.py
      role: frontend
      functions:
        OutputProcessor.process_outputs:
          batch: '{"requests": len(engine_core_outputs)}'
needs-no-patch: >-
  its profiler has an option for stacks. Start the server with --profiler-config.profiler=torch,
  --profiler-config.torch_profiler_dir=/path and --profiler-config.torch_profiler_with_stack=true
  (in earlier releases, set VLLM_TORCH_PROFILER_DIR=/path and VLLM_TORCH_PROFILER_WITH_STACK=1),
  then POST to /start_profile and /stop_profile
tests:
  - before: import vllm
    status: refused
    message: --profiler-config.profiler=torch
