core_sources += files(
  'bytecode.c',
  'file.c',
  'import_folders.c',
  'package.c',
  'path.c',
  'walk.c',
  'write.c',
)
