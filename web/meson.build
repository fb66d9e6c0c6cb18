# What an HTML report holds besides its data. The libraries are fetched as the grammar is.
fetched = run_command(files('fetch'), check: false)
assert(fetched.returncode() == 0, 'could not fetch the flame graph:\n' + fetched.stderr())
builtin_files += files('report.css', 'report.js', 'vendor/libraries.js')
