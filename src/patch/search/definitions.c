/*
 * Every Python file of the package is read, on all cores. One is outlined only if its text has the
 * name after `def` or `class`, and has the name of the class around it: few files do.
 * So for `Engine.step`, a file that only calls `engine.step()` is never parsed.
 *
 * The walk hands over links, since it knows nothing of the root. Those to files are read where they
 * lead. Those to folders are not followed.
 */
#include "patch/search/definitions.h"

#include "base/text.h"
#include "fs/file.h"
#include "fs/path.h"
#include "fs/walk.h"
#include "patch/python/function.h"
#include "patch/python/words.h"

#include <pthread.h>

typedef struct {
    const Install *install;
    const char *folder; ///< The package's, resolved.
    const char *name;
    StatementKind kind;   ///< Def or class.
    pthread_mutex_t lock; ///< For all below.
    Arena *arena;
    Definitions found;
    bool failed;
    Error *error;
} Search;

static void keep_error(void *context, const Error *error) {
    Search *search = context;
    pthread_mutex_lock(&search->lock);
    search->failed = true;
    *search->error = *error;
    pthread_mutex_unlock(&search->lock);
}

static bool may_define(const Search *search, Str text) {
    Str name = str(search->name), last = dotted_last(name);
    const char *keyword = search->kind == STATEMENT_DEF ? "def" : "class";
    for (size_t at = 0; (at = word_find(text, at, last)) != NOT_FOUND; at++) {
        Str before = str_trim((Str){text.data, at});
        if (str_ends(before, keyword) || str_ends(before, "\\")) {
            return word_find(text, 0, dotted_first(name)) != NOT_FOUND;
        }
    }
    return false;
}

static StatementIds find_in_document(const Search *search, Document *document) {
    if (search->kind == STATEMENT_DEF) {
        return function_find(document, search->name);
    }
    StatementIds classes = {0};
    VEC_EACH (id, document->outline.definitions) {
        if (statement_get(document, *id)->kind == STATEMENT_CLASS &&
            definition_is(document, *id, search->name)) {
            VEC_PUSH(&document->arena, classes, *id);
        }
    }
    return classes;
}

/** Searches `source`, which has the content of the package's `file`. */
static void search_file(Search *search, const char *file, const char *source) {
    AUTO_ARENA scratch = {0};
    Error error;
    Str text;
    if (!file_read(&scratch, source, LARGEST_SOURCE, &text, &error)) {
        keep_error(search, &error);
        return;
    }
    if (!may_define(search, text)) {
        return;
    }
    AUTO_DOCUMENT *document = document_open(text, &error);
    if (!document) {
        error_in_file(&error, source);
        keep_error(search, &error);
        return;
    }
    StatementIds ids = find_in_document(search, document);
    pthread_mutex_lock(&search->lock);
    VEC_EACH (id, ids) {
        if (statement_is_in_helper(document, *id)) {
            continue; // An earlier run pasted it.
        }
        Definition definition = {
            .file = str_copy(search->arena, str(file)),
            .name = str_copy(search->arena, str(definition_path(document, *id))),
            .line = text_line_of(text, statement_get(document, *id)->start),
        };
        VEC_PUSH(search->arena, search->found, definition);
    }
    pthread_mutex_unlock(&search->lock);
}

static void visit_file(void *context, const char *path) {
    Search *search = context;
    search_file(search, path_below(path, search->folder), path);
}

static void visit_link(void *context, const char *path) {
    Search *search = context;
    if (!path_is_python(path)) {
        return;
    }
    AUTO_ARENA scratch = {0};
    const char *file = path_below(path, search->folder);
    PackageFile located;
    Error error;
    if (!install_locate(&scratch, search->install, file, &located, &error)) {
        keep_error(search, &error);
    } else if (located.leaves_package && path_is_file(located.source)) {
        search_file(search, file, located.source); // Any other is met under its own name.
    }
}

static int compare_definitions(const void *left, const void *right) {
    const Definition *a = left, *b = right;
    return same(a->file, b->file) ? COMPARE(a->line, b->line) : strcmp(a->file, b->file);
}

static bool search_package(Search *search, Definitions *found) {
    search->folder = install_real_folder(search->arena, search->install);
    Visitor visitor = {
        .wants = path_is_python,
        .visit = visit_file,
        .visit_link = visit_link,
        .warn = keep_error,
        .context = search,
    };
    walk((Strings){.items = &search->folder, .count = 1}, &visitor);
    VEC_SORT(search->found, compare_definitions);
    *found = search->found;
    return !search->failed;
}

bool definitions_find(Arena *arena, const Install *install, const char *name, Definitions *found,
                      Error *error) {
    Search search = {.install = install,
                     .name = name,
                     .kind = STATEMENT_DEF,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .arena = arena,
                     .error = error};
    return search_package(&search, found);
}

bool definitions_find_classes(Arena *arena, const Install *install, const char *name,
                              Definitions *found, Error *error) {
    Search search = {.install = install,
                     .name = name,
                     .kind = STATEMENT_CLASS,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .arena = arena,
                     .error = error};
    return search_package(&search, found);
}
