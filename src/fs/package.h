/** Finding an installed Python package without running Python. */
#pragma once

#include "base/error.h"

/** One installed copy of a package. */
typedef struct {
    const char *root;        ///< Resolved; links in the package are read as if this were `/`.
    const char *file_system; ///< The image that `root` is or lies in; else `/`.
    const char *folder;      ///< The package's folder, as seen from inside `root`.
    const char *version;     ///< NULL if no metadata gives it.
} Install;

/** One file of a package, which need not exist. */
typedef struct {
    const char *entry;   ///< Its name in its folder, which is resolved. This may be a link.
    const char *source;  ///< Where its content is, with all links resolved.
    bool leaves_package; ///< It is a link to a file elsewhere, such as in an installer's cache.
} PackageFile;

/** Locates `file`, a path from the package's folder. Fails for a link that leads to nothing. */
bool install_locate(Arena *arena, const Install *install, const char *file, PackageFile *found,
                    Error *error);

/** The resolved path of the package's folder. */
const char *install_real_folder(Arena *arena, const Install *install);

/** The path at which a server sees a resolved `path` of the install; NULL if that is unknown. */
const char *install_served_path(Arena *arena, const Install *install, const char *path);

/**
 * Finds the one install of the package `name` in `root`: a virtual environment, a site-packages
 * folder or an unpacked image. If that is NULL, looks where this machine's Python would.
 */
bool package_find(Arena *arena, const char *name, const char *root, Install *install, Error *error);

/** The top of the file system that a resolved `root` is part of: an unpacked image, or else `/`. */
const char *root_file_system(Arena *arena, const char *root);
