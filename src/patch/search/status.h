/** Which files are patched, and with what, as their receipts tell it. */
#pragma once

#include "base/error.h"
#include "fs/package.h"
#include "patch/edit/receipt.h"

/**
 * Appends the files below `folder` that have a receipt, valid or not, as sorted paths from there.
 * `folder` and all links are read as if the resolved `root` were `/`. Fails if something cannot be
 * read, since that may have one.
 */
bool patched_files_find(Arena *arena, const char *root, const char *folder, Strings *files,
                        Error *error);

typedef struct {
    const char *name;
    Settings settings;
    bool has_older_helper; ///< Known only for a built-in recipe, in a file that was not edited.
} AppliedRecipe;

typedef struct {
    const char *path;
    ReceiptState state; ///< Never RECEIPT_NONE.
    VEC(AppliedRecipe) recipes;
} FileStatus;

typedef VEC(FileStatus) FileStatuses;

/** Appends the status of `path`, or of the files below it, where there is a receipt. */
bool status_of_path(Arena *arena, const char *path, FileStatuses *statuses, Error *error);

/** The same for the files of a package. */
bool status_of_package(Arena *arena, const Install *install, FileStatuses *statuses, Error *error);
