/** Which control folder is meant. */
#pragma once

#include "capture/control.h"

/**
 * Opens `given`, else the folder in PATCH_EXECUTOR_CONTROL, else this user's default folder. If
 * root's own has no live process, root gets the default folder of the one user who has some.
 */
bool control_locate(Arena *arena, const char *given, Control *control, Error *error);
