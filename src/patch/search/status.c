#include "patch/search/status.h"

#include "fs/archive.h"
#include "fs/file.h"
#include "fs/import_folders.h"
#include "fs/path.h"
#include "patch/edit/rebuild.h"
#include "patch/search/patched_files.h"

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
        VEC_EACH (copy, outdated) {
            recipe.has_older_helper |= copy->step_edits.items == entry->step_edits.items;
        }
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
