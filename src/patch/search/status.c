/*
 * Finds the files that have a receipt, and reads their status from it.
 *
 * No list of patched files is kept, and a user can name any file for patching. So every file is
 * read, on all cores, but for those that could not have been patched: binary and oversized ones.
 *
 * A walk does not follow links, because it knows nothing of the root. They are resolved after it,
 * and one that leads to a folder starts another walk. That ends, as no folder is walked twice.
 */
#include "patch/search/status.h"

#include "fs/archive.h"
#include "fs/file.h"
#include "fs/package.h"
#include "fs/path.h"
#include "fs/walk.h"
#include "patch/edit/draft.h"
#include "patch/edit/receipt.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

typedef struct {
    Arena *arena;
    const char *root;
    Strings walked; ///< Resolved folders, the first of which is the one that was asked for.
    Strings found;  ///< As paths from that one.
    Error *error;
} ReceiptSearch;

/** What one walk finds. */
typedef struct {
    pthread_mutex_t lock; ///< For all below.
    Arena *arena;
    Strings patched, links;
    bool failed;
    Error *error;
} WalkResults;

static bool starts_as_binary(int fd) {
    char start[256];
    ssize_t len = pread(fd, start, sizeof start, 0);
    return len > 0 && memchr(start, '\0', (size_t)len) != NULL;
}

static bool look_for_receipt(const char *path, bool *has_receipt, Error *error) {
    *has_receipt = false;
    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd >= 0 && starts_as_binary(fd)) {
        return true;
    }
    AUTO_ARENA scratch = {0};
    Str text;
    if (fd >= 0 && fd_read_all(&scratch, fd, LARGEST_SOURCE, &text)) {
        *has_receipt = receipt_is_in(text);
        return true;
    }
    if (errno == EFBIG) {
        return true;
    }
    return FAIL_ERRNO(error, "look for a receipt in the file", path);
}

static bool is_not_bytecode(const char *name) {
    return !str_ends(str(name), ".pyc");
}

static void keep_path(WalkResults *results, Strings *paths, const char *path) {
    pthread_mutex_lock(&results->lock);
    VEC_PUSH(results->arena, *paths, str_copy(results->arena, str(path)));
    pthread_mutex_unlock(&results->lock);
}

static void keep_error(void *context, const Error *error) {
    WalkResults *results = context;
    pthread_mutex_lock(&results->lock);
    results->failed = true;
    *results->error = *error;
    pthread_mutex_unlock(&results->lock);
}

static void visit_file(void *context, const char *path) {
    WalkResults *results = context;
    bool has_receipt;
    Error error;
    if (!look_for_receipt(path, &has_receipt, &error)) {
        keep_error(results, &error);
    } else if (has_receipt) {
        keep_path(results, &results->patched, path);
    }
}

static void visit_link(void *context, const char *path) {
    WalkResults *results = context;
    keep_path(results, &results->links, path);
}

/** False for a folder that has been searched, and for an ancestor of the first one. */
static bool needs_walk(const ReceiptSearch *search, const char *folder) {
    VEC_EACH (walked, search->walked) {
        if (same(folder, *walked) || path_below(folder, *walked)) {
            return false;
        }
    }
    return !path_below(search->walked.items[0], folder);
}

static bool search_folder(ReceiptSearch *search, const char *folder, const char *prefix);

/** `name` is the link's path from the first folder. */
static bool follow_link(ReceiptSearch *search, const char *link, const char *name) {
    const char *inner = path_below(link, search->root);
    assert(inner); // Every folder that is walked was resolved inside the root.
    const char *path = path_resolve(search->arena, search->root, inner, IGNORE_ERROR);
    if (!path) {
        return true; // The links form a loop, so there is no file.
    }
    if (path_is_folder(path) && needs_walk(search, path)) {
        return search_folder(search, path, format(search->arena, "%s/", name));
    }
    bool has_receipt = false;
    if (path_is_file(path) && !look_for_receipt(path, &has_receipt, search->error)) {
        return false;
    }
    if (has_receipt) {
        VEC_PUSH(search->arena, search->found, name);
    }
    return true;
}

