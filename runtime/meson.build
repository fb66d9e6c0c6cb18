# After runtime.py come the modules that a built-in recipe names as its `helper-file`. The target is
# always stale because join.py takes whatever modules the package has.
joined_helpers = custom_target('helpers',
  output: ['runtime.py', 'live.py', 'live_graphs.py', 'nvtx.py', 'window.py'],
  command: [find_program('python3'), files('join.py'), '@OUTPUT@'],
  build_always_stale: true,
)
