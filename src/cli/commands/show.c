// The command show: a recipe's YAML, or a built-in helper.
#include "base/builtin.h"
#include "cli/command.h"
#include "cli/print/terminal.h"
#include "patch/run/planning.h"

static Exit run_show(const Invocation *invocation) {
    const char *name = operand_paths(invocation).items[0];
    const BuiltinFile *helper = str_ends(str(name), ".py") ? builtin_file(name) : NULL;
    if (helper) {
        print_bytes(helper->content);
        return EXIT_DONE;
    }
    const Recipe *recipe;
    Error error;
    Outcome outcome = planning_load_recipe(invocation->arena, name, &recipe, &error);
    if (outcome != OUTCOME_DONE) {
        print_error(&error);
        return exit_for(outcome);
    }
    print_bytes(recipe->source);
    return EXIT_DONE;
}

const Command SHOW_COMMAND = {
    .name = "show",
    .summary = "Print a built-in recipe, or its helper",
    .usage = "NAME",
    .examples = "show rank-guard > mine.yaml\n"
                "show window.py",
    .least_operands = 1,
    .most_operands = 1,
    .run = run_show,
};
