format: 1
name: tensorrt_llm
summary: TensorRT-LLM, with-stack and rank-guard wherever the release keeps its profiler.
package:
  name: tensorrt_llm
  files:
    - _torch/pyexecutor/py_executor.py
    - _torch/pyexecutor/profiling.py
  also:
    - _torch/visual_gen/profiler.py
  capture: >-
    set TLLM_TORCH_PROFILE_TRACE=/path/trace.json and TLLM_PROFILE_START_STOP=10-20 (for visual
    generation, TLLM_PROFILE_VISUAL_GEN_START_STOP=0-4); new releases also take a POST to
    /start_profile. Under disaggregated serving each instance has its own rank 0, so give each its
    own path
  live:
    # A dummy request of data-parallel attention counts, as its rank runs in step with the others.
    - file: _torch/pyexecutor/py_executor.py
      functions:
        PyExecutor._forward_step:
          stage: >-
            ("mixed" if scheduled_requests.generation_requests else "prefill")
            if scheduled_requests.context_requests
            else "decode" if scheduled_requests.generation_requests else None
          # Only a request in its context phase may be asked for its chunk.
          batch: >-
            [{"requests": len(context) + len(generation),
            "tokens": sum(request.context_chunk_size for request in context) + len(generation)
            + sum(len(drafts) for request in generation
            for drafts in [getattr(request, "py_draft_tokens", None)] if drafts is not None),
            "context_tokens": sum(request.context_current_position for request in context)
            + sum(request.max_beam_num_tokens for request in generation)}
            for context in [scheduled_requests.context_requests]
            for generation in [scheduled_requests.generation_requests]][0]
          model: self.model_engine.model
          # The manager's subclasses are for sparse attention and recurrent states, and early
          # releases do not tell a token's size.
          cache: >-
            [{"token_bytes": manager.get_cache_bytes_per_token() // manager.mapping.cp_size,
            "is_shared": manager.enable_block_reuse}
            if type(manager).__name__ == "KVCacheManager"
            and hasattr(manager, "get_cache_bytes_per_token")
            and min(manager.max_attention_window_vec) >= manager.max_seq_len and not any(
            getattr(config, name, 0) for name in ("sliding_window", "attention_chunk_size"))
            else None for manager in [self.kv_cache_manager]
            for config in [self.model_engine.model.config]][0]
use: [with-stack, rank-guard]
tests:
  - set: {ranks: 1}
    before: |
      def profiler(ctx):
          enable_torch_trace = bool(path)
          log(ctx.svc.dist.rank)
          if enable_torch_trace:
              torch.profiler.profile().start()
    after: |
      def profiler(ctx):
          enable_torch_trace = bool(path and ctx.svc.dist.rank == 1)
          log(ctx.svc.dist.rank)
          if enable_torch_trace:
              torch.profiler.profile(with_stack=True).start()
