/** A file that is to be committed. */
#pragma once

#include "base/str.h"

typedef struct {
    const char *path; ///< Resolved; it need not exist yet.
    /** Whether `present` differs from `committed` (NULL if untracked) only by our edits. */
    bool (*is_ours)(const void *context, const Str *committed, Str present);
    const void *context;
} CommitFile;

typedef VEC(CommitFile) CommitFiles;
