format: 1
name: memory
summary: Record shapes, allocations and Python frames, as a memory timeline needs.
use: [with-stack]
steps:
  - id: record-shapes
    ensure-keyword:
      call: ${profilers}
      name: record_shapes
      value: "True"
      position: keyword-only
  - id: profile-memory
    ensure-keyword:
      call: ${profilers}
      name: profile_memory
      value: "True"
      position: keyword-only
tests:
  - before: |
      torch.profiler.profile(record_shapes=False)
    after: |
      torch.profiler.profile(record_shapes=True, with_stack=True, profile_memory=True)
  - name: all three go into one mapping
    before: |
      torch.profiler.profile(**options)
    contains: '**{**options, "with_stack": True, "record_shapes": True, "profile_memory": True})'
