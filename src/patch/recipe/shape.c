// The format's keys as tables of Field, from which the JSON Schema is made too. The check walks a
// YAML tree and the tables together, so it goes no deeper than the tables do.
#include "patch/recipe/shape.h"

#include "patch/ops/op.h"

#include <assert.h>

static const Field PARAM_FIELDS[] = {
    {.key = "type",
     .type = FIELD_PLAIN,
     .flags = FIELD_REQUIRED,
     .help = "int, bool, ranks, name, names, string, label or expr."},
    {.key = "default",
     .type = FIELD_SCALAR,
     .flags = FIELD_LIST,
     .help = "Without one, the parameter is required. With null, it is optional and unset."},
    {.key = "help", .type = FIELD_PLAIN, .help = "What it is for."},
    {.key = "choices",
     .type = FIELD_PLAIN,
     .flags = FIELD_LIST,
     .help = "The only values it may have."},
    {.key = "gives",
     .type = FIELD_PLAIN,
     .flags = FIELD_LIST,
     .help = "The strings that an expr may give, besides None."},
    {.key = "min", .type = FIELD_PLAIN, .help = "The least value of an int."},
    {0},
};

static const Field USE_FIELDS[] = {
    {.key = "recipe",
     .type = FIELD_PLAIN,
     .flags = FIELD_REQUIRED,
     .help = "A built-in recipe, or a file beside this one."},
    {.key = "set",
     .type = FIELD_TEXT,
     .flags = FIELD_TABLE,
     .help = "Values for its parameters, which --set then cannot change."},
    {0},
};

static const Field STEP_FUNCTION_FIELDS[] = {
    {.key = "stage", .type = FIELD_PLAIN, .help = "An expression for the stage of a call."},
    {.key = "batch", .type = FIELD_PLAIN, .help = "An expression for the sizes of its batch."},
    {.key = "model", .type = FIELD_PLAIN, .help = "An expression for the model."},
    {.key = "cache", .type = FIELD_PLAIN, .help = "An expression for the size of its cache."},
    {0},
};

static const Field LIVE_FIELDS[] = {
    {.key = "file", .type = FIELD_PLAIN, .flags = FIELD_REQUIRED, .help = "A file of the package."},
    {.key = "functions",
     .type = FIELD_MAP,
     .flags = FIELD_TABLE | FIELD_REQUIRED | FIELD_SHORT,
     .help = "The step functions in it, each with its expressions, its stage alone, or null.",
     .fields = STEP_FUNCTION_FIELDS},
    {.key = "role",
     .type = FIELD_PLAIN,
     .help = "worker (the default), or scheduler or frontend, whose functions are wrapped too."},
    {.key = "backend", .type = FIELD_PLAIN, .help = "Whose profiler to use."},
    {.key = "called-by",
     .type = FIELD_PLAIN,
     .help = "A function that bypasses the step function. Where it exists, wrap this item too."},
    {0},
};

static const Field PACKAGE_FIELDS[] = {
    {.key = "name",
     .type = FIELD_PLAIN,
     .flags = FIELD_REQUIRED,
     .help = "The name by which Python imports the package."},
    {.key = "files",
     .type = FIELD_PLAIN,
     .flags = FIELD_LIST,
     .help = "Files in it, in any release. Each recipe must find its place in at least one."},
    {.key = "also",
     .type = FIELD_PLAIN,
     .flags = FIELD_LIST,
     .help = "Files to patch too, wherever a recipe finds a place."},
    {.key = "capture",
     .type = FIELD_PLAIN,
     .help = "What to set for a capture; shown after patching."},
    {.key = "serve",
     .type = FIELD_PLAIN,
     .help = "How to start the server so that its step functions run."},
    {.key = "live",
     .type = FIELD_MAP,
     .flags = FIELD_LIST,
     .help = "What --patch live wraps: the first of these whose file defines all its functions.",
     .fields = LIVE_FIELDS},
    {0},
};

static const Field HINT_FIELDS[] = {
    {.key = "help", .type = FIELD_TEXT, .flags = FIELD_REQUIRED, .help = "The way out."},
    {.key = "mentions", .type = FIELD_PLAIN, .help = "Only for a file whose code has this word."},
    {0},
};

