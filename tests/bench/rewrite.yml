# The default edits as ast-grep rules.
id: with-stack
language: python
rule:
  pattern: torch.profiler.profile($$$ARGUMENTS)
fix: torch.profiler.profile($$$ARGUMENTS, with_stack=True)
---
id: rank-guard
language: python
rule:
  pattern: enable_torch_trace = bool($VALUE)
fix: enable_torch_trace = bool($VALUE and self.dist.rank == 0)
