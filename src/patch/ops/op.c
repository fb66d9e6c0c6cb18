#include "patch/ops/op.h"

#include <assert.h>
#include <stdio.h>

enum { MOST_NOTES = 8 };

const Operation *const OPERATIONS[] = {
    &ENSURE_KEYWORD, &ENSURE_CONDITION, &ENSURE_IMPORT, &INSERT, &WRAP_FUNCTION, &REPLACE, NULL};

const char *status_name(Status status) {
    static const char *const NAMES[] = {
        [STATUS_MISSING] = "missing", [STATUS_SKIPPED] = "skipped", [STATUS_ALREADY] = "already",
        [STATUS_APPLIED] = "applied", [STATUS_REFUSED] = "refused",
    };
    return NAMES[status];
}

bool status_fails(Status status) {
    return status == STATUS_MISSING || status == STATUS_REFUSED;
}

bool op_require_one_of(const Value *arguments, const char *a, const char *b, Error *error) {
    bool has_a = value_get(arguments, a), has_b = value_get(arguments, b);
    return has_a != has_b || FAIL_VALUE(error, arguments, "give one, and not the other",
                                        "%s needs exactly one of %s and %s", arguments->key, a, b);
}

void op_site(OpRun *run, Status status, size_t offset, const char *pattern, ...) {
    assert(!status_fails(status));
    if (status > run->status) {
        va_list arguments;
        va_start(arguments, pattern);
        vsnprintf(run->detail.message, sizeof run->detail.message, pattern, arguments);
        va_end(arguments);
        error_locate(&run->detail, run->document->text, offset);
        run->status = status;
        run->sites = 0;
    }
    if (status == run->status) {
        run->sites++;
    }
}

void op_note(OpRun *run, const char *pattern, ...) {
    char note[sizeof run->detail.message];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(note, sizeof note, pattern, arguments);
    va_end(arguments);
    if (run->notes.count < MOST_NOTES && !strings_contain(run->notes, str(note))) {
        VEC_PUSH(run->arena, run->notes, str_copy(run->arena, str(note)));
    }
}

void op_insert(OpRun *run, size_t offset, const char *text) {
    edit_list_insert(run->arena, &run->edits, offset, text);
}

bool op_refuse_at(OpRun *run, size_t offset) {
    if (!run->detail.line) {
        error_locate(&run->detail, run->document->text, offset);
    }
    return false;
}
