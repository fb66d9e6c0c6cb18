# Every key of format 1. It must load and pass in every later release.
format: 1
name: every-key
summary: One of everything.
identity: [function]
package: {name: demo, files: [engine.py], also: [extra.py], capture: set DEMO=1}
params:
  function: {type: name, default: Engine.step, help: What to wrap.}
  depth: {type: int, default: 2, min: 0}
  loud: {type: bool, default: false}
  ranks: {type: ranks, default: "0,2"}
  calls: {type: names, default: [demo.load, demo.save]}
  mode: {type: string, default: fast, choices: [fast, slow]}
  label: {type: label, default: "step {n}"}
  limit: {type: expr, default: 1 + 1}
use:
  - recipe: keyword
    set: {call: "${calls}", name: depth, value: "${depth}"}
steps:
  - id: mode
    in: Engine.step
    ensure-keyword:
      call: ${calls}
      name: mode
      value: ${mode}
      position: 3
      notes: {demo.load: loading changes}
  - id: condition
    first-of:
      - ensure-condition: {assignment: absent, condition: n}
      - in: Engine
        ensure-condition:
          if-calls: demo.load
          if-tests: ready
          condition: n < 2 * ${limit}
          collectives: [barrier]
  - id: guard
    ensure-condition:
      assignment: ready
      rank:
        keep: ${ranks}
        expression: self.rank
        candidates: [self.rank, {name: self.group.rank, or-uses: self.group, or-class: Engine}]
        writers: [export]
        if-no-rank: name it
        if-shared: keep one
        if-separate: one each
  - id: quiet
    when: ${loud}
    ensure-keyword: {call: print, name: flush, value: "True"}
  - id: rare
    optional: true
    if-missing: [{mentions: demo, help: an old release}, another file]
    ensure-keyword: {call: demo.rare, name: x, value: "0"}
  - id: clock
    replace:
      query: '((call function: (attribute) @f) @target (#eq? @f "time.time"))'
      with: time.monotonic()
      done: '((call functkon: (attribute) @f) @target (#eq? @f "time.monotonic"))'
  - id: wrap
    wrap-function:
      function: ${function}
      helper: |
        def wrap(function, name, is_async, loud, label):
            return function
      args: {loud: "${l}udo"}
      per-call: {label: "${label}"}
tests:
  - name: all of it
    set: {mode: slow}
    force: true
    status: applied
    message: loading changes
    contains: [time.monotonic()]
    before: |
      import demo, time
      class Engine:
          def step(self, n):
              ready = n
              if ready:
                  demo.load(time.time(), mode=self.mode)
    after: |
      import demo, time
      class Engine:
          def step(self, n):
              ready = n and self.rank in (0, 2)
              if ready and n < 2 * (1 + 1):
                  demo.load(time.monotonic(), mode="slow", depth=2)


      def _patch_executor_every_key():
          def wrap(function, name, is_async, loud, label):
              return function

          return wrap


      _patch_executor_every_key = _patch_executor_every_key()
      Engine.step = _patch_executor_every_key(Engine.step, "Engine.step", False, loud=False, label=lambda _call, self, n: "step {}".format(n))
