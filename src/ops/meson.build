core_sources += files(
  'ensure_condition.c',
  'ensure_keyword.c',
  'hazards.c',
  'helper.c',
  'op.c',
  'rank_guard.c',
  'replace.c',
  'site.c',
  'wrap_function.c',
)
