format: 1
name: a
params: {p: {type: label, default: "{x!r:>2} {{"}, q: {type: ranks, default: [0, 2-3]}}
use: [with-stack]
steps:
  - {id: a, ensure-keyword: &k {call: [f], name: k, value: "${q}"}}
  - {id: b, optional: yes, in: g, ensure-keyword: *k}
  - id: c
    replace: {query: '((integer) @target (#match? @target "^7$"))', with: "-@{target}", done: (unary_operator) @target}
tests: [{before: "f(7); torch.profiler.profile()", status: applied}]
