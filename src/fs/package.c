/*
 * Finds an installed package. Python is never run, so its search path is rebuilt from where
 * installers put things: a prefix, such as /usr or a virtual environment, keeps its packages in an
 * import folder, lib/python3.N/site-packages. In each of those the package may be a folder, or an
 * editable install, which a .pth file, an .egg-link or setuptools' import hook points to:
 *
 *     opt/venv/lib/python3.12/site-packages/__editable__.vllm-0.9.pth     has the line /src
 *     src/vllm/__init__.py
 *
 * With that image as the root, the install of `vllm` has the folder /src/vllm. Python would take
 * the first that it meets, but which Python will run is not known. So all are collected, and more
 * than one is an error. What cannot be read is skipped, as Python would skip it.
 *
 * A wheel puts this program into an environment's bin folder, so that prefix is searched too. If it
 * is a virtual environment and has the package, the user's and the system's copies do not count,
 * since its Python would not import them.
 */
#include "fs/package.h"

#include "fs/archive.h"
#include "fs/file.h"
#include "fs/path.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

typedef enum {
    FOLDER_CHOSEN, ///< An option or a variable leads to it, so its packages always count.
    FOLDER_OWN,    ///< It is in the virtual environment that holds this program.
    FOLDER_SHARED, ///< It is the user's or the system's.
} FolderKind;

typedef struct {
    const char *path; ///< As seen from inside the root.
    bool in_image;    ///< The root is a whole file system, not just an environment.
    FolderKind kind;
} ImportFolder;

typedef VEC(ImportFolder) ImportFolders;

/** As deep as /home/me/.local/share/mamba/envs/serve. */
enum { DEEPEST_PREFIX = 7 };

typedef struct {
    Arena *arena;
    const char *root;
    bool in_image;
    FolderKind kind; ///< Of the folders that are being added.
    ImportFolders found;
} FolderSearch;

/** Adds the folders below `folder` that match a shell pattern of several parts. */
static void add_matches(FolderSearch *search, const char *folder, Str pattern) {
    Arena *arena = search->arena;
    const char *real = path_resolve(arena, search->root, folder, IGNORE_ERROR);
    if (!real || !path_is_folder(real)) {
        return;
    }
    if (!pattern.len) {
        VEC_PUSH(
            arena, search->found,
            (ImportFolder){.path = folder, .in_image = search->in_image, .kind = search->kind});
        return;
    }
    Strings names = path_list(arena, real, str_copy(arena, str_cut(&pattern, '/')));
    VEC_EACH (name, names) {
        add_matches(search, path_join(arena, folder, *name), pattern);
    }
}

/** Adds the import folders of `folder`. False if it has none, and so is no prefix. */
static bool add_prefix(FolderSearch *search, const char *folder) {
    size_t before = search->found.count;
    add_matches(search, folder, str("lib*/python3*/*-packages"));
    return search->found.count > before;
}

static bool has_folder(Arena *arena, const char *folder, const char *name) {
    return path_is_folder(path_join(arena, folder, name));
}

