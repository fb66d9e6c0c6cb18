builtin_table = custom_target('builtin-table',
  input: builtin_files,
  output: 'builtin_table.c',
  command: [find_program('python3'), files('recipe/embed.py'), '@OUTPUT@', '@INPUT@'],
)

libraries = [tree_sitter, dependency('yaml-0.1'), dependency('nettle'), dependency('yajl')]

core = declare_dependency(
  include_directories: '.',
  dependencies: libraries,
  link_with: static_library('core', builtin_table, dependencies: libraries, sources: files(
    'base/arena.c', 'base/edit.c', 'base/error.c', 'base/lcs.c', 'base/map.c', 'base/ranks.c',
    'base/sha256.c', 'base/str.c', 'base/text.c', 'base/value.c',
    'fs/bytecode.c', 'fs/file.c', 'fs/path.c', 'fs/write.c',
    'python/arguments.c', 'python/bindings.c', 'python/calls.c', 'python/document.c',
    'python/encoding.c', 'python/expression.c', 'python/flow.c', 'python/lexer.c', 'python/names.c',
    'python/node.c', 'python/outline.c', 'python/parser.c', 'python/validate.c', 'python/words.c',
    'ops/ensure_condition.c', 'ops/ensure_keyword.c', 'ops/hazards.c', 'ops/op.c',
    'ops/rank_guard.c', 'ops/site.c',
    'recipe/builtin.c', 'recipe/label.c', 'recipe/param.c', 'recipe/plan.c', 'recipe/recipe.c',
    'recipe/shape.c', 'recipe/steps.c', 'recipe/template.c', 'recipe/yaml_tree.c',
    'patch/diff.c', 'patch/draft.c', 'patch/patch.c', 'patch/receipt.c', 'patch/redo.c',
  )),
)

cli_sources = files(
  'cli/apply.c', 'cli/command.c', 'cli/deliver.c', 'cli/help.c', 'cli/json.c', 'cli/main.c',
  'cli/report.c', 'cli/requests.c', 'cli/run.c', 'cli/terminal.c',
)
