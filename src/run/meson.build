# Not in the core library, because they call the git one, which is linked beside it.
run_sources = files(
  'committing.c',
  'deliver.c',
  'installed.c',
  'named_function.c',
  'phases.c',
  'placement.c',
  'planning.c',
  'step_function.c',
  'target.c',
)
