builtin_table = custom_target('builtin-table',
  input: [builtin_files, joined_helpers, files('patch/ops/vetting.py')],
  output: 'builtin_table.c',
  command: [find_program('python3'), files('base/embed.py'), '@OUTPUT@', '@INPUT@'],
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

finding_kinds = []
foreach line : import('fs').read('trace/analyse/findings/kinds.def').split('\n')
  if line.startswith('KIND(') or line.startswith('RANKS_KIND(')
    finding_kinds += line.split('(')[1].split(',')[0]
  endif
endforeach

# The .c files of each folder.
modules = {
  'base': [
    'arena', 'builtin', 'edit', 'error', 'json_scan', 'json_write', 'lcs', 'map', 'parallel',
    'ranks', 'str', 'text', 'value',
  ],
  'fs': [
    'archive', 'file', 'package', 'path', 'spool', 'walk', 'write',
  ],
  'patch/python': [
    'arguments', 'callgraph', 'calls', 'control_flow', 'document', 'expression', 'facts',
    'function', 'import_time', 'lexer', 'mentions', 'names', 'node', 'outline', 'parser',
    'query', 'snippet', 'words',
  ],
  'patch/guard': [
    'abstract_value', 'constant_propagation', 'ensure_condition', 'harmless', 'hazards', 'origins',
    'program', 'rank', 'rank_dependence', 'taint', 'taint_propagation', 'unseen_calls', 'uses',
  ],
  'patch/ops': [
    'ensure_import', 'ensure_keyword', 'helper', 'insert', 'op', 'replace', 'site',
    'wrap_function',
  ],
  'patch/recipe': [
    'param', 'plan', 'recipe', 'shape', 'steps', 'yaml_tree',
  ],
  'patch/edit': [
    'diff', 'draft', 'patch', 'receipt', 'recipe_test',
  ],
  'patch/git': [
    'commit', 'config', 'identity', 'library', 'repository',
  ],
  'patch/search': [
    'definitions', 'inheritance', 'scan', 'status',
  ],
  'patch/run': [
    'named_function', 'phases', 'placement', 'planning', 'run', 'step_functions',
  ],
  'trace/read': [
    'audit', 'chrome', 'chrome_event', 'chrome_item', 'decimal', 'input', 'nsight', 'read',
  ],
  'trace/model': [
    'annotations', 'batches', 'frame', 'graph_match', 'graph_notes', 'join', 'kernel_name', 'labels',
    'lines', 'load', 'losses', 'name_lists', 'noted_levels', 'stacks', 'steps', 'trace', 'watch',
  ],
  'trace/analyse': [
    'account', 'account_host', 'account_samples', 'account_steps', 'accounting', 'category',
    'changes', 'check', 'cost', 'culprits', 'diff', 'diff_batches', 'diff_summary', 'diff_times',
    'findings', 'folding', 'groupings', 'inputs', 'intervals', 'lateness', 'layers',
    'layers_ranges', 'lend', 'lend_align', 'lend_graft', 'lend_shapes', 'occurrence', 'peers', 'prediction',
    'processes', 'products', 'profile', 'profile_host', 'profile_sequence', 'rank_steps', 'ranks', 'repair',
    'report', 'reports', 'samples', 'savings', 'timeline', 'top_findings', 'units', 'verdict', 'waits',
  ],
  'trace/analyse/findings': finding_kinds,
  'trace/render': [
    'diff', 'folded', 'html', 'html_diff', 'html_report', 'json', 'page', 'screen', 'sentences',
    'tables', 'watch_screen',
  ],
  'capture': [
    'attempt', 'capture', 'collect', 'control', 'gpus', 'member', 'nvidia_smi', 'process',
    'request',
  ],
  'cli': [
    'command', 'main', 'options', 'trace_options',
  ],
  'cli/commands': [
    'apply', 'capture', 'recipes', 'scan', 'status', 'trace_check', 'trace_diff',
    'trace_layers', 'trace_repair', 'trace_report',
  ],
  'cli/print': [
    'first_screen', 'terminal', 'trace_output',
  ],
}

# What calls the git library is linked beside it, and is not in the core that the tests link.
core_sources = [builtin_table]
git_sources = []
program_sources = []
foreach folder, names : modules
  foreach name : names
    source = files(folder / name + '.c')
    if folder == 'patch/git'
      git_sources += source
    elif folder == 'patch/run' or folder.startswith('cli')
      program_sources += source
    else
      core_sources += source
    endif
  endforeach
endforeach

core = declare_dependency(
  include_directories: '.',
  dependencies: libraries,
  link_with: static_library('core', core_sources, dependencies: libraries),
)

libgit2 = dependency('libgit2', version: ['>= 1.5', '< 2'],
  required: get_option('git').disable_auto_if(get_option('static')))
if libgit2.found()
  git = static_library('git', git_sources,
    c_args: '-DLIBGIT2_FOLDER="@0@"'.format(libgit2.get_variable('libdir')),
    dependencies: [libgit2.partial_dependency(compile_args: true),
                   compiler.find_library('dl', required: false)])
else
  git = static_library('git', 'patch/git/absent.c')
endif
