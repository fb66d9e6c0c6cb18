/** Finding the files that have a receipt. */
#pragma once

#include "base/error.h"

/**
 * Appends the files below `folder` that have a receipt, valid or not, as sorted paths from there.
 * `folder` and all links are read as if the resolved `root` were `/`. Fails if something cannot be
 * read, since that may have one.
 */
bool patched_files_find(Arena *arena, const char *root, const char *folder, Strings *files,
                        Error *error);
