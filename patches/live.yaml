format: 1
name: live
summary: Let `watch` and `capture` record a server's steps at any time, with no restart.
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
  batch:
    type: expr
    default: null
    help: >-
      An expression like stage that gives a dict, with a count for any of "requests", "tokens",
      "context_tokens" and "preempted".
  model:
    type: expr
    default: null
    help: >-
      An expression like stage that gives the nn.Module. The report then tells how long reading its
      weights takes at the least.
  cache:
    type: expr
    default: null
    help: >-
      An expression like stage that gives a dict. Its "token_bytes" is the cache that a step reads
      for each token of context, and "is_shared" is False if no requests can share a prefix.
  role:
    type: string
    choices: [worker, scheduler, frontend]
    default: null
    help: The kind of process that runs the function; a worker unless this says otherwise.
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
        role: ${role}
      per-call:
        stage: ${stage}
        batch: ${batch}
        model: ${model}
        cache: ${cache}
tests:
  - set: {function: Engine.step, stage: '"prefill" if batch.is_new else "decode"'}
    before: |
      class Engine:
          def step(self, batch): ...
    contains: 'stage=lambda _call, self, batch: "prefill" if batch.is_new else "decode")'
  - name: with a role and the batch's sizes
    set: {function: emit, role: frontend, batch: '{"requests": len(outputs)}'}
    before: |
      def emit(outputs): ...
    contains: 'role="frontend", batch=lambda _call, outputs: {"requests": len(outputs)})'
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