/** Whether a folder is known to hold no environment, or only copies that no Python imports. */
static bool is_skipped(const char *folder) {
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
        if (!is_skipped(path)) {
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
static void add_prefixes(FolderSearch *search, const char *folder, int depth) {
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

/** The import folders of a resolved `root`: itself, and those of each Python prefix in it. */
static ImportFolders import_folders_in_root(Arena *arena, const char *root) {
    FolderSearch search = {.arena = arena, .root = root, .in_image = root_is_image(arena, root)};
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

/** The prefix whose bin folder holds this program, or NULL. */
static const char *own_prefix(Arena *arena) {
    const char *program = absolute(arena, "/proc/self/exe");
    const char *folder = program ? path_folder(arena, program) : "";
    return same(path_name(folder), "bin") ? path_folder(arena, folder) : NULL;
}

static bool is_virtual_environment(Arena *arena, const char *prefix) {
    return prefix && path_is_file(path_join(arena, prefix, "pyvenv.cfg"));
}

static void add_machine_prefix(FolderSearch *search, const char *prefix, FolderKind kind) {
    prefix = absolute(search->arena, prefix);
    if (prefix) {
        search->kind = kind;
        add_prefix(search, prefix);
    }
}

/** This program's import folders, those that variables name, the user's, and the system's. */
static ImportFolders import_folders_of_machine(Arena *arena) {
    FolderSearch search = {.arena = arena, .root = "/", .in_image = true};
    const char *python_path = getenv("PYTHONPATH");
    const char *user = getenv("PYTHONUSERBASE");
    const char *own = own_prefix(arena), *on_path = prefix_on_path(arena);
    // Any other Python, such as conda's, imports the user's copy before its own.
    add_machine_prefix(&search, own,
                       is_virtual_environment(arena, own) ? FOLDER_OWN : FOLDER_CHOSEN);
    search.kind = FOLDER_CHOSEN;
    for (Str rest = str(python_path ? python_path : ""); rest.len;) {
        const char *folder = absolute(arena, str_copy(arena, str_cut(&rest, ':')));
        if (folder) {
            add_matches(&search, folder, str(""));
        }
    }
    bool path_has_environment = is_virtual_environment(arena, on_path) ||
                                (on_path && has_folder(arena, on_path, "conda-meta"));
    add_machine_prefix(&search, getenv("VIRTUAL_ENV"), FOLDER_CHOSEN);
    add_machine_prefix(&search, getenv("CONDA_PREFIX"), FOLDER_CHOSEN);
    add_machine_prefix(&search, user ? user : path_expand_home(arena, "~/.local"), FOLDER_SHARED);
    add_machine_prefix(&search, on_path, path_has_environment ? FOLDER_CHOSEN : FOLDER_SHARED);
    add_machine_prefix(&search, "/usr/local", FOLDER_SHARED);
    add_machine_prefix(&search, "/usr", FOLDER_SHARED);
    return search.found;
}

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

enum { LARGEST_METADATA = 4 << 20 };

typedef VEC(Install) Installs;

typedef struct {
    Arena *arena;
    const char *name;
    const char *root;
    const char *file_system;
    ImportFolder import_folder; ///< The one being searched.
    Installs regular;
    Installs namespaces; ///< Without `__init__.py`: as in Python, they count only if no other does.
    const char *dangling_file,
        *dangling_target; ///< An editable install's file, and its absent target.
    Strings code_lines;   ///< Each line of a .pth file that Python would run, as FILE:LINE.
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
    Installs *installs = is_regular ? &finder->regular : &finder->namespaces;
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

static void note_dangling(Finder *finder, const char *file, const char *folder) {
    finder->dangling_file = real_path(finder, finder->import_folder.path, file);
    finder->dangling_target = folder;
}

static void note_code_line(Finder *finder, const char *file, size_t number) {
    const char *path = real_path(finder, finder->import_folder.path, file);
    const char *place = format(finder->arena, "%s:%zu", path, number);
    if (!strings_contain(finder->code_lines, str(place))) {
        VEC_PUSH(finder->arena, finder->code_lines, place);
    }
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
        Str text = read_in(finder, finder->import_folder.path, *file);
        for (size_t number = 1; text.len; number++) {
            Str line = str_trim(str_cut(&text, '\n'));
            if (!line.len || str_starts(line, "#")) {
                continue;
            }
            if (str_starts(line, "import ") || str_starts(line, "import\t")) {
                note_code_line(finder, *file, number);
                continue;
            }
            const char *folder = format(finder->arena, "%.*s/%s", STR_ARG(line), finder->name);
            // An .egg-link ends with the way to setup.py, so the first folder is the one to name.
            if (!add_editable(finder, folder) && !finder->dangling_file &&
                is_own_path_file(finder, *file)) {
                note_dangling(finder, *file, folder);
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
                    note_dangling(finder, *file, folder);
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
    bool is_in_own = false;
    VEC_EACH (import_folder, import_folders) {
        if (is_in_own && import_folder->kind == FOLDER_SHARED) {
            continue;
        }
        finder.import_folder = *import_folder;
        add_install(&finder, finder.root, path_join(arena, import_folder->path, name));
        read_path_files(&finder, "*.pth");
        read_path_files(&finder, "*.egg-link");
        read_import_hooks(&finder);
        is_in_own |= import_folder->kind == FOLDER_OWN && finder.regular.count;
        const char *real = real_path(&finder, import_folder->path, ".");
        if (!strings_contain(searched, str(real))) {
            VEC_PUSH(arena, searched, real);
        }
    }
    Installs installs = finder.regular.count ? finder.regular : finder.namespaces;
    if (!installs.count && finder.dangling_file) {
        return FAIL_IN(error, finder.dangling_file,
                       "put the source back there, or give --root the folder that holds it now",
                       "this editable install of %s points to %s, and there is no such folder",
                       name, finder.dangling_target);
    }
    const char *help =
        "install it, activate its environment, or give --root that environment or the "
        "folder that holds the package";
    if (!installs.count && finder.code_lines.count) {
        return FAIL(error, help,
                    "the package %s was not found; looked in %s, without following the .pth lines "
                    "that run code: %s",
                    name, strings_join(arena, searched, ", "),
                    strings_join(arena, finder.code_lines, ", "));
    }
    if (!installs.count) {
        return FAIL(error, help, "the package %s is not installed; looked in %s", name,
                    searched.count ? strings_join(arena, searched, ", ") : "the usual places");
    }
    if (installs.count > 1) {
        return fail_several(&finder, installs, error);
    }
    *install = installs.items[0];
    return true;
}
