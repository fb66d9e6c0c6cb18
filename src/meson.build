builtin_table = custom_target('builtin-table',
  input: builtin_files,
  output: 'builtin_table.c',
  command: [find_program('python3'), files('recipe/embed.py'), '@OUTPUT@', '@INPUT@'],
)

libraries = [tree_sitter, dependency('threads')]
foreach name, library : {
  'yaml-0.1': 'yaml', 'nettle': 'nettle', 'yajl': 'yajl_s', 'sqlite3': 'sqlite3', 'zlib': 'z',
}
  # Debian's yajl has a static archive under a name that its pkg-config file does not know.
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

libgit2 = dependency('libgit2', version: ['>= 1.5', '< 2'],
  required: get_option('git').disable_auto_if(get_option('static')))
if libgit2.found()
  git = static_library('git', 'git/commit.c', 'git/identity.c', 'git/library.c', 'git/repository.c',
    c_args: '-DLIBGIT2_FOLDER="@0@"'.format(libgit2.get_variable('libdir')),
    dependencies: [libgit2.partial_dependency(compile_args: true), compiler.find_library('dl', required: false)])
else
  git = static_library('git', 'git/absent.c')
endif

core = declare_dependency(
  include_directories: '.',
  dependencies: libraries,
  link_with: static_library('core', builtin_table, dependencies: libraries, sources: files(
    'base/arena.c', 'base/edit.c', 'base/error.c', 'base/lcs.c', 'base/map.c', 'base/ranks.c',
    'base/sha256.c', 'base/str.c', 'base/text.c', 'base/value.c',
    'fs/bytecode.c', 'fs/file.c', 'fs/package.c', 'fs/path.c', 'fs/sites.c', 'fs/walk.c',
    'fs/write.c',
    'python/arguments.c', 'python/bindings.c', 'python/calls.c', 'python/document.c',
    'python/encoding.c', 'python/expression.c', 'python/flow.c', 'python/function.c',
    'python/import_time.c', 'python/lexer.c', 'python/mask.c', 'python/names.c', 'python/node.c',
    'python/outline.c', 'python/parser.c', 'python/query.c', 'python/validate.c', 'python/words.c',
    'ops/ensure_condition.c', 'ops/ensure_keyword.c', 'ops/hazards.c', 'ops/helper.c', 'ops/op.c',
    'ops/rank_guard.c', 'ops/replace.c', 'ops/site.c', 'ops/wrap_function.c',
    'recipe/builtin.c', 'recipe/label.c', 'recipe/param.c', 'recipe/plan.c', 'recipe/recipe.c',
    'recipe/shape.c', 'recipe/steps.c', 'recipe/template.c', 'recipe/yaml_tree.c',
    'patch/diff.c', 'patch/draft.c', 'patch/patch.c', 'patch/receipt.c', 'patch/redo.c',
    'patch/survey.c', 'patch/trial.c',
    'trace/check.c', 'trace/chrome.c', 'trace/export.c', 'trace/kernel_name.c', 'trace/kernels.c',
    'trace/layers.c', 'trace/ranges.c', 'trace/scrub.c', 'trace/stream.c',
  )),
)

cli_sources = files(
  'cli/apply.c', 'cli/command.c', 'cli/committing.c', 'cli/deliver.c', 'cli/help.c', 'cli/json.c',
  'cli/list.c', 'cli/main.c', 'cli/packages.c', 'cli/report.c', 'cli/requests.c', 'cli/run.c',
  'cli/scan.c', 'cli/schema.c', 'cli/show.c', 'cli/terminal.c', 'cli/test.c', 'cli/trace_check.c',
  'cli/trace_layers.c',
)
