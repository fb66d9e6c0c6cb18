core_sources += files(
  'definitions.c',
  'inheritance.c',
  'patched_files.c',
  'scan.c',
  'status.c',
)
