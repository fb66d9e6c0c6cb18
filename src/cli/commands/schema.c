// The command schema: a JSON Schema for recipes, made from the tables that the loader checks by.
#include "base/json_write.h"
#include "cli/command.h"
#include "cli/print/terminal.h"
#include "patch/recipe/shape.h"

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
    const char *null = nullable || field->type == FIELD_SCALAR ? " null" : "";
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
