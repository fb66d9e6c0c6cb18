/*
 * Looks for a package in each import folder, in the ways that an installer can put it there: as a
 * folder, or as an editable install, which a .pth file, an .egg-link or setuptools' import hook
 * points to. Python would take the first that it meets, but which Python will run is not known.
 * So all are collected, and more than one is an error. What cannot be read holds no install.
 */
#include "fs/package.h"

#include "fs/archive.h"
#include "fs/file.h"
#include "fs/import_folders.h"
#include "fs/path.h"

#include <ctype.h>

enum { LARGEST_METADATA = 4 << 20 };

typedef VEC(Install) Installs;

typedef struct {
    Arena *arena;
    const char *name;
    const char *root;
    const char *file_system;
    ImportFolder import_folder; ///< The one being searched.
    Installs regular;
    Installs bare; ///< Without `__init__.py`: as in Python, they count only if no other does.
    const char *lost_pointer, *lost_folder; ///< An editable install's file, and its absent target.
} Finder;

/** The resolved path of `name` in a folder of the root. On failure "", which is no file. */
static const char *real_path(const Finder *finder, const char *folder, const char *name) {
    const char *path = path_resolve(finder->arena, finder->root,
                                    path_join(finder->arena, folder, name), IGNORE_ERROR);
    return path ? path : "";
}

/** The file's content; empty if it cannot be read. */
static Str read_in(const Finder *finder, const char *folder, const char *name) {
    const char *path = real_path(finder, folder, name);
    Str content;
    if (!path_is_file(path) ||
        !file_read(finder->arena, path, LARGEST_METADATA, &content, IGNORE_ERROR)) {
        return str("");
    }
    return content;
}

static Strings list_import_folder(const Finder *finder, const char *pattern) {
    return path_list(finder->arena, real_path(finder, finder->import_folder.path, "."), pattern);
}

/**
 * Whether `entry`, as `Name-1.0.dist-info` or `name.egg-info`, is the package's in any spelling.
 * If so, it is left at the version or the extension.
 */
static bool take_own_name(const Finder *finder, Str *entry) {
    Str name = str(finder->name);
    if (entry->len < name.len) {
        return false;
    }
    for (size_t i = 0; i < name.len; i++) {
        int byte = entry->data[i] == '-' ? '_' : tolower((unsigned char)entry->data[i]);
        if (byte != tolower((unsigned char)name.data[i])) {
            return false;
        }
    }
    *entry = str_from(*entry, name.len);
    if (str_starts(*entry, ".")) {
        return true;
    }
    return str_take(entry, "-") && entry->len && isdigit((unsigned char)entry->data[0]);
}

static const char *version_in_metadata(Arena *arena, Str metadata) {
    while (metadata.len) {
        Str line = str_cut(&metadata, '\n');
        if (str_take(&line, "Version:")) {
            return str_copy(arena, str_trim(line));
        }
    }
    return NULL;
}

/** The version that the package's metadata in `folder` gives, in its text or its name; or NULL. */
static const char *version_in(const Finder *finder, const char *folder) {
    Arena *arena = finder->arena;
    Strings entries = path_list(arena, real_path(finder, folder, "."), "*.*-info");
    VEC_EACH (entry, entries) {
        Str rest = str(*entry);
        if (!take_own_name(finder, &rest)) {
            continue;
        }
        const char *file = str_ends(rest, ".dist-info") ? "METADATA" : "PKG-INFO";
        Str metadata = read_in(finder, path_join(arena, folder, *entry), file);
        const char *version = version_in_metadata(arena, metadata);
        if (version) {
            return version;
        }
        if (!str_starts(rest, ".")) {
            // As 1.0.dist-info or 1.0-py3.12.egg-info.
            rest.len = (size_t)(strrchr(rest.data, '.') - rest.data);
            return str_copy(arena, str_cut(&rest, '-'));
        }
    }
    return NULL;
}

/** Counts `folder` of `root` as an install, once. False if there is no such folder. */
static bool add_install(Finder *finder, const char *root, const char *folder) {
    Arena *arena = finder->arena;
    const char *real = path_resolve(arena, root, folder, IGNORE_ERROR);
    if (!real || !path_is_folder(real)) {
        return false;
    }
    Install install = {.root = root,
                       .file_system = finder->file_system,
                       .version = version_in(finder, finder->import_folder.path)};
    const char *below = path_below(real, root);
    install.folder = below ? below - strlen("/") : "/";
    if (!install.version) {
        install.version = version_in(finder, path_folder(arena, folder));
    }
    bool is_regular = path_list(arena, real, "__init__.*").count > 0;
    Installs *installs = is_regular ? &finder->regular : &finder->bare;
    VEC_EACH (other, *installs) {
        if (same(other->root, root) && same(other->folder, install.folder)) {
            if (!other->version) {
                other->version = install.version;
            }
            return true;
        }
    }
    VEC_PUSH(arena, *installs, install);
    return true;
}

