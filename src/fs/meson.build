core_sources += files(
  'archive.c',
  'bytecode.c',
  'file.c',
  'import_folders.c',
  'install.c',
  'package.c',
  'path.c',
  'spool.c',
  'walk.c',
  'write.c',
)
