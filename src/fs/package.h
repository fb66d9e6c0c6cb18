/** Finding an installed Python package without running Python. */
#pragma once

#include "fs/install.h"

/**
 * Finds the one install of the package `name` in `root`: a virtual environment, a site-packages
 * folder or an unpacked image. If that is NULL, looks where this machine's Python would.
 */
bool package_find(Arena *arena, const char *name, const char *root, Install *install, Error *error);
