/*
 * Python is never run, so its search path is rebuilt from where installers put things: a prefix
 * such as /usr or a virtual environment keeps its packages in lib/python3.N/site-packages.
 * A folder that cannot be resolved or read is passed over, as Python would pass over it.
 */
#include "fs/import_folders.h"

#include "fs/path.h"

#include <stdlib.h>

/** As deep as /home/me/.local/share/mamba/envs/serve. */
enum { DEEPEST_PREFIX = 7 };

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

/** Adds the import folders of `folder`. False if it has none, and so is no prefix. */
static bool add_prefix(Search *search, const char *folder) {
    size_t before = search->found.count;
    add_matches(search, folder, str("lib*/python3*/*-packages"));
    return search->found.count > before;
}

static bool has_file(Arena *arena, const char *folder, const char *name) {
    return path_is_file(path_join(arena, folder, name));
}

static bool has_folder(Arena *arena, const char *folder, const char *name) {
    return path_is_folder(path_join(arena, folder, name));
}

/** Whether a folder is known to hold no environment, or only copies that no Python imports. */
static bool is_passed_over(const char *folder) {
    Str name = str(path_name(folder));
    return str_among(str(folder), "/proc /sys /dev") || str_ends(name, "-packages") ||
           str_among(name, ". .. .cache .git node_modules __pycache__");
}

/** Adds every prefix below `folder`. A link may be a prefix, but is not searched for more. */
static void add_prefixes_below(Search *search, const char *folder, int depth) {
    Arena *arena = search->arena;
    const char *real = path_join(arena, search->root, folder + strlen("/"));
    static const char *const PLAIN_AND_HIDDEN[] = {"*", ".*"};
    for (size_t i = 0; i < COUNT_OF(PLAIN_AND_HIDDEN); i++) {
        Strings names = path_list(arena, real, PLAIN_AND_HIDDEN[i]);
        VEC_EACH (name, names) {
            const char *inner = path_join(arena, folder, *name);
            const char *path = path_join(arena, real, *name);
            bool is_link = path_is_link(path);
            // conda keeps each package that it has fetched in the shape of a prefix.
            if (is_passed_over(inner) || (!is_link && !path_is_folder(path)) ||
                has_file(arena, path, "info/index.json")) {
                continue;
            }
            add_prefix(search, inner);
            if (!is_link && depth < DEEPEST_PREFIX && !has_file(arena, path, "CACHEDIR.TAG") &&
                !has_file(arena, path, "__init__.py")) {
                add_prefixes_below(search, inner, depth + 1);
            }
        }
    }
}

bool root_is_image(Arena *arena, const char *root) {
    return has_folder(arena, root, "usr") ||
           (has_folder(arena, root, "opt") && !has_folder(arena, root, "conda-meta"));
}

const char *root_file_system(Arena *arena, const char *root) {
    if (root_is_image(arena, root)) {
        return root;
    }
    // A home folder may well have an `opt` or a `usr`, so a folder that nobody named needs more.
    while (!same(root, "/") &&
           !(has_folder(arena, root, "usr") && has_folder(arena, root, "etc"))) {
        root = path_folder(arena, root);
    }
    return root;
}

ImportFolders import_folders_in_root(Arena *arena, const char *root) {
    Search search = {.arena = arena, .root = root, .in_image = root_is_image(arena, root)};
    add_matches(&search, "/", str(""));
    // Naming an environment is how a user chooses it, so those inside it do not count.
    bool is_environment = add_prefix(&search, "/") || str_ends(str(root), "-packages");
    if (search.in_image || !is_environment) {
        add_prefixes_below(&search, "/", 1);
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
            add_prefix(&search, prefix);
        }
    }
    return search.found;
}
