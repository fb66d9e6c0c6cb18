/** A tree of text, lists and mappings, and the tables that say what shape one must have. */
#pragma once

#include "base/error.h"

typedef enum { VALUE_TEXT, VALUE_LIST, VALUE_MAP } ValueKind;

typedef VEC(struct Value) Values;

typedef struct Value {
    ValueKind kind;
    const char *key;  ///< In a mapping; else NULL.
    const char *text; ///< NULL for null, a list or a mapping.
    Values items;
    size_t line, column;
} Value;

/** The entry `key` of `map`, or NULL if either is absent. */
const Value *value_get(const Value *map, const char *key);

/** The text of the entry `key`, or NULL. */
const char *value_text(const Value *map, const char *key);

/** The items of the list or mapping `key`; none if it is absent. */
Values value_items(const Value *map, const char *key);

/** Whether the entry `key` is there and true. */
bool value_is_true(const Value *map, const char *key);

/** The texts in the list `key`; none if it is absent. */
Strings value_strings(Arena *arena, const Value *map, const char *key);

/** Reads true, false, yes, no, on, off, 1 or 0, in any case. */
bool parse_bool(const char *text, bool *value);

/** Points the error at `value`. */
void error_at_value(Error *error, const Value *value);
#define FAIL_VALUE(error, value, help, ...)                                                        \
    (error_set(error, help, __VA_ARGS__), error_at_value(error, value), false)

/** What a field holds. The two functions below rely on the order. */
typedef enum {
    FIELD_MAP,    ///< A mapping with the keys in `fields`.
    FIELD_FILE,   ///< A file beside the recipe; operations get its content.
    FIELD_FLAG,   ///< True or false.
    FIELD_SCALAR, ///< Any one value, null included.
    FIELD_PLAIN,  ///< Text, as written.
    FIELD_TEXT,   ///< Text, with parameters as the user gave them.
    FIELD_BOOL,
    FIELD_NAME, ///< A dotted Python name.
    FIELD_RANKS,
    FIELD_EXPR, ///< One Python expression.
    FIELD_CODE, ///< Python source.
    FIELD_QUERY,
} FieldType;

/** Whether `${parameter}` is filled in in such a field. */
static inline bool field_takes_params(FieldType type) {
    return type > FIELD_PLAIN;
}

/** Whether such a field holds Python or a query, which YAML may mistake for its own syntax. */
static inline bool field_holds_code(FieldType type) {
    return type >= FIELD_EXPR;
}

typedef enum {
    FIELD_REQUIRED = 1,
    FIELD_LIST = 2,  ///< A list of the type; one text counts as a list of one.
    FIELD_TABLE = 4, ///< A mapping from names of the author's choice to the type.
    FIELD_SHORT = 8, ///< A text may stand for a mapping that has only its first field.
} FieldFlag;

/** One key of a mapping. A table of them ends with a zeroed one. */
typedef struct Field {
    const char *key;
    FieldType type;
    unsigned flags;
    const char *help;
    const struct Field *fields;
} Field;

/** Whether null is a value of the field's type. In a short form, it leaves the first field out. */
static inline bool field_item_may_be_null(const Field *field) {
    return field->type == FIELD_SCALAR ||
           ((field->flags & FIELD_SHORT) && !(field->fields[0].flags & FIELD_REQUIRED));
}

/** The field called `key`, or NULL. */
const Field *field_find(const Field *fields, const char *key);

/** The document as a tree, or NULL if it is not JSON. Numbers, true and false become their text. */
const Value *json_value_parse(Arena *arena, Str text);
