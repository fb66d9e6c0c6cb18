runtime_modules = files(
  'patch_executor_runtime/annotations.py',
  'patch_executor_runtime/attaching.py',
  'patch_executor_runtime/backends.py',
  'patch_executor_runtime/capture.py',
  'patch_executor_runtime/control.py',
  'patch_executor_runtime/exits.py',
  'patch_executor_runtime/graphs.py',
  'patch_executor_runtime/levels.py',
  'patch_executor_runtime/libcuda.py',
  'patch_executor_runtime/lines.py',
  'patch_executor_runtime/live.py',
  'patch_executor_runtime/live_graphs.py',
  'patch_executor_runtime/memory.py',
  'patch_executor_runtime/noting.py',
  'patch_executor_runtime/nvtx.py',
  'patch_executor_runtime/process.py',
  'patch_executor_runtime/ranges.py',
  'patch_executor_runtime/ranks.py',
  'patch_executor_runtime/recording.py',
  'patch_executor_runtime/request.py',
  'patch_executor_runtime/sigterm.py',
  'patch_executor_runtime/threads.py',
  'patch_executor_runtime/timing.py',
  'patch_executor_runtime/tracing.py',
  'patch_executor_runtime/window.py',
)

# The helper that each recipe pastes into a file, and their variants.
joined_helpers = []
foreach recipe : ['live', 'live_graphs', 'nvtx', 'window']
  joined_helpers += custom_target(recipe + '-helper',
    output: recipe + '.py',
    command: [find_program('python3'), files('join.py'), recipe, '@OUTPUT@'],
    depend_files: runtime_modules,
  )
endforeach
