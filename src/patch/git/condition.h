/** The conditions of `includeIf`, as git-config(1) defines them. */
#pragma once

#include "base/str.h"

/** What a condition can ask about. */
typedef struct {
    const char *worktree;      ///< Resolved, as are the two folders.
    const char *git_folder;    ///< `.git`, or a linked work tree's own folder in it.
    const char *common_folder; ///< The `.git` that all work trees share.
    const char *branch;        ///< Without `refs/heads/`; NULL if HEAD is detached.
    Strings remote_urls;
} RepositoryFacts;

/**
 * Whether a condition such as `gitdir:~/work/` holds. `origin` is the file that has it, or NULL.
 * As in git, one of an unknown kind does not hold.
 */
bool condition_holds(Arena *arena, const RepositoryFacts *facts, const char *condition,
                     const char *origin);