/** An environment's editable installs point into the file system around it. False if not there. */
static bool add_editable(Finder *finder, const char *folder) {
    bool absolute = folder[0] == '/';
    folder = absolute ? folder : path_join(finder->arena, finder->import_folder.path, folder);
    if (add_install(finder, finder->root, folder)) {
        return true;
    }
    if (finder->import_folder.in_image) {
        return false;
    }
    const char *root = path_below(finder->root, finder->file_system);
    return add_install(finder, finder->file_system,
                       absolute ? folder : format(finder->arena, "/%s/%s", root, folder));
}

static void remember_lost(Finder *finder, const char *file, const char *folder) {
    finder->lost_pointer = real_path(finder, finder->import_folder.path, file);
    finder->lost_folder = folder;
}

/** Whether an installer named the file for the package, as in `__editable__.name-1.0.pth`. */
static bool is_own_path_file(const Finder *finder, const char *file) {
    static const char *const PREFIXES[] = {"", "_", "__editable__.", "_editable_impl_"};
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++) {
        Str rest = str(file);
        if (str_take(&rest, PREFIXES[i]) && take_own_name(finder, &rest)) {
            return true;
        }
    }
    return false;
}

/** Reads the files that match `pattern`, in which each line is a folder to import from. */
static void read_path_files(Finder *finder, const char *pattern) {
    Strings files = list_import_folder(finder, pattern);
    VEC_EACH (file, files) {
        for (Str text = read_in(finder, finder->import_folder.path, *file); text.len;) {
            Str line = str_trim(str_cut(&text, '\n'));
            if (!line.len || str_starts(line, "#") || str_starts(line, "import ")) {
                continue;
            }
            const char *folder = format(finder->arena, "%.*s/%s", STR_ARG(line), finder->name);
            // An .egg-link ends with the way to setup.py, so the first folder is the one to name.
            if (!add_editable(finder, folder) && !finder->lost_pointer &&
                is_own_path_file(finder, *file)) {
                remember_lost(finder, *file, folder);
            }
        }
    }
}

/** setuptools writes a module with a line `MAPPING = {'name': '/folder'}`. */
static void read_import_hooks(Finder *finder) {
    Strings files = list_import_folder(finder, "__editable__*finder.py");
    Str key = str(format(finder->arena, "'%s': '", finder->name));
    VEC_EACH (file, files) {
        for (Str text = read_in(finder, finder->import_folder.path, *file); text.len;) {
            Str line = str_cut(&text, '\n');
            size_t at = str_starts(line, "MAPPING") ? str_find(line, 0, key) : NOT_FOUND;
            if (at != NOT_FOUND) {
                line = str_from(line, at + key.len);
                const char *folder = str_copy(finder->arena, str_cut(&line, '\''));
                if (!add_editable(finder, folder)) {
                    remember_lost(finder, *file, folder);
                }
            }
        }
    }
}

static bool fail_several(const Finder *finder, Installs installs, Error *error) {
    Strings places = {0};
    VEC_EACH (install, installs) {
        VEC_PUSH(finder->arena, places,
                 format(finder->arena, "%s%s (%s)", same(install->root, "/") ? "" : install->root,
                        install->folder, install->version ? install->version : "version unknown"));
    }
    return FAIL(error, "choose one: give --root the folder that holds it",
                "%s is installed %zu times: %s", finder->name, installs.count,
                strings_join(finder->arena, places, ", "));
}

bool package_find(Arena *arena, const char *name, const char *root, Install *install,
                  Error *error) {
    Finder finder = {
        .arena = arena, .name = name, .root = root ? path_resolve(arena, NULL, root, error) : "/"};
    if (!finder.root || !archive_refuse(arena, finder.root, error)) {
        return false;
    }
    if (!path_is_folder(finder.root)) {
        return FAIL_IN(error, finder.root, "check --root", "this is not a folder");
    }
    finder.file_system = root_file_system(arena, finder.root);
    ImportFolders import_folders =
        root ? import_folders_in_root(arena, finder.root) : import_folders_of_machine(arena);
    Strings searched = {0};
    VEC_EACH (import_folder, import_folders) {
        finder.import_folder = *import_folder;
        add_install(&finder, finder.root, path_join(arena, import_folder->path, name));
        read_path_files(&finder, "*.pth");
        read_path_files(&finder, "*.egg-link");
        read_import_hooks(&finder);
        const char *real = real_path(&finder, import_folder->path, ".");
        if (!strings_contain(searched, str(real))) {
            VEC_PUSH(arena, searched, real);
        }
    }
    Installs installs = finder.regular.count ? finder.regular : finder.bare;
    if (!installs.count && finder.lost_pointer) {
        return FAIL_IN(error, finder.lost_pointer,
                       "put the source back there, or give --root the folder that holds it now",
                       "this editable install of %s points to %s, and there is no such folder",
                       name, finder.lost_folder);
    }
    if (!installs.count) {
        return FAIL(error,
                    "install it first, or give --root its environment or site-packages folder",
                    "the package %s is not installed; looked in %s", name,
                    searched.count ? strings_join(arena, searched, ", ") : "the usual places");
    }
    if (installs.count > 1) {
        return fail_several(&finder, installs, error);
    }
    *install = installs.items[0];
    return true;
}
