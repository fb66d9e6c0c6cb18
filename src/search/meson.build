core_sources += files(
  'patched_files.c',
  'scan.c',
  'status.c',
)
