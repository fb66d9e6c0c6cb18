format: 1
name: live
summary: Let `patch-executor capture` profile a step function at any time, with no restart.
identity: [function]
params:
  function:
    type: name
    help: The function that runs one step, as a name of the module or Class.method.
  stage:
    type: expr
    default: null
    gives: [prefill, decode, mixed]
    help: >-
      An expression over its parameters that gives "prefill", "decode", "mixed", or None for a call
      that does no work. It must not touch the device.
  backend:
    type: string
    choices: [torch, torch_npu, tensorplay]
    default: torch
    help: Whose profiler to use.
  graphs:
    type: bool
    default: null
    help: If true, note the line and the modules of each kernel while a CUDA graph is captured.
steps:
  - id: live
    wrap-function:
      function: ${function}
      helper-file: live.py
      variants:
        - if: ${graphs}
          helper-file: live_graphs.py
      args:
        backend: ${backend}
      per-call:
        stage: ${stage}
tests:
  - set: {function: Engine.step, stage: '"prefill" if batch.is_new else "decode"'}
    before: |
      class Engine:
          def step(self, batch): ...
    contains: 'stage=lambda _call, self, batch: "prefill" if batch.is_new else "decode")'
  - name: with notes on CUDA graphs
    set: {function: step, graphs: true}
    before: |
      def step(batch): ...
    contains: _patch_executor_runtime("live_graphs")
  - name: a stage that uses a name which the function does not have
    set: {function: step, stage: batch.stage}
    before: |
      def step(requests): ...
    status: refused
    message: batch
