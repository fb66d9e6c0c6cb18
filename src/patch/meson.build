core_sources += files(
  'diff.c',
  'draft.c',
  'fold.c',
  'keyword_use.c',
  'patch.c',
  'rebuild.c',
  'receipt.c',
  'recipe_test.c',
)