static const Field TEST_FIELDS[] = {
    {.key = "name", .type = FIELD_PLAIN, .help = "What the test shows."},
    {.key = "set", .type = FIELD_PLAIN, .flags = FIELD_TABLE, .help = "Parameters, as for --set."},
    {.key = "force", .type = FIELD_FLAG, .help = "As --force."},
    {.key = "before", .type = FIELD_PLAIN, .flags = FIELD_REQUIRED, .help = "The source."},
    {.key = "after", .type = FIELD_PLAIN, .help = "The whole result, without its receipt."},
    {.key = "contains",
     .type = FIELD_PLAIN,
     .flags = FIELD_LIST,
     .help = "Texts that the result must have."},
    {.key = "status",
     .type = FIELD_PLAIN,
     .help = "The highest status of any step, or that of the first to fail."},
    {.key = "message",
     .type = FIELD_PLAIN,
     .help = "Text that a message, note or way out must have."},
    {0},
};

static const Field STEP_FIELDS[] = {
    {.key = "id",
     .type = FIELD_PLAIN,
     .flags = FIELD_REQUIRED,
     .help = "The step's name in reports and receipts."},
    {.key = "optional",
     .type = FIELD_FLAG,
     .help = "If it finds no place, it is skipped and not missing."},
    {.key = "when", .type = FIELD_BOOL, .help = "If false, it is skipped."},
    {.key = "if-missing",
     .type = FIELD_MAP,
     .flags = FIELD_LIST | FIELD_SHORT,
     .help = "Ways out for when it finds no place; the first that fits is shown.",
     .fields = HINT_FIELDS},
    {0},
};

typedef VEC(Field) Fields;

/** The keys that say what to do and where, then `others`. */
static const Field *with_operations(Arena *arena, Fields fields, const Field *others) {
    VEC_PUSH(
        arena, fields,
        (Field){.key = "in", .type = FIELD_NAME, .help = "Only inside this class or function."});
    for (const Operation *const *operation = OPERATIONS; *operation; operation++) {
        VEC_PUSH(arena, fields,
                 (Field){.key = (*operation)->name,
                         .type = FIELD_MAP,
                         .help = (*operation)->help,
                         .fields = (*operation)->fields});
    }
    for (; others->key; others++) {
        VEC_PUSH(arena, fields, *others);
    }
    VEC_PUSH(arena, fields, (Field){0});
    return fields.items;
}

const Field *shape_of_recipe(Arena *arena) {
    Fields choice = {0};
    VEC_PUSH(arena, choice,
             (Field){.key = "first-of",
                     .type = FIELD_MAP,
                     .flags = FIELD_LIST,
                     .help = "Alternatives; the first that finds a place is taken.",
                     .fields = with_operations(arena, (Fields){0}, &(Field){0})});
    const Field fields[] = {
        {.key = "format",
         .type = FIELD_PLAIN,
         .flags = FIELD_REQUIRED,
         .help = "The version of the recipe format: 1."},
        {.key = "name",
         .type = FIELD_PLAIN,
         .flags = FIELD_REQUIRED,
         .help = "The recipe's name in reports and receipts."},
        {.key = "summary", .type = FIELD_PLAIN, .help = "What it does, in one line."},
        {.key = "params",
         .type = FIELD_MAP,
         .flags = FIELD_TABLE,
         .help = "Parameters, by name.",
         .fields = PARAM_FIELDS},
        {.key = "identity",
         .type = FIELD_PLAIN,
         .flags = FIELD_LIST,
         .help = "Parameters that tell one use of the recipe on a file from another."},
        {.key = "use",
         .type = FIELD_MAP,
         .flags = FIELD_LIST | FIELD_SHORT,
         .help = "Recipes to run first.",
         .fields = USE_FIELDS},
        {.key = "package",
         .type = FIELD_MAP,
         .help = "The package and the files that it is for.",
         .fields = PACKAGE_FIELDS},
        {.key = "needs-no-patch",
         .type = FIELD_PLAIN,
         .help = "In place of steps: fail, with this as the way out."},
        {.key = "steps",
         .type = FIELD_MAP,
         .flags = FIELD_LIST,
         .help = "What must be true of the code, in order.",
         .fields = with_operations(arena, choice, STEP_FIELDS)},
        {.key = "tests",
         .type = FIELD_MAP,
         .flags = FIELD_LIST,
         .help = "Examples, run by `patch-executor test`.",
         .fields = TEST_FIELDS},
        {0},
    };
    return memcpy(arena_reserve(arena, sizeof fields), fields, sizeof fields);
}

