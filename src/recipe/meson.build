core_sources += files(
  'builtin.c',
  'label.c',
  'param.c',
  'plan.c',
  'recipe.c',
  'results.c',
  'shape.c',
  'steps.c',
  'template.c',
  'yaml_tree.c',
)
