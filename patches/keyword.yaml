format: 1
name: keyword
summary: Pass any keyword in the calls of any function.
identity: [call, name]
params:
  call:
    type: names
    default: ${profilers}
    help: The functions, separated by commas.
  name:
    type: name
    help: The keyword.
  value:
    type: expr
    help: Its value, in Python.
  position:
    type: string
    default: null
    help: Where it can be passed without its name, counted from 1, or keyword-only.
steps:
  - id: keyword
    ensure-keyword:
      call: ${call}
      name: ${name}
      value: ${value}
      position: ${position}
tests:
  - set: {name: with_flops, value: "True"}
    before: |
      torch_npu.profiler.profile()
    after: |
      torch_npu.profiler.profile(with_flops=True)
  - name: the call passes it by position
    set: {call: open, name: mode, value: "'rb'", position: 2}
    before: |
      open(path, "r")
    status: refused
