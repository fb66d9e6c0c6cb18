core_sources += files(
  'diff.c',
  'draft.c',
  'patch.c',
  'receipt.c',
  'redo.c',
  'survey.c',
  'trial.c',
)
