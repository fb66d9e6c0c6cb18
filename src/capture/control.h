/** The control folder, where `capture` and the servers meet. See docs/capture-protocol.md. */
#pragma once

#include "base/error.h"
#include "base/str.h"

#include <sys/types.h>

typedef struct {
    const char *path;
    int fd; ///< Negative if the folder does not exist, so that no server has been there.
    uid_t owner;
    gid_t group;
} ControlFolder;

typedef enum { LINK_FOLLOWED, LINK_REFUSED } LinkRule;

/** Opens the folder, and refuses it if strangers could write there. It need not exist. */
bool control_open(const char *path, LinkRule rule, ControlFolder *control, Error *error);

/** Closes the folder. */
void control_close(ControlFolder *control);
#define AUTO_CONTROL CLEANUP(control_close) ControlFolder

/** Makes this the only capture, for as long as `lock` stays open. */
bool control_lock(const ControlFolder *control, int *lock, Error *error);

/** Creates a new file that the folder's owner can use. On failure: -1, with `errno`. */
int control_create(const ControlFolder *control, const char *name, mode_t mode);

// Someone else may write in that folder, so nothing below follows a link or waits on a FIFO.
// `folder` is an open descriptor, and a failure leaves `errno`.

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
