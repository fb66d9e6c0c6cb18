format: 1
name: tokenspeed
summary: TokenSpeed's step functions, for --patch live.
package:
  name: tokenspeed
  live:
    # A data-parallel rank without requests runs the idle forward in step with the others. All
    # ranks know whether any of them prefills, so they go by that.
    - file: runtime/execution/model_executor.py
      functions:
        ModelExecutor.execute_forward_op: >-
          ("decode" if dp_metadata.all_decode_or_idle else "prefill") if dp_metadata is not None
          else None if not forward_op.request_ids
          else "decode" if not forward_op.num_extends()
          else "mixed" if forward_op.num_extends() < len(forward_op.request_ids) else "prefill"
        ModelExecutor.execute_idle_forward: >-
          "decode" if dp_metadata.all_decode_or_idle else "prefill"
    # Earlier releases pass the fields of dp_metadata one by one.
    - file: runtime/execution/model_executor.py
      functions:
        ModelExecutor.execute_forward_op: >-
          ("decode" if dp_all_decode_or_idle else "prefill") if dp_global_num_tokens is not None
          else None if not forward_op.request_ids
          else "decode" if not forward_op.num_extends()
          else "mixed" if forward_op.num_extends() < len(forward_op.request_ids) else "prefill"
        ModelExecutor.execute_idle_forward: >-
          "decode" if all_decode_or_idle else "prefill"
    - file: runtime/engine/output_processor.py
      role: frontend
      functions:
        OutputProcessor.handle_batch_output:
          batch: '{"requests": len(recv_obj.rids)}'
tests:
  - before: import tokenspeed
    status: refused
    message: --patch live
