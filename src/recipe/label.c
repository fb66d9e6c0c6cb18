#include "recipe/label.h"

#include "python/expression.h"

#define BRACE_HELP "write {expression} for a field, and {{ or }} for a brace"

/** The length of the expression that starts `field`: up to its `}`, `!r` or `:spec`. */
static size_t expression_length(Str field) {
    int depth = 0;
    char quote = '\0';
    for (size_t at = 0; at < field.len; at++) {
        char byte = field.data[at];
        if (quote) {
            at += byte == '\\';
            quote = byte == quote ? '\0' : quote;
        } else if (byte == '"' || byte == '\'') {
            quote = byte;
        } else if (depth == 0 && strchr("}:!", byte) && !str_starts(str_from(field, at), "!=")) {
            return at;
        } else {
            depth += !!strchr("([{", byte) - !!strchr(")]}", byte);
        }
    }
    return field.len;
}

static bool take_field(Str *rest, Buffer *pattern, Strings *fields, Error *error) {
    Str source = {rest->data, expression_length(*rest)};
    *rest = str_from(*rest, source.len);
    bool closed = str_contains(*rest, "}");
    Str spec = str_cut(rest, '}');
    Str conversion = spec;
    conversion = str_cut(&conversion, ':');
    if (!closed || str_contains(spec, "{") ||
        (conversion.len && !str_among(conversion, "!r !s !a"))) {
        return FAIL(error, BRACE_HELP, "the field {%.*s is not closed, or has a bad format",
                    STR_ARG(source));
    }
    Str code = str_trim(source);
    if (str_ends(code, "=")) {
        code.len--;
        for (size_t i = 0; i < source.len; i++) {
            bool brace = source.data[i] == '{' || source.data[i] == '}';
            buffer_format(pattern, "%c%.*s", source.data[i], brace, source.data + i);
        }
        spec = spec.len ? spec : str("!r");
    }
    buffer_format(pattern, "{%.*s}", STR_ARG(spec));
    VEC_PUSH(pattern->arena, *fields, str_copy(pattern->arena, str_trim(code)));
    return expression_check(*VEC_LAST(*fields), error);
}

bool label_to_python(Arena *arena, Str label, const char **python, Error *error) {
    Buffer pattern = {.arena = arena}, plain = {.arena = arena};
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
        } else if (!take_field(&label, &pattern, &fields, error)) {
            return false;
        }
        buffer_add_char(&plain, byte);
    }
    *python = fields.count
                  ? format(arena, "%s.format(%s)", python_string(arena, buffer_str(&pattern)),
                           strings_join(arena, fields, ", "))
                  : python_string(arena, buffer_str(&plain));
    return true;
}
