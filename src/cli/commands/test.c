// The command test: the examples that recipes carry.
#include "cli/command.h"
#include "cli/print/terminal.h"
#include "patch/edit/recipe_test.h"
#include "patch/run/planning.h"

typedef struct {
    size_t passed, failed;
} Tally;

static void test_recipe(const Recipe *recipe, Tally *tally) {
    Values tests = value_items(&recipe->root, "tests");
    Error error;
    if (!tests.count) {
        error_set(&error, "add `tests`, each with before and after", "the recipe has no tests");
        error_in_file(&error, recipe->origin);
        print_error(&error);
        tally->failed++;
    }
    for (size_t i = 0; i < tests.count; i++) {
        AUTO_ARENA arena = {0};
        const char *name = value_text(&tests.items[i], "name");
        Str diff;
        bool ok = recipe_test_run(&arena, recipe, &tests.items[i], &diff, &error);
        print_line("%s %s %zu%s%s", ok ? "ok  " : "FAIL", recipe->name, i + 1, name ? ": " : "",
                   name ? name : "");
        if (ok) {
            tally->passed++;
        } else {
            tally->failed++;
            print_error(&error);
            print_diff(diff);
        }
    }
}

static Exit run_test(const Invocation *invocation) {
    Tally tally = {0};
    Strings references = operand_paths(invocation);
    VEC_EACH (reference, references) {
        const Recipe *recipe;
        Error error;
        Outcome outcome = planning_load_recipe(invocation->arena, *reference, &recipe, &error);
        if (outcome != OUTCOME_DONE) {
            print_error(&error);
            return exit_for(outcome);
        }
        test_recipe(recipe, &tally);
    }
    print_line("%zu passed, %zu failed", tally.passed, tally.failed);
    return tally.failed ? EXIT_FAILED : EXIT_DONE;
}

const Command TEST_COMMAND = {
    .name = "test",
    .summary = "Run the tests that recipes carry",
    .usage = "RECIPE...",
    .examples = "test mine.yaml with-stack",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run_test,
};
