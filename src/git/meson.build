libgit2 = dependency('libgit2', version: ['>= 1.5', '< 2'],
  required: get_option('git').disable_auto_if(get_option('static')))
if libgit2.found()
  git = static_library('git',
    'checks.c', 'commit.c', 'condition.c', 'config.c', 'identity.c', 'index_lock.c',
    'library.c', 'repository.c',
    include_directories: '..',
    c_args: '-DLIBGIT2_FOLDER="@0@"'.format(libgit2.get_variable('libdir')),
    dependencies: [libgit2.partial_dependency(compile_args: true), compiler.find_library('dl', required: false)])
else
  git = static_library('git', 'absent.c', include_directories: '..')
endif
