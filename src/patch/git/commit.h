/** Committing written files, and nothing else, to the repository that holds them. */
#pragma once

#include "base/error.h"
#include "base/str.h"

/** A file that is to be committed. */
typedef struct {
    const char *path; ///< Resolved; it need not exist yet.
    /** Whether `present` differs from `committed` (NULL if untracked) only by our edits. */
    bool (*is_ours)(const void *context, const Str *committed, Str present);
    const void *context;
} CommitFile;

typedef VEC(CommitFile) CommitFiles;

typedef struct Commit Commit;

/** Locks the index until `commit_close`, and checks what could stop the commit. NULL on failure. */
Commit *commit_prepare(Arena *arena, CommitFiles files, Error *error);

/** Commits HEAD plus the files as they are now, and reads it back. No change leaves `*id` NULL. */
bool commit_make(Commit *commit, const char *message, const char **id, Error *error);

/** The hooks that `git commit` would have run. */
Strings commit_hooks(const Commit *commit);

/** Frees the commit, if there is one. */
void commit_close(Commit **commit);
