#include "patch/trial.h"

#include "patch/diff.h"
#include "patch/patch.h"

typedef struct {
    Arena *arena;
    const Value *test;
    Str *diff;
    Error *error;
} Trial;

#define MEND "mend the recipe, or the test"

static bool expect_text(const Trial *trial, Str expected, Str actual, const char *what) {
    *trial->diff = diff_unified(trial->arena, "test.py", expected, actual);
    return !trial->diff->len || FAIL(trial->error, MEND, "%s", what);
}

static Status status_of(const PatchResult *result, bool ok) {
    Status highest = ok ? STATUS_SKIPPED : STATUS_REFUSED;
    VEC_EACH (step, result->steps) {
        if (status_fails(step->status)) {
            return step->status;
        }
        highest = step->status > highest ? step->status : highest;
    }
    return highest;
}

static bool expect_report(const Trial *trial, const PatchResult *result, bool ok) {
    Buffer said = {.arena = trial->arena};
    buffer_format(&said, "%s%s%s", ok ? "" : result->error.message, ok ? "" : "; ",
                  ok ? "" : result->error.help);
    VEC_EACH (step, result->steps) {
        buffer_format(&said, "%s%s", ok ? step->detail.message : "", ok ? "; " : "");
    }
    buffer_add(&said, str(strings_join(trial->arena, result->notes, "; ")));
    const char *status = value_text(trial->test, "status"),
               *message = value_text(trial->test, "message");
    const char *actual = status_name(status_of(result, ok));
    if (status ? !same(status, actual) : !ok) {
        return FAIL(trial->error, MEND, "it ended as %s: %s", actual, buffer_str(&said).data);
    }
    return !message || str_contains(buffer_str(&said), message) ||
           FAIL(trial->error, MEND, "no message has '%s': %s", message, buffer_str(&said).data);
}

static bool expect_result(const Trial *trial, Str before, Plan plan, PatchOptions options,
                          Str patched) {
    PatchResult bare, again, reverted;
    const char *after = value_text(trial->test, "after");
    patch_apply(trial->arena, before, plan, (PatchOptions){options.force, .no_receipt = true},
                &bare);
    if (after && !expect_text(trial, str(after), bare.text, "the result is not `after`")) {
        return false;
    }
    VEC_EACH (part, value_items(trial->test, "contains")) {
        if (!str_contains(bare.text, part->text)) {
            *trial->diff = diff_unified(trial->arena, "test.py", before, bare.text);
            return FAIL(trial->error, MEND, "the result lacks '%s'", part->text);
        }
    }
    if (!patch_apply(trial->arena, patched, plan, options, &again)) {
        return FAIL(trial->error, MEND, "a second run failed: %s", again.error.message);
    }
    patch_revert(trial->arena, patched, &reverted);
    return expect_text(trial, patched, again.text, "a second run changed the result") &&
           expect_text(trial, before, reverted.text, "revert did not give `before`");
}

static bool run(const Trial *trial, const Recipe *recipe) {
    const Value *test = trial->test;
    if (!value_get(test, "after") && !value_items(test, "contains").count &&
        !value_get(test, "status")) {
        return FAIL(trial->error, "give it after, contains or status", "the test expects nothing");
    }
    Request request = {recipe};
    VEC_EACH (entry, value_items(test, "set")) {
        VEC_PUSH(trial->arena, request.settings, (Setting){entry->key, entry->text});
    }
    Plan plan = {0};
    if (!plan_build(trial->arena, (Requests){&request, 1}, (Settings){0}, &plan, trial->error)) {
        return false;
    }
    Str before = str(value_text(test, "before"));
    PatchOptions options = {.force = value_is_true(test, "force")};
    PatchResult result = {0};
    bool ok = recipe_require_steps(recipe, &result.error) &&
              patch_apply(trial->arena, before, plan, options, &result);
    return expect_report(trial, &result, ok) &&
           (!ok || expect_result(trial, before, plan, options, result.text));
}

bool trial_run(Arena *arena, const Recipe *recipe, const Value *test, Str *diff, Error *error) {
    *diff = str("");
    if (run(&(Trial){arena, test, diff, error}, recipe)) {
        return true;
    }
    error->file[0] = '\0';
    error_at_value(error, test);
    return recipe_blame(recipe, error);
}
