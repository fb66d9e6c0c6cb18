format: 1
name: sglang
summary: SGLang's step functions, for --patch live, and how to turn on its own profiler.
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
        Scheduler.run_batch:
          stage: >-
            None if batch.forward_mode.name in ("PREBUILT", "DUMMY_FIRST")
            else "prefill" if batch.is_extend_in_batch
            else "mixed" if batch.forward_mode.name == "MIXED"
            else "prefill" if batch.forward_mode.name in ("EXTEND", "SPLIT_PREFILL", "DLLM_EXTEND")
            else "decode"
          # seq_lens is on the device, and the fields of extending are stale in other modes. A
          # request that extends though it has output already was retracted, except in diffusion.
          batch: >-
            {"requests": len(batch.reqs), "tokens": batch.extend_num_tokens,
            "context_tokens": sum(batch.prefix_lens),
            "preempted": 0 if batch.forward_mode.name == "DLLM_EXTEND" else sum(
            count > 1 and len(request.output_ids) > 0
            for request, count in zip(batch.reqs, batch.extend_lens))}
            if batch.forward_mode.name in ("EXTEND", "MIXED", "SPLIT_PREFILL", "DLLM_EXTEND")
            else {"requests": len(batch.reqs), "tokens": len(batch.reqs),
            "context_tokens": sum(request.seqlen for request in batch.reqs), "preempted": 0}
          model: self.tp_worker.model_runner.model
          # The other pools are for windows, sparse attention and recurrent states. One of these two
          # gives its keys' and its values' size apart.
          cache: >-
            [{"token_bytes": int(sum(size) if isinstance(size, tuple) else size)
            // (pool.size + pool.page_size) // getattr(runner, "dcp_size", 1),
            "is_shared": not getattr(self, "disable_radix_cache", False)}
            if type(pool).__name__ in ("MHATokenToKVPool", "MLATokenToKVPool") and not (
            getattr(runner, "sliding_window_size", 0) or getattr(runner, "attention_chunk_size", 0))
            else None for runner in [self.tp_worker.model_runner]
            for pool in [runner.token_to_kv_pool] for size in [pool.get_kv_size_bytes()]][0]
    - file: srt/managers/detokenizer_manager.py
      role: frontend
      functions:
        DetokenizerManager.handle_batch_token_id_out:
          batch: '{"requests": len(recv_obj.rids)}'
    - file: srt/managers/tokenizer_manager.py
      role: frontend
      functions:
        TokenizerManager._handle_batch_output:
          batch: '{"requests": len(recv_obj.rids)}'
needs-no-patch: >-
  its profiler records stacks by default, so just POST to /start_profile. with_stack in that
  request and SGLANG_PROFILE_WITH_STACK can only turn them off. Add no rank guard: there is a
  barrier inside its profiler block
tests:
  - before: import sglang
    status: refused
    message: SGLANG_PROFILE_WITH_STACK
