#include "base/value.h"

#include "base/json_scan.h"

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

static const char *parse_value(Scanner *scanner, const char *at, Value *value);

static const char *parse_items(Scanner *scanner, const char *at, Value *container) {
    Arena *arena = scanner->arena;
    char closer = container->kind == VALUE_MAP ? '}' : ']';
    at = scan_open(scanner, at);
    while (at && *at != closer) {
        Value item = {0};
        Token key;
        if (container->kind == VALUE_MAP && (at = scan_key(scanner, at, &key))) {
            item.key = str_copy(arena, token_text(arena, key));
        }
        at = at ? parse_value(scanner, at, &item) : NULL;
        at = at ? scan_next(scanner, at, closer) : NULL;
        VEC_PUSH(arena, container->items, item);
    }
    return scan_close(scanner, at);
}

static const char *parse_value(Scanner *scanner, const char *at, Value *value) {
    if (*at == '{' || *at == '[') {
        value->kind = *at == '{' ? VALUE_MAP : VALUE_LIST;
        return parse_items(scanner, at, value);
    }
    Token token;
    at = scan_value(scanner, at, &token);
    value->kind = VALUE_TEXT;
    if (at && (token.is_string || !str_is(token.text, "null"))) {
        value->text = str_copy(scanner->arena, token_text(scanner->arena, token));
    }
    return at;
}

const Value *json_value_parse(Arena *arena, Str text) {
    Buffer padded = {.arena = arena};
    buffer_add(&padded, text);
    memset(buffer_reserve(&padded, JSON_PADDING), 0, JSON_PADDING);
    Scanner scanner = {.arena = arena, .end = padded.data + text.len};
    Value *value = NEW(arena, Value);
    const char *end = parse_value(&scanner, scan_space(padded.data), value);
    // The faults that are forgiven in a trace are not forgiven here.
    return end && scan_space(end) == scanner.end && !scanner.faults.count ? value : NULL;
}
