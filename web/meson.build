# What an HTML report holds besides its data. The libraries are fetched as the grammar is.
run_command(files('fetch'), check: true)
builtin_files += files('report.css', 'report.js', 'vendor/libraries.js')
