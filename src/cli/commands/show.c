// The command show: a recipe's YAML, or a built-in helper.
#include "cli/print/terminal.h"
#include "cli/requests.h"
#include "recipe/builtin.h"

static Exit run_show(const Invocation *invocation) {
    const char *name = invocation->operands.items[0];
    const BuiltinFile *helper = str_ends(str(name), ".py") ? builtin_file(name) : NULL;
    const Recipe *recipe = NULL;
    Error error;
    Exit exit = helper ? EXIT_DONE : requests_load(invocation->arena, name, &recipe, &error);
    if (exit == EXIT_DONE) {
        print_bytes(helper ? helper->content : recipe->source);
    } else {
        print_error(&error);
    }
    return exit;
}

const Command SHOW_COMMAND = {
    "show",
    "Print a built-in recipe, or its helper",
    "NAME",
    "show rank-guard > mine.yaml\n"
    "show window.py",
    .least_operands = 1,
    .most_operands = 1,
    .run = run_show,
};
