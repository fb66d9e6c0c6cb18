core_sources += files(
  'check.c',
  'chrome.c',
  'export.c',
  'model/kernel_name.c',
  'model/symbol.c',
  'kernels.c',
  'layers.c',
  'ranges.c',
  'scrub.c',
  'stream.c',
)
