core_sources += files(
  'arena.c',
  'edit.c',
  'error.c',
  'heap.c',
  'lcs.c',
  'map.c',
  'occurrences.c',
  'ranks.c',
  'sha256.c',
  'str.c',
  'text.c',
  'value.c',
)
