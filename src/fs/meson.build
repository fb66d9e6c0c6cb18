core_sources += files(
  'bytecode.c',
  'file.c',
  'package.c',
  'path.c',
  'sites.c',
  'walk.c',
  'write.c',
)
