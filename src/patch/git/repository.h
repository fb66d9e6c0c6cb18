/** An open repository, with its HEAD, its index and its configuration. */
#pragma once

#include "base/error.h"
#include "patch/git/config.h"

#include <signal.h>

/**
 * git's lock on the index, held from before HEAD and the index are read until both are written.
 * libgit2 would take it only for the moment of writing, and cannot write while we hold it. So it
 * works on a copy of the index, which then replaces the real one.
 */
typedef struct {
    const char *index;
    const char *copy;
    const char *held; ///< The lock file; NULL unless it is ours.
    sigset_t signals; ///< The mask from before. Signals wait, so that none leaves the lock behind.
} IndexLock;

/** Makes the copy the index, and keeps the lock. */
bool index_lock_publish(const IndexLock *lock, Error *error);

/** Fails because another process has made the lock file `path`. */
bool fail_locked(const char *path, Error *error);

typedef struct {
    Arena *arena;
    git_repository *handle;
    const char *worktree; ///< Resolved.
    Config config;
    int shared_config; ///< The descriptor from which libgit2 reads that configuration, or -1.
    IndexLock lock;
    git_index *index;       ///< The lock's copy.
    const char *branch_ref; ///< Such as `refs/heads/main`; NULL if HEAD is detached.
    git_commit *head;       ///< NULL on an unborn branch, and so is the tree.
    git_tree *tree;
} Repository;

/** The nearest folder with a `.git` above the resolved `path`, or NULL. */
const char *repository_find_worktree(Arena *arena, const char *path);

/** Opens and locks the repository that holds `path`. Close it even if this fails. */
bool repository_open(Arena *arena, const char *path, Repository *repository, Error *error);

/** Frees what the repository holds. */
void repository_close(Repository *repository);
