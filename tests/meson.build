executable('parse-agreement', 'patch/tools/parse_agreement.c', dependencies: core,
  build_by_default: get_option('tests').enabled())
executable('print-events', 'trace/tools/print_events.c', dependencies: core,
  build_by_default: get_option('tests').enabled())

foreach name : ['patch', 'receipt', 'recipe', 'trace']
  executable(name + '-fuzzer', 'fuzz/@0@_fuzzer.c'.format(name),
    get_option('fuzz') ? [] : 'fuzz/replay.c',
    link_args: get_option('fuzz') ? ['-fsanitize=fuzzer'] : [],
    dependencies: core,
    build_by_default: get_option('fuzz') or get_option('tests').enabled())
endforeach

criterion = dependency('criterion', required: get_option('tests'))
if criterion.found()
  test('unit', executable('unit-tests',
    'unit/callgraph_test.c', 'unit/facts_test.c', 'unit/guard_test.c', 'unit/names_test.c',
    'unit/expression_test.c', 'unit/lcs_test.c', 'unit/outline_test.c', 'unit/text_test.c',
    'unit/occurrences_test.c',
    dependencies: [core, criterion]))
endif
