#include "base/json_value.h"

#include "base/json_scan.h"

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
