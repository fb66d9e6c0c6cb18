/** An open repository, and the checks that come before any commit to it. */
#pragma once

#include "git/commit.h"
#include "git/library.h"

/** Zeroed, it is closed. */
typedef struct {
    Arena *arena;
    git_repository *handle;
    const char *worktree; ///< Resolved.
    git_config *config;
    git_index *index;
    git_commit *head; ///< NULL on an unborn branch, and so is the tree.
    git_tree *tree;
} Repository;

/** Opens the repository that holds `path`. */
bool repository_open(Repository *repository, const char *path, Error *error);

/** Frees what the repository holds. */
void repository_close(Repository *repository);

/** Fails if git would not commit now, or would do something that libgit2 leaves out. */
bool repository_check(const Repository *repository, Error *error);

/** Fails unless the file, `name` in the work tree, can be committed with nothing else in it. */
bool repository_check_file(const Repository *repository, const CommitFile *file, const char *name,
                           Error *error);
