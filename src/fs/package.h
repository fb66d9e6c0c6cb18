/** Finding an installed Python package without running Python. */
#pragma once

#include "base/error.h"

typedef struct {
    const char *root;    ///< Resolved; links in the package are read as if this were `/`.
    const char *folder;  ///< The package's folder, as seen from inside `root`.
    const char *version; ///< NULL if no metadata gives it.
} Install;

/**
 * Finds the one install of the package `name` in `root`: a virtual environment, a site-packages
 * folder or an unpacked image. If that is NULL, looks where this machine's Python would.
 */
bool package_find(Arena *arena, const char *name, const char *root, Install *install, Error *error);

/** The resolved path of a file in the package, which need not exist. NULL on failure. */
const char *install_file(Arena *arena, const Install *install, const char *file, Error *error);

/** A resolved path below the install's root, as seen from inside it. */
const char *install_inner_path(const Install *install, const char *path);
