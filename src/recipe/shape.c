#include "recipe/shape.h"

#include "ops/op.h"

static const Field PARAM_FIELDS[] = {
    {"type", FIELD_PLAIN, FIELD_REQUIRED, "int, bool, ranks, name, names, string, label or expr."},
    {"default", FIELD_SCALAR, FIELD_LIST,
     "Without one, the parameter is required. With null, it is optional and unset."},
    {"help", FIELD_PLAIN, 0, "What it is for."},
    {"choices", FIELD_PLAIN, FIELD_LIST, "The only values it may have."},
    {"min", FIELD_PLAIN, 0, "The least value of an int."},
    {0},
};

static const Field USE_FIELDS[] = {
    {"recipe", FIELD_PLAIN, FIELD_REQUIRED, "A built-in recipe, or a file beside this one."},
    {"set", FIELD_TEXT, FIELD_TABLE, "Values for its parameters, which --set then cannot change."},
    {0},
};

static const Field PACKAGE_FIELDS[] = {
    {"name", FIELD_PLAIN, FIELD_REQUIRED, "The name by which Python imports the package."},
    {"files", FIELD_PLAIN, FIELD_LIST,
     "Files in it, in any release. Each recipe must find its place in at least one."},
    {"also", FIELD_PLAIN, FIELD_LIST, "Files to patch too, wherever a recipe finds a place."},
    {"capture", FIELD_PLAIN, 0, "What to set for a capture; shown after patching."},
    {0},
};

static const Field HINT_FIELDS[] = {
    {"help", FIELD_TEXT, FIELD_REQUIRED, "The way out."},
    {"mentions", FIELD_PLAIN, 0, "Only for a file whose code has this word."},
    {0},
};

static const Field TEST_FIELDS[] = {
    {"name", FIELD_PLAIN, 0, "What the test shows."},
    {"set", FIELD_PLAIN, FIELD_TABLE, "Parameters, as for --set."},
    {"force", FIELD_FLAG, 0, "As --force."},
    {"before", FIELD_PLAIN, FIELD_REQUIRED, "The source."},
    {"after", FIELD_PLAIN, 0, "The whole result, without its receipt."},
    {"contains", FIELD_PLAIN, FIELD_LIST, "Texts that the result must have."},
    {"status", FIELD_PLAIN, 0, "The highest status of any step, or that of the first to fail."},
    {"message", FIELD_PLAIN, 0, "Text that a message, note or way out must have."},
    {0},
};

static const Field STEP_FIELDS[] = {
    {"id", FIELD_PLAIN, FIELD_REQUIRED, "The step's name in reports and receipts."},
    {"optional", FIELD_FLAG, 0, "If it finds no place, it is skipped and not missing."},
    {"when", FIELD_BOOL, 0, "If false, it is skipped."},
    {"if-missing", FIELD_MAP, FIELD_LIST | FIELD_SHORT,
     "Ways out for when it finds no place; the first that fits is shown.", HINT_FIELDS},
    {0},
};

typedef VEC(Field) Fields;

/** The keys that say what to do and where, then `others`. */
static const Field *with_operations(Arena *arena, Fields fields, const Field *others) {
    VEC_PUSH(arena, fields, (Field){"in", FIELD_NAME, 0, "Only inside this class or function."});
    for (const Operation *const *operation = OPERATIONS; *operation; operation++) {
        VEC_PUSH(
            arena, fields,
            (Field){(*operation)->name, FIELD_MAP, 0, (*operation)->help, (*operation)->fields});
    }
    do {
        VEC_PUSH(arena, fields, *others);
    } while (others++->key);
    return fields.items;
}

const Field *shape_of_recipe(Arena *arena) {
    Fields choice = {0};
    VEC_PUSH(arena, choice,
             (Field){"first-of", FIELD_MAP, FIELD_LIST,
                     "Alternatives; the first that finds a place is taken.",
                     with_operations(arena, (Fields){0}, &(Field){0})});
    const Field fields[] = {
        {"format", FIELD_PLAIN, FIELD_REQUIRED, "The version of the recipe format: 1."},
        {"name", FIELD_PLAIN, FIELD_REQUIRED, "The recipe's name in reports and receipts."},
        {"summary", FIELD_PLAIN, 0, "What it does, in one line."},
        {"params", FIELD_MAP, FIELD_TABLE, "Parameters, by name.", PARAM_FIELDS},
        {"identity", FIELD_PLAIN, FIELD_LIST,
         "Parameters that tell one use of the recipe on a file from another."},
        {"use", FIELD_MAP, FIELD_LIST | FIELD_SHORT, "Recipes to run first.", USE_FIELDS},
        {"package", FIELD_MAP, 0, "The package and the files that it is for.", PACKAGE_FIELDS},
        {"needs-no-patch", FIELD_PLAIN, 0, "In place of steps: fail, with this as the way out."},
        {"steps", FIELD_MAP, FIELD_LIST, "What must be true of the code, in order.",
         with_operations(arena, choice, STEP_FIELDS)},
        {"tests", FIELD_MAP, FIELD_LIST, "Examples, run by `patch-executor test`.", TEST_FIELDS},
        {0},
    };
    return memcpy(arena_reserve(arena, sizeof fields), fields, sizeof fields);
}

static bool is_null(const Value *value) {
    return value->kind == VALUE_TEXT && !value->text;
}

static bool fail_type(const Value *value, const Field *field, const char *wanted, Error *error) {
    const char *found = value->kind == VALUE_MAP    ? "a mapping"
                        : value->kind == VALUE_LIST ? "a list"
                        : value->text               ? "text"
                                                    : "empty";
    const char *help =
        field->type >= FIELD_EXPR ? "put Python that YAML would read in quotes" : field->help;
    return FAIL_VALUE(error, value, help, "%s must be %s, but is %s", field->key, wanted, found);
}

static bool check_one(Arena *arena, const Value *value, const Field *field, Value *copy,
                      Error *error) {
    *copy = *value;
    if (field->type != FIELD_MAP) {
        if (value->kind != VALUE_TEXT || (!value->text && field->type != FIELD_SCALAR)) {
            return fail_type(value, field, "text", error);
        }
        return field->type != FIELD_FLAG || parse_bool(value->text, &(bool){0}) ||
               fail_type(value, field, "true or false", error);
    }
    Value map = *value;
    if (value->text && (field->flags & FIELD_SHORT)) {
        Value entry = *value;
        entry.key = field->fields[0].key;
        map.kind = VALUE_MAP;
        map.text = NULL;
        VEC_PUSH(arena, map.items, entry);
    }
    return map.kind == VALUE_MAP ? shape_check(arena, &map, field->fields, copy, error)
                                 : fail_type(value, field, "a mapping", error);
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
    *copy = (Value){kind, value->key, .line = value->line, .column = value->column};
    for (size_t i = 0; i < (lone ? 1 : value->items.count); i++) {
        Value item;
        if (!check_one(arena, lone ? value : &value->items.items[i], field, &item, error)) {
            return false;
        }
        VEC_PUSH(arena, copy->items, item);
    }
    return copy->items.count || !(field->flags & FIELD_REQUIRED) ||
           FAIL_VALUE(error, value, field->help, "%s is empty", field->key);
}

bool shape_check(Arena *arena, const Value *map, const Field *fields, Value *copy, Error *error) {
    *copy = (Value){VALUE_MAP, map->key, .line = map->line, .column = map->column};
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
