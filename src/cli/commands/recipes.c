// The commands about recipes themselves: list, show, test and schema.
#include "base/builtin.h"
#include "base/json_write.h"
#include "cli/command.h"
#include "cli/print/terminal.h"
#include "patch/edit/recipe_test.h"
#include "patch/recipe/recipe.h"
#include "patch/recipe/shape.h"
#include "patch/run/planning.h"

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

// The JSON Schema of recipes is made from the tables that the loader checks them by.
static void add_object(Json *json, Arena *arena, const Field *fields);

/** `names` has spaces between them. */
static void add_types(Json *json, const char *names) {
    json_array(json, "type");
    for (Str rest = str_trim(str(names)); rest.len;) {
        json_str(json, NULL, str_cut(&rest, ' '));
    }
    json_end(json);
}

/** The types that one scalar may have for the field, each after a space. */
static const char *scalar_types(const Field *field) {
    if (field->type != FIELD_MAP) {
        return " string number boolean"; // The loader takes any scalar as its text.
    }
    return field->flags & FIELD_SHORT ? " string" : "";
}

/** Adds the keywords for one value of the field, or one item if it has several. */
static void add_item(Json *json, Arena *arena, const Field *field, bool nullable) {
    bool is_map = field->type == FIELD_MAP;
    const char *null = nullable || field_item_may_be_null(field) ? " null" : "";
    add_types(json, format(arena, "%s%s%s", is_map ? "object" : "", scalar_types(field), null));
    if (is_map) {
        add_object(json, arena, field->fields);
    }
}

static void add_items(Json *json, Arena *arena, const char *key, const Field *field) {
    json_object(json, key);
    add_item(json, arena, field, false);
    json_end(json);
}

static void add_field(Json *json, Arena *arena, const Field *field) {
    bool nullable = !(field->flags & FIELD_REQUIRED);
    const char *null = nullable ? " null" : "";
    json_object(json, field->key);
    json_string(json, "description", field->help);
    if (field->flags & FIELD_LIST) {
        // One scalar counts as a list of one.
        add_types(json, format(arena, "array%s%s", scalar_types(field), null));
        add_items(json, arena, "items", field);
    } else if (field->flags & FIELD_TABLE) {
        add_types(json, format(arena, "object%s", null));
        add_items(json, arena, "additionalProperties", field);
    } else {
        add_item(json, arena, field, nullable);
    }
    json_end(json);
}

static void add_object(Json *json, Arena *arena, const Field *fields) {
    Strings required = {0};
    json_object(json, "properties");
    for (const Field *field = fields; field->key; field++) {
        add_field(json, arena, field);
        if (field->flags & FIELD_REQUIRED) {
            VEC_PUSH(arena, required, field->key);
        }
    }
    json_end(json);
    json_strings(json, "required", required);
    json_bool(json, "additionalProperties", false);
}

static Exit run_schema(const Invocation *invocation) {
    Json *json = json_open(invocation->arena);
    json_object(json, NULL);
    json_string(json, "$schema", "http://json-schema.org/draft-07/schema#");
    json_string(json, "title", "A patch-executor recipe");
    json_string(json, "type", "object");
    add_object(json, invocation->arena, shape_of_recipe(invocation->arena));
    print_bytes(json_close(json));
    return EXIT_DONE;
}

const Command SCHEMA_COMMAND = {
    .name = "schema",
    .summary = "Print the JSON Schema of recipes, for editors",
    .usage = "",
    .examples = "schema > recipe.schema.json",
    .run = run_schema,
};
