#include "base/value.h"

#include <strings.h>

const Value *value_get(const Value *map, const char *key) {
    if (map && map->kind == VALUE_MAP) {
        VEC_EACH (entry, map->items) {
            if (same(entry->key, key)) {
                return entry;
            }
        }
    }
    return NULL;
}

const char *value_text(const Value *map, const char *key) {
    const Value *entry = value_get(map, key);
    return entry ? entry->text : NULL;
}

Values value_items(const Value *map, const char *key) {
    const Value *entry = value_get(map, key);
    return entry ? entry->items : (Values){0};
}

bool value_is_true(const Value *map, const char *key) {
    const char *text = value_text(map, key);
    bool value = false;
    return text && parse_bool(text, &value) && value;
}

Strings value_strings(Arena *arena, const Value *map, const char *key) {
    Strings strings = {0};
    VEC_EACH (item, value_items(map, key)) {
        VEC_PUSH(arena, strings, item->text);
    }
    return strings;
}

bool parse_bool(const char *text, bool *value) {
    // Pairs of a false and a true.
    static const char *const WORDS[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        if (strcasecmp(text, WORDS[i]) == 0) {
            *value = i % 2 == 1;
            return true;
        }
    }
    return false;
}

void error_at_value(Error *error, const Value *value) {
    error->line = value->line;
    error->column = value->column;
    error->excerpt[0] = '\0';
}

const Field *field_find(const Field *fields, const char *key) {
    for (; fields->key; fields++) {
        if (same(fields->key, key)) {
            return fields;
        }
    }
    return NULL;
}
