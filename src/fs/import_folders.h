/** The folders that Python imports packages from. */
#pragma once

#include "base/str.h"

typedef struct {
    const char *path; ///< As seen from inside the root.
    bool in_image;    ///< The root is a whole file system, not just an environment.
} ImportFolder;

typedef VEC(ImportFolder) ImportFolders;

/** The top of the file system that a resolved `root` is part of: an unpacked image, or else `/`. */
const char *root_file_system(Arena *arena, const char *root);

/** Those in a resolved `root`: itself, and those of each Python prefix in it. */
ImportFolders import_folders_in_root(Arena *arena, const char *root);

/** Those that the environment variables name, then the user's, then the system's. */
ImportFolders import_folders_of_machine(Arena *arena);
