#include "patch/recipe_test.h"

#include "patch/diff.h"
#include "patch/patch.h"

typedef struct {
    Arena *arena;
    const Value *definition;
    Str *diff;
    Error *error;
} RecipeTest;

#define MEND "mend the recipe, or the test"

static bool expect_text(const RecipeTest *test, Str expected, Str actual, const char *what) {
    *test->diff = diff_unified(test->arena, "test.py", expected, actual);
    return !test->diff->len || FAIL(test->error, MEND, "%s", what);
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

static bool expect_report(const RecipeTest *test, const PatchResult *result, bool ok) {
    Buffer said = {.arena = test->arena};
    buffer_format(&said, "%s%s%s", ok ? "" : result->error.message, ok ? "" : "; ",
                  ok ? "" : result->error.help);
    VEC_EACH (step, result->steps) {
        buffer_format(&said, "%s%s", ok ? step->detail.message : "", ok ? "; " : "");
    }
    buffer_add(&said, str(strings_join(test->arena, result->notes, "; ")));
    const char *status = value_text(test->definition, "status"),
               *message = value_text(test->definition, "message");
    const char *actual = status_name(status_of(result, ok));
    if (status ? !same(status, actual) : !ok) {
        return FAIL(test->error, MEND, "it ended as %s: %s", actual, buffer_str(&said).data);
    }
    return !message || str_contains(buffer_str(&said), message) ||
           FAIL(test->error, MEND, "no message has '%s': %s", message, buffer_str(&said).data);
}

static bool expect_result(const RecipeTest *test, Str before, Plan plan, PatchOptions options,
                          const PatchResult *first) {
    Str patched = first->text;
    PatchResult again, reverted;
    const char *after = value_text(test->definition, "after");
    if (after && !expect_text(test, str(after), first->body, "the result is not `after`")) {
        return false;
    }
    VEC_EACH (part, value_items(test->definition, "contains")) {
        if (!str_contains(first->body, part->text)) {
            *test->diff = diff_unified(test->arena, "test.py", before, first->body);
            return FAIL(test->error, MEND, "the result lacks '%s'", part->text);
        }
    }
    if (!patch_apply(test->arena, patched, plan, options, &again)) {
        return FAIL(test->error, MEND, "a second run failed: %s", again.error.message);
    }
    patch_revert(test->arena, patched, &reverted);
    return expect_text(test, patched, again.text, "a second run changed the result") &&
           expect_text(test, before, reverted.text, "revert did not give `before`");
}

static bool run(const RecipeTest *test, const Recipe *recipe) {
    const Value *definition = test->definition;
    if (!value_get(definition, "after") && !value_items(definition, "contains").count &&
        !value_get(definition, "status")) {
        return FAIL(test->error, "give it after, contains or status", "the test expects nothing");
    }
    Request request = {recipe};
    VEC_EACH (entry, value_items(definition, "set")) {
        VEC_PUSH(test->arena, request.settings, (Setting){entry->key, entry->text});
    }
    Plan plan = {0};
    if (!plan_build(test->arena, (Requests){&request, 1}, (Settings){0}, &plan, test->error)) {
        return false;
    }
    Str before = str(value_text(definition, "before"));
    PatchOptions options = {.force = value_is_true(definition, "force")};
    PatchResult result = {0};
    bool ok = recipe_require_steps(recipe, &result.error) &&
              patch_apply(test->arena, before, plan, options, &result);
    return expect_report(test, &result, ok) &&
           (!ok || expect_result(test, before, plan, options, &result));
}

bool recipe_test_run(Arena *arena, const Recipe *recipe, const Value *test, Str *diff,
                     Error *error) {
    *diff = str("");
    if (run(&(RecipeTest){arena, test, diff, error}, recipe)) {
        return true;
    }
    error->file[0] = '\0';
    error_at_value(error, test);
    return recipe_blame(recipe, error);
}
