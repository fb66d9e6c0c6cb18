#include "fs/install.h"

#include "fs/import_folders.h"
#include "fs/path.h"

#include <errno.h>
#include <unistd.h>

static const char *install_file(Arena *arena, const Install *install, const char *file,
                                Error *error) {
    return path_resolve(arena, install->root, path_join(arena, install->folder, file), error);
}

const char *install_real_folder(Arena *arena, const Install *install) {
    return path_join(arena, install->root, install->folder + strlen("/"));
}

bool install_locate(Arena *arena, const Install *install, const char *file, PackageFile *found,
                    Error *error) {
    const char *folder = install_file(arena, install, path_folder(arena, file), error);
    const char *source = folder ? install_file(arena, install, file, error) : NULL;
    if (!source) {
        return false;
    }
    *found = (PackageFile){.entry = path_join(arena, folder, path_name(file)), .source = source};
    if (!path_is_link(found->entry)) {
        return true;
    }
    // The links of an environment may lead out of it, into the file system around it.
    if (access(source, F_OK) != 0 && !same(install->root, install->file_system)) {
        found->source = path_resolve(arena, install->file_system,
                                     path_below(found->entry, install->file_system), error);
        if (!found->source) {
            return false;
        }
    }
    if (access(found->source, R_OK) != 0) {
        return FAIL_IN(error, found->entry,
                       "bring its target back, or install the package with copies, as "
                       "`uv pip install --link-mode copy` does",
                       "this is a link to %s, which cannot be read: %s", found->source,
                       strerror(errno));
    }
    found->leaves_package = !path_below(found->source, install_real_folder(arena, install));
    return true;
}

const char *install_served_path(Arena *arena, const Install *install, const char *path) {
    if (same(install->root, "/") || !same(install->file_system, "/")) {
        return format(arena, "/%s", path_below(path, install->file_system));
    }
    // The environment may be a copy of one that is elsewhere, unless this machine imports from it.
    ImportFolders imported = import_folders_of_machine(arena);
    VEC_EACH (folder, imported) {
        if (path_below(folder->path, install->root) || same(folder->path, install->root)) {
            return path;
        }
    }
    return NULL;
}
