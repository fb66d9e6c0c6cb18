// Turns a label into a pattern for str.format and the expressions that go into it. The label is
// read once from left to right, by the rules of an f-string: `{EXPRESSION=!r:SPEC}`, where all
// after the expression is optional. A spec may have fields of its own, but only one level deep.
#include "patch/recipe/label.h"

#include "patch/python/expression.h"
#include "patch/python/lexer.h"

#define BRACE_HELP "write {expression} for a field, and {{ or }} for a brace"

/** The length of the expression that starts `field`: up to its `}`, `!r` or `:spec`. */
static size_t expression_length(Str field) {
    int depth = 0;
    char quote = '\0';
    for (size_t at = 0; at < field.len; at++) {
        char byte = field.data[at];
        if (quote) {
            if (byte == '\\') {
                at++;
            } else if (byte == quote) {
                quote = '\0';
            }
        } else if (byte == '"' || byte == '\'') {
            quote = byte;
        } else if (depth == 0 && strchr("}:!", byte) && !str_starts(str_from(field, at), "!=")) {
            return at;
        } else {
            depth += bracket_step(byte);
        }
    }
    return field.len;
}

/** Moves the `x=` of `{x=}` into the pattern as text. */
static bool take_equals(Str source, Str *code, Buffer *pattern) {
    if (!str_ends(*code, "=")) {
        return false;
    }
    code->len--;
    for (size_t i = 0; i < source.len; i++) {
        buffer_add_char(pattern, source.data[i]);
        if (source.data[i] == '{' || source.data[i] == '}') {
            buffer_add_char(pattern, source.data[i]);
        }
    }
    return true;
}

/** Takes `!r`, `!s` or `!a`, and returns it; "" if none is there. */
static const char *take_conversion(Str *rest) {
    static const char *const CONVERSIONS[] = {"!r", "!s", "!a"};
    for (size_t i = 0; i < COUNT_OF(CONVERSIONS); i++) {
        if (str_take(rest, CONVERSIONS[i])) {
            return CONVERSIONS[i];
        }
    }
    return "";
}

/** Takes a field, from after its `{`. As in Python, only an outer one may have fields in it. */
static bool take_field(Str *rest, bool outer, Buffer *pattern, Strings *fields, Error *error) {
    Str source = {.data = rest->data, .len = expression_length(*rest)};
    Str code = str_trim(source);
    *rest = str_from(*rest, source.len);
    bool shows_source = take_equals(source, &code, pattern);
    VEC_PUSH(pattern->arena, *fields, str_copy(pattern->arena, str_trim(code)));
    if (!expression_check(*VEC_LAST(*fields), error)) {
        return false;
    }
    const char *conversion = take_conversion(rest);
    bool has_spec = str_take(rest, ":");
    if (shows_source && !conversion[0] && !has_spec) {
        conversion = "!r"; // As Python does for {x=}.
    }
    buffer_format(pattern, "{%s%s", conversion, has_spec ? ":" : "");
    while (has_spec && rest->len && rest->data[0] != '}' && (outer || rest->data[0] != '{')) {
        if (!str_take(rest, "{")) {
            buffer_add_char(pattern, rest->data[0]);
            *rest = str_from(*rest, 1);
        } else if (!take_field(rest, false, pattern, fields, error)) {
            return false;
        }
    }
    buffer_add_char(pattern, '}');
    if (!str_take(rest, "}")) {
        return FAIL(error, BRACE_HELP, "the field {%.*s is not closed, or has a bad format",
                    STR_ARG(source));
    }
    return true;
}

bool label_to_python(Arena *arena, Str label, const char **python, Error *error) {
    Buffer pattern = {.arena = arena};
    Buffer plain = {.arena = arena}; // The text itself, which serves if it has no fields.
    Strings fields = {0};
    while (label.len) {
        char byte = label.data[0];
        if (str_take(&label, "{{") || str_take(&label, "}}")) {
            buffer_format(&pattern, "%c%c", byte, byte);
        } else if (byte == '}') {
            return FAIL(error, BRACE_HELP, "a single '}'");
        } else if (!str_take(&label, "{")) {
            buffer_add_char(&pattern, byte);
            label = str_from(label, 1);
        } else if (!take_field(&label, true, &pattern, &fields, error)) {
            return false;
        }
        buffer_add_char(&plain, byte);
    }
    if (fields.count) {
        *python = format(arena, "%s.format(%s)", python_string(arena, buffer_str(&pattern)),
                         strings_join(arena, fields, ", "));
    } else {
        *python = python_string(arena, buffer_str(&plain));
    }
    return true;
}