static bool is_null(const Value *value) {
    return value->kind == VALUE_TEXT && !value->text;
}

static const char *describe(const Value *value) {
    if (value->kind == VALUE_MAP) {
        return "a mapping";
    }
    if (value->kind == VALUE_LIST) {
        return "a list";
    }
    return value->text ? "text" : "empty";
}

static bool fail_type(const Value *value, const Field *field, const char *wanted, Error *error) {
    const char *help =
        field_holds_code(field->type) ? "put Python that YAML would read in quotes" : field->help;
    return FAIL_VALUE(error, value, help, "%s must be %s, but is %s", field->key, wanted,
                      describe(value));
}

static bool check_one(Arena *arena, const Value *value, const Field *field, Value *copy,
                      Error *error) {
    *copy = *value;
    if (field->type != FIELD_MAP) {
        if (value->kind != VALUE_TEXT || (!value->text && field->type != FIELD_SCALAR)) {
            return fail_type(value, field, "text", error);
        }
        if (field->type == FIELD_FLAG && !parse_bool(value->text, &(bool){0})) {
            return fail_type(value, field, "true or false", error);
        }
        return true;
    }
    Value map = *value;
    if (value->text && (field->flags & FIELD_SHORT)) {
        Value entry = *value;
        entry.key = field->fields[0].key;
        map.kind = VALUE_MAP;
        map.text = NULL;
        VEC_PUSH(arena, map.items, entry);
    } else if (is_null(value) && field_item_may_be_null(field)) {
        map.kind = VALUE_MAP;
    }
    if (map.kind != VALUE_MAP) {
        return fail_type(value, field, "a mapping", error);
    }
    return shape_check(arena, &map, field->fields, copy, error);
}

static bool check_field(Arena *arena, const Value *value, const Field *field, Value *copy,
                        Error *error) {
    if (!(field->flags & (FIELD_LIST | FIELD_TABLE))) {
        return check_one(arena, value, field, copy, error);
    }
    ValueKind kind = field->flags & FIELD_LIST ? VALUE_LIST : VALUE_MAP;
    bool lone = kind == VALUE_LIST && value->kind == VALUE_TEXT;
    if (!lone && value->kind != kind) {
        return fail_type(value, field, kind == VALUE_LIST ? "a list" : "a mapping", error);
    }
    *copy = (Value){.kind = kind, .key = value->key, .line = value->line, .column = value->column};
    const Value *items = lone ? value : value->items.items;
    size_t count = lone ? 1 : value->items.count;
    for (size_t i = 0; i < count; i++) {
        Value item;
        if (!check_one(arena, &items[i], field, &item, error)) {
            return false;
        }
        VEC_PUSH(arena, copy->items, item);
    }
    if (count == 0 && (field->flags & FIELD_REQUIRED)) {
        return FAIL_VALUE(error, value, field->help, "%s is empty", field->key);
    }
    return true;
}

bool shape_check(Arena *arena, const Value *map, const Field *fields, Value *copy, Error *error) {
    assert(map->kind == VALUE_MAP);
    *copy = (Value){.kind = VALUE_MAP, .key = map->key, .line = map->line, .column = map->column};
    VEC_EACH (entry, map->items) {
        const Field *field = field_find(fields, entry->key);
        if (!field) {
            Strings known = {0};
            for (field = fields; field->key; field++) {
                VEC_PUSH(arena, known, field->key);
            }
            error_set(error, "", "unknown key '%s'", entry->key);
            error_at_value(error, entry);
            error_suggest(error, entry->key, known);
            return false;
        }
        Value checked;
        if (is_null(entry) && field->type != FIELD_SCALAR && !(field->flags & FIELD_REQUIRED)) {
            continue;
        }
        if (!check_field(arena, entry, field, &checked, error)) {
            return false;
        }
        VEC_PUSH(arena, copy->items, checked);
    }
    for (const Field *field = fields; field->key; field++) {
        if ((field->flags & FIELD_REQUIRED) && !value_get(copy, field->key)) {
            return FAIL_VALUE(error, map, field->help, "the key %s is missing", field->key);
        }
    }
    return true;
}
