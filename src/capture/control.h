/** The control folder, where `capture` and the servers meet. See docs/capture-protocol.md. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

typedef struct {
    const char *path;
    int fd; ///< Negative if the folder does not exist, so that no server has been there.
    uid_t owner;
    gid_t group;
} Control;

typedef enum { LINK_FOLLOWED, LINK_REFUSED } LinkRule;

/** Opens the folder, and refuses it if strangers could write there. It need not exist. */
bool control_open(const char *path, LinkRule rule, Control *control, Error *error);

/** Closes the folder. */
void control_close(Control *control);
#define AUTO_CONTROL CLEANUP(control_close) Control

/** Makes this the only capture, for as long as `lock` stays open. */
bool control_lock(const Control *control, int *lock, Error *error);

/** Creates a new file that the folder's owner can use. On failure: -1, with `errno`. */
int control_create(const Control *control, const char *name, mode_t mode);
