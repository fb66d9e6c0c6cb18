/** File names. */
#pragma once

#include "base/error.h"

#include <dirent.h>

/** Expands a leading `~` or `~user`. */
const char *path_expand_home(Arena *arena, const char *path);

/** Joins with one slash. */
const char *path_join(Arena *arena, const char *folder, const char *name);

/** The last part. */
const char *path_name(const char *path);

/** All but the last part; "." if there is no more. */
const char *path_folder(Arena *arena, const char *path);

/** What follows `folder` and its slash in `path`, or NULL if `path` is not below it. */
const char *path_below(const char *path, const char *folder);

/**
 * The absolute path with links resolved; its last parts need not exist. With a `root`, which must
 * itself be resolved, `path` and all links are read as if that were `/`, and the result is below
 * it. A descriptor such as /dev/stdout stays /proc/PID/fd/N. NULL on failure.
 */
const char *path_resolve(Arena *arena, const char *root, const char *path, Error *error);

/** Whether the name ends in `.py`. */
bool path_is_python(const char *path);

/** Whether a resolved path names an open descriptor. */
bool path_is_descriptor(const char *path);

/** Whether the path leads to a folder. */
bool path_is_folder(const char *path);

/** Whether the path leads to a regular file. */
bool path_is_file(const char *path);

/** Whether the path's last part is a symbolic link. */
bool path_is_link(const char *path);

/** Whether both paths lead to one regular file. */
bool path_is_same_file(const char *a, const char *b);

/** The DT_ constant of an entry that is in `folder`. Not every file system's listing gives it. */
int path_entry_type(DIR *folder, const struct dirent *entry);

/** The sorted names in `folder` that match a shell pattern; none if it cannot be read. */
Strings path_list(Arena *arena, const char *folder, const char *pattern);
