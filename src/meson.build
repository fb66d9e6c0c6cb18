builtin_table = custom_target('builtin-table',
  input: [builtin_files, joined_helpers, files('ops/vetting.py')],
  output: 'builtin_table.c',
  command: [find_program('python3'), files('recipe/embed.py'), '@OUTPUT@', '@INPUT@'],
)

libraries = [tree_sitter, dependency('threads')]
foreach name, library : {'yaml-0.1': 'yaml', 'nettle': 'nettle', 'sqlite3': 'sqlite3', 'zlib': 'z'}
  if get_option('static')
    libraries += compiler.find_library(library, static: true,
      dirs: meson.get_external_property('libraries', []))
  else
    libraries += dependency(name)
  endif
endforeach
if get_option('static')
  libraries += compiler.find_library('m') # For SQLite.
endif

core_sources = [builtin_table]
subdir('base')
subdir('fs')
subdir('python')
subdir('flow')
subdir('ops')
subdir('recipe')
subdir('patch')
subdir('git')
subdir('search')
subdir('run')
subdir('trace')
subdir('capture')
subdir('cli')

core = declare_dependency(
  include_directories: '.',
  dependencies: libraries,
  link_with: static_library('core', core_sources, dependencies: libraries),
)
