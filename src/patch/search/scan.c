#include "patch/search/scan.h"

#include "base/builtin.h"
#include "base/text.h"
#include "fs/archive.h"
#include "fs/file.h"
#include "fs/path.h"
#include "fs/walk.h"
#include "patch/edit/receipt.h"
#include "patch/python/arguments.h"
#include "patch/python/calls.h"
#include "patch/python/expression.h"
#include "patch/python/outline.h"

#include <pthread.h>
#include <unistd.h>

static KeywordState state_of(const Document *document, CallArguments passed) {
    if (!passed.value) {
        return passed.may_unpack_keyword ? KEYWORD_RUN_TIME : KEYWORD_OFF;
    }
    Str value = node_text(document, node_ungroup(passed.value));
    if (str_among(value, "True 1")) {
        return KEYWORD_ON;
    }
    if (str_among(value, "False None 0")) {
        return KEYWORD_OFF;
    }
    return KEYWORD_RUN_TIME;
}

/** Appends the calls of `callees` in `text`, with the state of their stack keyword. */
static bool find_profiler_calls(Arena *arena, Str text, Strings callees, ProfilerCalls *uses,
                                Error *error) {
    if (!calls_may_occur(text, callees)) {
        return true;
    }
    AUTO_DOCUMENT *document = document_open(text, error);
    Calls found;
    if (!document || !calls_find(document, callees, NULL, &found, error)) {
        return false;
    }
    bool has_receipt = found.calls.count && receipt_find(document) != NOT_FOUND;
    Cursor cursor = {0};
    VEC_EACH (call, found.calls) {
        const char *function =
            definition_path(document, statement_scope(document, call->statement));
        ProfilerCall use = {
            .line = cursor_advance(&cursor, text, call->node->start),
            .offset = call->node->start,
            .callee = call->callee,
            .function = str_copy(arena, str(function)),
            .state =
                state_of(document, arguments_read(document, call->node, PROFILER_STACK_KEYWORD)),
            .has_receipt = has_receipt,
        };
        VEC_PUSH(arena, *uses, use);
    }
    return true;
}

typedef struct {
    ScanOptions options;
    Strings callees;
    pthread_mutex_t lock; ///< For all below.
    Arena *arena;
    ScanResult *result;
} Scan;

static void add_warning(void *context, const Error *error) {
    Scan *scan = context;
    pthread_mutex_lock(&scan->lock);
    VEC_PUSH(scan->arena, scan->result->warnings, *error);
    pthread_mutex_unlock(&scan->lock);
}

static void scan_file(void *context, const char *path) {
    Scan *scan = context;
    AUTO_ARENA scratch = {0};
    ProfilerCalls calls = {0};
    Error error;
    Str text;
    if (!file_read(&scratch, path, LARGEST_SOURCE, &text, &error) ||
        !find_profiler_calls(&scratch, text, scan->callees, &calls, &error)) {
        error_in_file(&error, path);
        add_warning(scan, &error);
    }
    pthread_mutex_lock(&scan->lock);
    VEC_EACH (call, calls) {
        call->file = str_copy(scan->arena, str(path));
        call->function = str_copy(scan->arena, str(call->function));
        VEC_PUSH(scan->arena, scan->result->calls, *call);
    }
    scan->result->files_read++;
    if (scan->options.show_progress) {
        scan->options.show_progress(scan->result->files_read);
    }
    pthread_mutex_unlock(&scan->lock);
}

static int compare_calls(const void *left, const void *right) {
    const ProfilerCall *a = left, *b = right;
    return same(a->file, b->file) ? COMPARE(a->offset, b->offset) : strcmp(a->file, b->file);
}

static int compare_warnings(const void *left, const void *right) {
    const Error *a = left, *b = right;
    return strcmp(a->file, b->file);
}

static bool can_be_scanned(Arena *arena, const char *path, Error *error) {
    if (same(path, "-")) {
        return true;
    }
    if (access(path, F_OK) != 0) {
        return FAIL_ERRNO(error, "scan it", path);
    }
    return archive_refuse(arena, path, error);
}

bool scan_paths(Arena *arena, ScanOptions options, ScanResult *result, Error *error) {
    *result = (ScanResult){0};
    Scan scan = {
        .options = options,
        .callees = builtin_profilers(arena),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .arena = arena,
        .result = result,
    };
    Strings usable = {0};
    VEC_EACH (path, options.paths) {
        if (can_be_scanned(arena, *path, error)) {
            VEC_PUSH(arena, usable, *path);
        }
    }
    Visitor visitor = {
        .wants = path_is_python, .visit = scan_file, .warn = add_warning, .context = &scan};
    walk(usable, &visitor);
    VEC_SORT_UNIQUE(result->calls, compare_calls); // The paths may overlap.
    VEC_SORT(result->warnings, compare_warnings);
    return usable.count == options.paths.count;
}
