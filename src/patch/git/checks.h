/** All that could stop a commit, checked before any file is written. */
#pragma once

#include "patch/git/commit_file.h"
#include "patch/git/repository.h"

/** Fails if git would not commit now, or would do something that libgit2 leaves out. */
bool repository_check(const Repository *repository, Error *error);

/** Fails unless the file, `name` in the work tree, can be committed with nothing else in it. */
bool repository_check_file(const Repository *repository, const CommitFile *file, const char *name,
                           Error *error);
