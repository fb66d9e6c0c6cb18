criterion = dependency('criterion', required: get_option('tests'))
if not criterion.found()
  subdir_done()
endif

test('unit', executable('unit-tests',
  'unit/lcs_test.c', 'unit/outline_test.c', 'unit/text_test.c', 'unit/expression_test.c',
  dependencies: [core, criterion],
))

executable('parse-agreement', 'tools/parse_agreement.c', dependencies: core)
