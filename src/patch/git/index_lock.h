/**
 * git's lock on the index, held from before HEAD and the index are read until both are written.
 * libgit2 would take it only for the moment of writing, and cannot write while we hold it. So it
 * works on a copy of the index, which then replaces the real one.
 */
#pragma once

#include "base/error.h"

#include <signal.h>

typedef struct {
    const char *index;
    const char *copy;
    const char *held; ///< The lock file; NULL unless it is ours.
    sigset_t signals; ///< The mask from before. Signals wait, so that none leaves the lock behind.
} IndexLock;

/** Takes the lock, after a short wait if need be, and makes the copy. Release it in any case. */
bool index_lock_take(Arena *arena, const char *git_folder, IndexLock *lock, Error *error);

/** Makes the copy the index, and keeps the lock. */
bool index_lock_publish(const IndexLock *lock, Error *error);

/** Removes the copy and the lock, if it is held. */
void index_lock_release(IndexLock *lock);

/** Fails because another process has made the lock file `path`. */
bool fail_locked(const char *path, Error *error);
