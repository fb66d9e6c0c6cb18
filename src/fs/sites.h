/** The folders that Python imports packages from. */
#pragma once

#include "base/str.h"

typedef struct {
    const char *path; ///< As seen from inside the root.
    bool in_image;    ///< The root is a whole file system, not just an environment.
} SiteFolder;

typedef VEC(SiteFolder) SiteFolders;

/** Those in a resolved `root`. */
SiteFolders sites_in_root(Arena *arena, const char *root);

/** Those that the environment variables name, then the user's, then the system's. */
SiteFolders sites_of_machine(Arena *arena);
