#include "patch/edit/recipe_test.h"

#include "patch/edit/diff.h"
#include "patch/edit/patch.h"

typedef struct {
    Arena *arena;
    const Value *definition;
    Str *diff;
    Error *error;
} RecipeTest;

#define MEND "mend the recipe, or the test"

static bool expect_text(const RecipeTest *test, Str expected, Str actual, const char *what) {
    *test->diff = diff_unified(test->arena, "test.py", expected, actual);
    if (test->diff->len) {
        return FAIL(test->error, MEND, "%s", what);
    }
    return true;
}

/** The status of a whole run: that of its first failed step, or else the highest. */
static Status status_of(const PatchResult *result, bool ok) {
    const StepReport *failed = patch_result_failed_step(result);
    if (failed) {
        return failed->status;
    }
    if (!ok) {
        return STATUS_REFUSED;
    }
    Status highest = STATUS_SKIPPED;
    VEC_EACH (step, result->steps) {
        if (step->status > highest) {
            highest = step->status;
        }
    }
    return highest;
}

/** All that a run said, in one line. */
static const char *messages_of(Arena *arena, const PatchResult *result, bool ok) {
    Buffer said = {.arena = arena};
    if (ok) {
        VEC_EACH (step, result->steps) {
            buffer_format(&said, "%s; ", step->detail.message);
        }
    } else {
        buffer_format(&said, "%s; %s", result->error.message, result->error.help);
    }
    buffer_add(&said, str(strings_join(arena, result->notes, "; ")));
    return buffer_str(&said).data;
}

/** Checks `status` and `message`. A test without a status expects success. */
static bool expect_report(const RecipeTest *test, const PatchResult *result, bool ok) {
    const char *said = messages_of(test->arena, result, ok);
    const char *status = value_text(test->definition, "status");
    const char *actual = status_name(status_of(result, ok));
    bool ended_as_expected = status ? same(status, actual) : ok;
    if (!ended_as_expected) {
        return FAIL(test->error, MEND, "it ended as %s: %s", actual, said);
    }
    const char *message = value_text(test->definition, "message");
    if (message && !str_contains(str(said), message)) {
        return FAIL(test->error, MEND, "no message has '%s': %s", message, said);
    }
    return true;
}

/** The result without the code that shields a module from its wrappers, which is not the recipe's.
 */
static Str unprotected_result(const RecipeTest *test, Str before, Plan plan, PatchOptions options,
                              Str result) {
    PatchResult bare;
    options.unprotected = true;
    return patch_apply(test->arena, before, plan, options, &bare) ? bare.body : result;
}

/** Checks `after` and `contains`, and what holds for any recipe: a second run, and a revert. */
static bool expect_result(const RecipeTest *test, Str before, Plan plan, PatchOptions options,
                          const PatchResult *first) {
    Str patched = first->text;
    PatchResult again, reverted;
    const char *after = value_text(test->definition, "after");
    Str bare = unprotected_result(test, before, plan, options, first->body);
    if (after && !str_is(first->body, after) &&
        !expect_text(test, str(after), bare, "the result is not `after`")) {
        return false;
    }
    VEC_EACH (part, value_items(test->definition, "contains")) {
        if (!str_contains(first->body, part->text) && !str_contains(bare, part->text)) {
            *test->diff = diff_unified(test->arena, "test.py", before, bare);
            return FAIL(test->error, MEND, "the result lacks '%s'", part->text);
        }
    }
    if (!patch_apply(test->arena, patched, plan, options, &again)) {
        return FAIL(test->error, MEND, "a second run failed: %s", again.error.message);
    }
    patch_revert(test->arena, patched, &reverted); // A failure leaves the text as it was.
    return expect_text(test, patched, again.text, "a second run changed the result") &&
           expect_text(test, before, reverted.text, "revert did not give `before`");
}

static bool run_test(const RecipeTest *test, const Recipe *recipe) {
    const Value *definition = test->definition;
    if (!value_get(definition, "after") && !value_items(definition, "contains").count &&
        !value_get(definition, "status")) {
        return FAIL(test->error, "give it after, contains or status", "the test expects nothing");
    }
    Request request = {.recipe = recipe};
    VEC_EACH (entry, value_items(definition, "set")) {
        VEC_PUSH(test->arena, request.settings, (Setting){.key = entry->key, .value = entry->text});
    }
    Plan plan = {0};
    if (!plan_build(test->arena, (Requests){.items = &request, .count = 1}, (Settings){0}, &plan,
                    test->error)) {
        return false;
    }
    Str before = str(value_text(definition, "before"));
    PatchOptions options = {.force = value_is_true(definition, "force")};
    PatchResult result = {0};
    bool ok = recipe_require_steps(recipe, &result.error) &&
              patch_apply(test->arena, before, plan, options, &result);
    if (!expect_report(test, &result, ok)) {
        return false;
    }
    if (!ok) {
        return true; // It was meant to fail.
    }
    return expect_result(test, before, plan, options, &result);
}

bool recipe_test_run(Arena *arena, const Recipe *recipe, const Value *test, Str *diff,
                     Error *error) {
    *diff = str("");
    RecipeTest state = {.arena = arena, .definition = test, .diff = diff, .error = error};
    if (run_test(&state, recipe)) {
        return true;
    }
    error->file[0] = '\0';
    error_at_value(error, test);
    return recipe_blame(recipe, error);
}
