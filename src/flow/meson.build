core_sources += files(
  'influence_find.c',
  'leads.c',
  'marks.c',
  'off_run_find.c',
  'origins.c',
  'outcome.c',
  'places.c',
  'program.c',
  'spread.c',
  'stores.c',
  'unbound.c',
  'uses.c',
)
