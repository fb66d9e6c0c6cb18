format: 1
name: transformers
summary: Transformers' step function of continuous batching, for --patch live.
package:
  name: transformers
  serve: start `transformers serve` with --continuous-batching
  live:
    # By now position_offset includes this step's tokens, so it passes the prompt only in decoding.
    # The batch has moved from the processor to its inputs_and_outputs, where asynchronous batching
    # keeps two, and later releases hold each request's state in another object.
    - file: generation/continuous_batching/continuous_api.py
      functions:
        ContinuousBatchProcessor._generation_step: >-
          {(): None, ("prefill",): "prefill", ("decode",): "decode"}.get(tuple({
          "decode" if state.position_offset > len(state.initial_tokens) else "prefill"
          for io in [getattr(self, "inputs_and_outputs", self)]
          for batch in [io.io_pairs[io.current_pair].host_io if hasattr(io, "io_pairs") else io]
          for request in batch.requests_in_batch
          for state in [getattr(request, "state", request)]}), "mixed")
    - file: generation/continuous_batching/continuous_api.py
      functions:
        ContinuousBatchingManager._generation_step: >-
          {(): None, ("prefill",): "prefill", ("decode",): "decode"}.get(tuple({
          "decode" if state.position_offset > len(state.full_prompt_ids) else "prefill"
          for state in batch_processor.requests_in_batch}), "mixed")
tests:
  - before: import transformers
    status: refused
    message: --patch live
