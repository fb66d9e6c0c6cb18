/*
 * Python is never run, so its search path is rebuilt from where installers put things: a prefix
 * such as /usr or a virtual environment keeps its packages in lib/python3.N/site-packages.
 * A folder that cannot be resolved or read is passed over, as Python would pass over it.
 */
#include "fs/import_folders.h"

#include "fs/path.h"

#include <stdlib.h>

typedef struct {
    Arena *arena;
    const char *root;
    bool in_image;
    ImportFolders found;
} Search;

/** Adds the folders below `folder` that match a shell pattern of several parts. */
static void add_matches(Search *search, const char *folder, Str pattern) {
    Arena *arena = search->arena;
    const char *real = path_resolve(arena, search->root, folder, IGNORE_ERROR);
    if (!real || !path_is_folder(real)) {
        return;
    }
    if (!pattern.len) {
        VEC_PUSH(arena, search->found,
                 (ImportFolder){.path = folder, .in_image = search->in_image});
        return;
    }
    Strings names = path_list(arena, real, str_copy(arena, str_cut(&pattern, '/')));
    VEC_EACH (name, names) {
        add_matches(search, path_join(arena, folder, *name), pattern);
    }
}

/** Adds the import folders of each prefix below `folder` that matches `pattern`, which may be "".
 */
static void add_prefix(Search *search, const char *folder, const char *pattern) {
    add_matches(search, folder, str(format(search->arena, "%slib*/python3*/*-packages", pattern)));
}

ImportFolders import_folders_in_root(Arena *arena, const char *root) {
    static const char *const IMAGE_PREFIXES[] = {
        "usr/",
        "usr/local/",
        "opt/*/",
        "opt/*/envs/*/",
        "*venv*/",
        ".venv/",
        "*/.venv/",
        "*/venv/",
        "root/.local/",
        "home/*/.local/",
        "*conda*/",
        "root/*conda*/",
        "root/*conda*/envs/*/",
    };
    Search search = {.arena = arena, .root = root};
    search.in_image = path_is_folder(path_join(arena, root, "usr"));
    add_matches(&search, "/", str(""));
    add_prefix(&search, "/", "");
    search.in_image = true;
    for (size_t i = 0; i < COUNT_OF(IMAGE_PREFIXES); i++) {
        add_prefix(&search, "/", IMAGE_PREFIXES[i]);
    }
    return search.found;
}

/** The resolved value of a variable; NULL if it is unset, empty or leads nowhere. */
static const char *absolute(Arena *arena, const char *path) {
    return path && path[0] ? path_resolve(arena, NULL, path, IGNORE_ERROR) : NULL;
}

/** The prefix of the `python3` on PATH, which is how many images choose their environment. */
static const char *prefix_on_path(Arena *arena) {
    const char *path = getenv("PATH");
    for (Str rest = str(path ? path : ""); rest.len;) {
        const char *folder = str_copy(arena, str_cut(&rest, ':'));
        if (path_is_file(path_join(arena, folder, "python3"))) {
            return path_join(arena, folder, "..");
        }
    }
    return NULL;
}

ImportFolders import_folders_of_machine(Arena *arena) {
    Search search = {.arena = arena, .root = "/", .in_image = true};
    const char *python_path = getenv("PYTHONPATH");
    const char *user = getenv("PYTHONUSERBASE");
    for (Str rest = str(python_path ? python_path : ""); rest.len;) {
        const char *folder = absolute(arena, str_copy(arena, str_cut(&rest, ':')));
        if (folder) {
            add_matches(&search, folder, str(""));
        }
    }
    const char *prefixes[] = {getenv("VIRTUAL_ENV"),
                              getenv("CONDA_PREFIX"),
                              user ? user : path_expand_home(arena, "~/.local"),
                              prefix_on_path(arena),
                              "/usr/local",
                              "/usr"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        const char *prefix = absolute(arena, prefixes[i]);
        if (prefix) {
            add_prefix(&search, prefix, "");
        }
    }
    return search.found;
}
