# What an HTML report holds besides its data. The libraries are fetched as the grammar is.
fetched = run_command(files('fetch'), check: false)
assert(fetched.returncode() == 0, 'could not fetch the flame graph:\n' + fetched.stderr())
builtin_files += files(
  'diff.js', 'findings.js', 'flame.js', 'main.js', 'report.css', 'report.js', 'run.js', 'stacks.js',
  'table.js', 'tables.js', 'timeline.js', 'widgets.js', 'vendor/libraries.js',
)
