# Debian's tree-sitter runtime is too old for this grammar, so both are built from pinned sources.
fetched = run_command(files('fetch'), check: false)
assert(fetched.returncode() == 0, 'could not fetch tree-sitter:\n' + fetched.stderr())

# The grammar's scanner passes a null pointer to memcpy with a length of zero.
foreign_args = ['-w', '-fno-sanitize=undefined']
foreign_options = ['warning_level=0', 'werror=false', 'c_std=c11']

tree_sitter = declare_dependency(
  include_directories: include_directories('vendor/runtime/include', is_system: true),
  link_with: [
    static_library('tree-sitter', 'vendor/runtime/src/lib.c',
      include_directories: ['vendor/runtime/include', 'vendor/runtime/src'],
      c_args: foreign_args, override_options: foreign_options),
    static_library('tree-sitter-python', 'vendor/python/src/parser.c', 'vendor/python/src/scanner.c',
      include_directories: 'vendor/python/src',
      c_args: foreign_args, override_options: foreign_options),
  ],
)
