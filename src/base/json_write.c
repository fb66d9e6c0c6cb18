#include "base/json_write.h"

#include "base/text.h"

#include <assert.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct Json {
    Buffer text;
    VEC(char) closers; ///< The closing bracket of each open container, the outermost first.
    bool needs_comma;
};

/** JSON allows DEL and the C1 controls raw, but a terminal may obey them. */
static bool needs_escape(uint32_t character) {
    return character < ' ' || character == '"' || character == '\\' ||
           (character >= 0x7F && character < 0xA0);
}

static void add_escape(Buffer *out, uint32_t character) {
    static const char LETTERS[] = "\"\\bfnrt", MEANINGS[] = "\"\\\b\f\n\r\t";
    const char *meaning = memchr(MEANINGS, (int)character, sizeof MEANINGS - 1);
    if (meaning) {
        buffer_format(out, "\\%c", LETTERS[meaning - MEANINGS]);
    } else {
        buffer_format(out, "\\u%04x", character);
    }
}

void json_add_quoted(Buffer *out, Str text) {
    buffer_add_char(out, '"');
    size_t plain = 0; // So many bytes at the front of `text` go out as they are.
    while (plain < text.len) {
        uint32_t character = (uint8_t)text.data[plain];
        size_t len = character < 0x80 ? 1 : utf8_decode(str_from(text, plain), &character);
        if (len && !needs_escape(character)) {
            plain += len;
            continue;
        }
        buffer_add(out, (Str){text.data, plain});
        if (len) {
            add_escape(out, character);
        } else {
            buffer_add(out, str("\uFFFD"));
            len = 1;
        }
        text = str_from(text, plain + len);
        plain = 0;
    }
    buffer_add(out, text);
    buffer_add_char(out, '"');
}

Json *json_open(Arena *arena) {
    Json *json = NEW(arena, Json);
    json->text.arena = arena;
    return json;
}

Str json_close(Json *json) {
    while (json->closers.count) {
        json_end(json);
    }
    buffer_add_char(&json->text, '\n');
    return buffer_str(&json->text);
}

Json *json_open_report(Arena *arena) {
    Json *json = json_open(arena);
    json_object(json, NULL);
    json_int(json, "format", REPORT_FORMAT, true);
    return json;
}

Str json_close_report(Json *json, const Error *error) {
    while (json->closers.count > 1) {
        json_end(json);
    }
    if (error) {
        json_error(json, "error", error);
    }
    return json_close(json);
}

/** Adds what comes before a value, and gives the buffer to which the value must be added. */
static Buffer *start_value(Json *json, const char *key) {
    assert((key != NULL) == (json->closers.count && *VEC_LAST(json->closers) == '}'));
    if (json->needs_comma) {
        buffer_add_char(&json->text, ',');
    }
    if (key) {
        json_add_quoted(&json->text, str(key));
        buffer_add_char(&json->text, ':');
    }
    json->needs_comma = true;
    return &json->text;
}

static void open_container(Json *json, const char *key, char opener, char closer) {
    buffer_add_char(start_value(json, key), opener);
    VEC_PUSH(json->text.arena, json->closers, closer);
    json->needs_comma = false;
}

void json_object(Json *json, const char *key) {
    open_container(json, key, '{', '}');
}

void json_array(Json *json, const char *key) {
    open_container(json, key, '[', ']');
}

void json_end(Json *json) {
    assert(json->closers.count > 0);
    buffer_add_char(&json->text, json->closers.items[--json->closers.count]);
    json->needs_comma = true;
}

static void add_null(Json *json, const char *key) {
    buffer_add(start_value(json, key), str("null"));
}

void json_str(Json *json, const char *key, Str text) {
    json_add_quoted(start_value(json, key), text);
}

void json_string(Json *json, const char *key, const char *text) {
    if (text) {
        json_str(json, key, str(text));
    } else {
        add_null(json, key);
    }
}

void json_strings(Json *json, const char *key, Strings texts) {
    json_array(json, key);
    VEC_EACH (text, texts) {
        json_string(json, NULL, *text);
    }
    json_end(json);
}

void json_int(Json *json, const char *key, int64_t number, bool known) {
    if (known) {
        buffer_format(start_value(json, key), "%lld", (long long)number);
    } else {
        add_null(json, key);
    }
}

void json_double(Json *json, const char *key, double number) {
    if (!isfinite(number)) {
        add_null(json, key);
        return;
    }
    // %g drops trailing zeros, so the first precision that gives the number back is the shortest.
    char text[32];
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number) {
            break;
        }
    }
    // A reader that tells whole numbers from others then always gets the same type.
    buffer_format(start_value(json, key), "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

void json_raw(Json *json, const char *key, const char *value) {
    buffer_add(start_value(json, key), str(value ? value : "null"));
}

void json_bool(Json *json, const char *key, bool value) {
    buffer_add(start_value(json, key), str(value ? "true" : "false"));
}

void json_error(Json *json, const char *key, const Error *error) {
    json_object(json, key);
    json_string(json, "file", error->file[0] ? error->file : NULL);
    json_int(json, "line", (int64_t)error->line, error->line);
    json_int(json, "column", (int64_t)error->column, error->line);
    json_string(json, "message", error->message);
    json_string(json, "help", error->help);
    json_end(json);
}
