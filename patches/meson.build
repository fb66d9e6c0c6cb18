builtin_files = files(
  'rank-guard.yaml',
  'with-stack.yaml',
)
