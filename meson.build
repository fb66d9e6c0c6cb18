project('patch-executor', 'c',
  version: '0.4.0',
  license: 'Apache-2.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=c17', 'warning_level=2', 'buildtype=release'],
)

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DVERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
  # Fields left out of an initializer are zero, and the code relies on it.
  '-Wno-missing-field-initializers',
  # Our libraries are static, so no function is replaced at load time, and any may be inlined.
  '-fno-semantic-interposition',
  get_option('b_sanitize') != 'none' ? ['-DSANITIZED', '-fno-sanitize-recover=all'] : [],
  get_option('fuzz') ? ['-fsanitize=fuzzer-no-link'] : [],
  language: 'c',
)

compiler = meson.get_compiler('c')

subdir('grammars')
subdir('patches')
subdir('runtime')
subdir('web')
subdir('src')
patch_executor = executable('patch-executor', program_sources,
  dependencies: core,
  link_with: git,
  link_args: get_option('static') ? ['-static', '-s', '-Wl,--gc-sections'] : [],
  install: true,
)
subdir('tests')

install_man('docs/man/patch-executor.1', 'docs/man/patch-executor-recipe.5')
share = get_option('datadir')
install_data('docs/recipe.schema.json', install_dir: share / 'patch-executor')
install_data('src/cli/completions/patch-executor.bash',
  rename: 'patch-executor', install_dir: share / 'bash-completion/completions')
install_data('src/cli/completions/_patch-executor', install_dir: share / 'zsh/site-functions')
install_data('src/cli/completions/patch-executor.fish',
  install_dir: share / 'fish/vendor_completions.d')
