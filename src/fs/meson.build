core_sources += files(
  'bytecode.c',
  'file.c',
  'import_folders.c',
  'package.c',
  'path.c',
  'spool.c',
  'walk.c',
  'write.c',
)
