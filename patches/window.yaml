format: 1
name: window
summary: Profile a stretch of calls of any function, with a trace for each rank.
identity: [function]
params:
  function:
    type: name
    help: A function of the module, or Class.method.
  start:
    type: int
    min: 0
    default: 0
    help: The first call to record, counted from 0.
  steps:
    type: int
    min: 0
    default: 5
    help: How many calls to record. With 0, until stop_profiler() or the process exits.
  ranks:
    type: ranks
    default: 0
    help: The ranks that record.
  dir:
    type: string
    default: ./traces
    help: The folder for the traces.
  gzip:
    type: bool
    default: true
    help: Whether to compress them.
  with_stack:
    type: bool
    default: true
    help: Whether to record Python frames.
  record_shapes:
    type: bool
    default: false
    help: Whether to record the shapes of operators' inputs.
  profile_memory:
    type: bool
    default: false
    help: Whether to record allocations.
  backend:
    type: string
    choices: [torch, torch_npu, tensorplay]
    default: torch
    help: Whose profiler to use.
  profiler:
    type: expr
    default: null
    help: A profiler of your own, which is only started and stopped. It exports for itself.
steps:
  - id: window
    wrap-function:
      function: ${function}
      helper-file: window.py
      args:
        start: ${start}
        steps: ${steps}
        ranks: ${ranks}
        folder: ${dir}
        compress: ${gzip}
        with_stack: ${with_stack}
        backend: ${backend}
        record_shapes: ${record_shapes}
        profile_memory: ${profile_memory}
      per-call:
        profiler: ${profiler}
tests:
  - set: {function: Engine.step, start: 10}
    before: |
      class Engine:
          async def step(self): ...
    contains: 'Engine.step = _patch_executor_window(Engine.step, "Engine.step", True, start=10,'
  - name: a generator returns before its work is done
    set: {function: stream}
    before: |
      def stream():
          yield 1
    status: refused
    message: generator
