/** Writes files so that each is whole, old or new, whatever happens. */
#pragma once

#include "fs/file.h"

typedef enum {
    WRITE_NOT_DONE,
    WRITE_UP_TO_DATE,
    WRITE_RENAMED,
    WRITE_THROUGH, ///< Overwritten where it is, which a kill could have left half done.
    WRITE_STREAMED,
} WriteOutcome;

typedef struct {
    const char *path;   ///< Resolved, but see `linked`.
    const char *alias;  ///< A link to it, whose bytecode goes too; may be NULL.
    const char *linked; ///< If `path` is a link, which is to be replaced: its target. Else NULL.
    Str content;
    const Str *replaces; ///< If not NULL, fail should the file hold neither this nor `content`.
    const char *root;    ///< The unpacked image that it may be in; may be NULL.
    mode_t denied;       ///< What a new file must not grant, from file_denied_modes.
    WriteOutcome outcome;
} Write;

/** Stages every file, then puts each in place. After a failure, `outcome` tells which were. */
bool write_files(Write *writes, size_t count, Error *error);