/** `prefix` is the way from the first folder to this resolved one: empty, or ending in a slash. */
static bool search_folder(ReceiptSearch *search, const char *folder, const char *prefix) {
    Arena *arena = search->arena;
    VEC_PUSH(arena, search->walked, folder);
    WalkResults results = {
        .lock = PTHREAD_MUTEX_INITIALIZER, .arena = arena, .error = search->error};
    Visitor visitor = {
        .wants = is_not_bytecode,
        .visit = visit_file,
        .visit_link = visit_link,
        .warn = keep_error,
        .context = &results,
    };
    walk((Strings){.items = &folder, .count = 1}, &visitor);
    if (results.failed) {
        return false;
    }
    VEC_EACH (path, results.patched) {
        VEC_PUSH(arena, search->found, format(arena, "%s%s", prefix, path_below(*path, folder)));
    }
    strings_sort(&results.links); // The threads found them in any order.
    VEC_EACH (link, results.links) {
        if (!follow_link(search, *link, format(arena, "%s%s", prefix, path_below(*link, folder)))) {
            return false;
        }
    }
    return true;
}

bool patched_files_find(Arena *arena, const char *root, const char *folder, Strings *files,
                        Error *error) {
    ReceiptSearch search = {.arena = arena, .root = root, .error = error};
    const char *resolved = path_resolve(arena, root, folder, error);
    if (!resolved || !search_folder(&search, resolved, "")) {
        return false;
    }
    strings_sort(&search.found);
    VEC_EACH (file, search.found) {
        VEC_PUSH(arena, *files, *file);
    }
    return true;
}

static bool list_recipes(Arena *arena, const Receipt *receipt, FileStatus *status, Error *error) {
    AUTO_DRAFT draft = {.arena = arena,
                        .document = document_open(receipt->body, error),
                        .entries = receipt->entries};
    if (!draft.document) {
        return false;
    }
    ReceiptEntries outdated = draft_find_outdated(&draft, (Plan){0});
    VEC_EACH (entry, receipt->listed) {
        AppliedRecipe recipe = {.name = entry->recipe, .settings = entry->settings};
        recipe.has_older_helper = receipt_entries_contain(outdated, entry);
        VEC_PUSH(arena, status->recipes, recipe);
    }
    return true;
}

/** Reads the file `source`, which is shown as `path`. */
static bool add_file(Arena *arena, const char *path, const char *source, FileStatuses *statuses,
                     Error *error) {
    Str text;
    if (!file_read(arena, source, LARGEST_SOURCE, &text, error)) {
        return false;
    }
    if (!receipt_is_in(text)) {
        return true;
    }
    // We write only valid Python, so a file that is not has been edited.
    FileStatus status = {.path = path, .state = RECEIPT_STALE};
    AUTO_DOCUMENT *document = document_open(text, IGNORE_ERROR);
    if (document) {
        Receipt receipt = receipt_read(arena, document);
        status.state = receipt.state;
        if (!list_recipes(arena, &receipt, &status, error)) {
            error_in_file(error, path);
            return false;
        }
    }
    VEC_PUSH(arena, *statuses, status);
    return true;
}

bool status_of_path(Arena *arena, const char *path, FileStatuses *statuses, Error *error) {
    if (!archive_refuse(arena, path, error)) {
        return false;
    }
    if (!path_is_folder(path)) {
        return add_file(arena, path, path, statuses, error);
    }
    const char *folder = path_resolve(arena, NULL, path, error);
    if (!folder) {
        return false;
    }
    // The links of an unpacked image lead into it, and not to this machine's files.
    const char *root = root_file_system(arena, folder);
    const char *inner = same(root, folder) ? "/" : path_below(folder, root);
    Strings files = {0};
    if (!patched_files_find(arena, root, inner, &files, error)) {
        return false;
    }
    VEC_EACH (file, files) {
        const char *source = path_resolve(arena, root, path_join(arena, inner, *file), error);
        if (!source || !add_file(arena, path_join(arena, path, *file), source, statuses, error)) {
            return false;
        }
    }
    return true;
}

bool status_of_package(Arena *arena, const Install *install, FileStatuses *statuses, Error *error) {
    Strings files = {0};
    if (!patched_files_find(arena, install->root, install->folder, &files, error)) {
        return false;
    }
    VEC_EACH (file, files) {
        PackageFile located;
        if (!install_locate(arena, install, *file, &located, error) ||
            !add_file(arena, located.entry, located.source, statuses, error)) {
            return false;
        }
    }
    return true;
}
