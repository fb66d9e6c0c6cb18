// The command list: the built-in recipes.
#include "base/builtin.h"
#include "base/json_write.h"
#include "cli/command.h"
#include "cli/print/terminal.h"
#include "patch/recipe/recipe.h"

static Exit run_list(const Invocation *invocation) {
    Arena *arena = invocation->arena;
    VEC(const Recipe *) recipes = {0};
    Strings names = builtin_recipe_names(arena);
    VEC_EACH (name, names) {
        Error error;
        VEC_PUSH(arena, recipes, recipe_load(arena, *name, &error));
        if (!*VEC_LAST(recipes)) {
            print_error(&error);
            return EXIT_FAILED;
        }
    }
    if (option_format(invocation) != FORMAT_JSON) {
        VEC_EACH (recipe, recipes) {
            print_line("%-14s%s", (*recipe)->name, value_text(&(*recipe)->root, "summary"));
        }
        return EXIT_DONE;
    }
    Json *json = json_open_report(arena);
    json_array(json, "recipes");
    VEC_EACH (recipe, recipes) {
        json_object(json, NULL);
        json_string(json, "name", (*recipe)->name);
        json_string(json, "summary", value_text(&(*recipe)->root, "summary"));
        json_end(json);
    }
    json_print_report(json, NULL);
    return EXIT_DONE;
}

const Command LIST_COMMAND = {
    .name = "list",
    .summary = "List the built-in recipes",
    .usage = "[OPTION]...",
    .examples = "list",
    .option_tables = {FORMAT_OPTIONS},
    .run = run_list,
};
