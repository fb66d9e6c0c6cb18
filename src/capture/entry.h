/**
 * Entries of an open folder that someone else may write. Nothing here follows a link or waits on a
 * FIFO. A failure leaves `errno`.
 */
#pragma once

#include "base/str.h"

/** Whether `name` is short, not hidden, and made of letters, digits and `._-` alone. */
bool entry_name_is_plain(const char *name);

/** Opens a regular file with O_RDONLY or O_RDWR. Anything else is -1, with EINVAL or ELOOP. */
int entry_open_file(int folder, const char *name, int access);

/** Opens a folder, or returns -1. */
int entry_open_folder(int folder, const char *name);

/** The sorted names in `folder`, without `.` and `..`. */
bool entry_list(Arena *arena, int folder, Strings *names);

/** Removes a file, or a folder with all that is in it. */
bool entry_remove(int folder, const char *name);

/** Copies a regular file, or a folder of such files and folders, to a name that is new. */
bool entry_copy(int folder, const char *name, int new_folder, const char *new_name);

/** Renames, or fails with EEXIST if the new name is taken. */
bool entry_rename(int folder, const char *name, int new_folder, const char *new_name);
