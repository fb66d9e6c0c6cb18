format: 1
name: nvtx
summary: Put a named range around any function, for Nsight Systems and torch traces.
identity: [function]
params:
  function:
    type: name
    help: A function of the module, or Class.method.
  label:
    type: label
    default: null
    help: >-
      The range's name; by default the function's. Fields in braces are expressions over its
      parameters, and {_call} is the number of the call.
  backend:
    type: string
    choices: [torch, torch_npu, tensorplay]
    default: torch
    help: Whose ranges to use.
steps:
  - id: nvtx
    wrap-function:
      function: ${function}
      helper-file: nvtx.py
      args:
        backend: ${backend}
      per-call:
        label: ${label}
tests:
  - set: {function: Layer.forward, label: "layer {self.index:02}"}
    before: |
      class Layer:
          def forward(self, x): ...
    contains: 'label=lambda _call, self, x: "layer {:02}".format(self.index))'
  - name: a field that the function does not have
    set: {function: step, label: "{batch}"}
    before: |
      def step(requests): ...
    status: refused
    message: batch
