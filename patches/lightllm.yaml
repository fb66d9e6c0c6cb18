format: 1
name: lightllm
summary: LightLLM's step functions, for --patch live.
package:
  name: lightllm
  live:
    # Draft models inherit these functions. Their calls, which alone are given hidden states, are
    # part of the main model's step. Only a tensor says whether a prefill batch also decodes.
    - file: common/basemodel/basemodel.py
      functions:
        TpPartBaseModel.forward: >-
          None if getattr(model_input, "mtp_draft_input_hiddens",
          getattr(model_input, "deepseekv3_mtp_draft_input_hiddens", None)) is not None
          else "prefill" if model_input.is_prefill else "decode"
        TpPartBaseModel.microbatch_overlap_prefill: >-
          None if getattr(model_input0, "mtp_draft_input_hiddens",
          getattr(model_input0, "deepseekv3_mtp_draft_input_hiddens", None)) is not None
          else "prefill"
        TpPartBaseModel.microbatch_overlap_decode: >-
          None if getattr(model_input0, "mtp_draft_input_hiddens",
          getattr(model_input0, "deepseekv3_mtp_draft_input_hiddens", None)) is not None
          else "decode"
    # The detokeniser polls without end, so a call counts only while it has requests.
    - file: server/detokenization/manager.py
      role: frontend
      functions:
        DeTokenizationManager.gen_token_out: '"decode" if self.req_id_to_out else None'
tests:
  - before: import lightllm
    status: refused
    message: --patch live
