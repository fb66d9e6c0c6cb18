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

static bool has_folder(Arena *arena, const char *folder, const char *name) {
    return path_is_folder(path_join(arena, folder, name));
}

/** Whether a folder is known to hold no environment, or only copies that no Python imports. */
static bool is_passed_over(const char *folder) {
    Str name = str(path_name(folder));
    return str_among(str(folder),
                     "/proc /sys /dev /usr/include /var/lib/docker /var/lib/containers") ||
           str_ends(name, "-packages") ||
           str_among(name, ". .. .cache .git node_modules __pycache__");
}

/** What one reading of a folder shows. An image has too many files to ask about each. */
typedef struct {
    Strings folders, links; ///< As seen from inside the root.
    bool may_be_prefix;
    bool is_dead_end; ///< It is a cache or a Python package, so no prefix is below it.
} Listing;

static Listing read_listing(Arena *arena, const char *real, const char *folder) {
    Listing listing = {0};
    DIR *entries = opendir(real);
    if (!entries) {
        return listing;
    }
    for (const struct dirent *entry; (entry = readdir(entries));) {
        Str name = str(entry->d_name);
        int type = path_entry_type(entries, entry);
        listing.is_dead_end |= str_among(name, "CACHEDIR.TAG __init__.py");
        if (type != DT_DIR && type != DT_LNK) {
            continue;
        }
        listing.may_be_prefix |= str_starts(name, "lib");
        const char *path = path_join(arena, folder, name.data);
        if (!is_passed_over(path)) {
            Strings *paths = type == DT_DIR ? &listing.folders : &listing.links;
            VEC_PUSH(arena, *paths, path);
        }
    }
    closedir(entries);
    strings_sort(&listing.folders);
    strings_sort(&listing.links);
    return listing;
}

/** Adds `folder`, if it is a prefix, and those below it. A link may be one, but is not searched. */
static void add_prefixes(Search *search, const char *folder, int depth) {
    Arena *arena = search->arena;
    const char *real = path_join(arena, search->root, folder + strlen("/"));
    Listing listing = read_listing(arena, real, folder);
    if (depth > 0 && listing.may_be_prefix) {
        if (path_is_file(path_join(arena, real, "info/index.json"))) {
            return; // conda keeps each package that it has fetched in the shape of a prefix.
        }
        add_prefix(search, folder);
    }
    if (depth == DEEPEST_PREFIX || (depth > 0 && listing.is_dead_end)) {
        return;
    }
    VEC_EACH (inner, listing.folders) {
        add_prefixes(search, *inner, depth + 1);
    }
    VEC_EACH (link, listing.links) {
        add_prefix(search, *link);
    }
}

/** Whether a resolved `root` looks like a whole file system. */
static bool root_is_image(Arena *arena, const char *root) {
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
        add_prefixes(&search, "/", 0);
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
