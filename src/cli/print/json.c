#include "cli/print/json.h"

#include "base/text.h"
#include "cli/print/terminal.h"

#include <assert.h>
#include <yajl/yajl_gen.h>

typedef enum { CONTAINER_OBJECT, CONTAINER_ARRAY } Container;

struct Json {
    yajl_gen generator;
    Buffer text;
    VEC(Container) open; ///< The outermost first.
};

/** Escapes DEL and the C1 controls too, which JSON allows raw and a terminal may obey. */
static void collect(void *context, const char *text, size_t len) {
    size_t copied = 0;
    for (size_t at = 0; at < len; at++) {
        // In UTF-8, U+0080 to U+009F are C2 and then the character's own number.
        bool is_c1 = text[at] == '\xC2' && at + 1 < len && (uint8_t)text[at + 1] < 0xA0;
        if (is_c1 || text[at] == '\x7F') {
            buffer_add(context, (Str){text + copied, at - copied});
            if (is_c1) {
                at++;
            }
            buffer_format(context, "\\u%04x", (uint8_t)text[at]);
            copied = at + 1;
        }
    }
    buffer_add(context, (Str){text + copied, len - copied});
}

Json *json_open(Arena *arena) {
    Json *json = NEW(arena, Json);
    *json = (Json){.generator = allocated(yajl_gen_alloc(NULL)), .text = {.arena = arena}};
    yajl_gen_config(json->generator, yajl_gen_print_callback, collect, &json->text);
    return json;
}

Str json_close(Json *json) {
    while (json->open.count) {
        json_end(json);
    }
    yajl_gen_free(json->generator);
    buffer_add_char(&json->text, '\n');
    return buffer_str(&json->text);
}

Json *json_open_report(Arena *arena) {
    Json *json = json_open(arena);
    json_object(json, NULL);
    json_int(json, "format", REPORT_FORMAT, true);
    return json;
}

void json_print_report(Json *json, const Error *error) {
    while (json->open.count > 1) {
        json_end(json);
    }
    if (error) {
        json_error(json, "error", error);
    }
    print_bytes(json_close(json));
}

/** Adds the key, if there is one, and gives the generator for its value. */
static yajl_gen after_key(Json *json, const char *key) {
    if (key) {
        json_str(json, NULL, str(key));
    }
    return json->generator;
}

void json_object(Json *json, const char *key) {
    yajl_gen_map_open(after_key(json, key));
    VEC_PUSH(json->text.arena, json->open, CONTAINER_OBJECT);
}

void json_array(Json *json, const char *key) {
    yajl_gen_array_open(after_key(json, key));
    VEC_PUSH(json->text.arena, json->open, CONTAINER_ARRAY);
}

void json_end(Json *json) {
    assert(json->open.count > 0);
    if (*VEC_LAST(json->open) == CONTAINER_OBJECT) {
        yajl_gen_map_close(json->generator);
    } else {
        yajl_gen_array_close(json->generator);
    }
    json->open.count--;
}

static Str replace_invalid_bytes(Arena *arena, Str text) {
    Buffer valid = {.arena = arena};
    while (text.len) {
        uint32_t character;
        size_t len = utf8_decode(text, &character);
        if (len) {
            buffer_add(&valid, (Str){text.data, len});
            text = str_from(text, len);
        } else {
            buffer_add(&valid, str("\xEF\xBF\xBD")); // U+FFFD
            text = str_from(text, 1);
        }
    }
    return buffer_str(&valid);
}

void json_str(Json *json, const char *key, Str text) {
    AUTO_ARENA scratch = {0};
    if (!utf8_valid(text)) {
        text = replace_invalid_bytes(&scratch, text);
    }
    yajl_gen_string(after_key(json, key), (const unsigned char *)text.data, text.len);
}

void json_string(Json *json, const char *key, const char *text) {
    if (text) {
        json_str(json, key, str(text));
    } else {
        yajl_gen_null(after_key(json, key));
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
        yajl_gen_integer(after_key(json, key), number);
    } else {
        yajl_gen_null(after_key(json, key));
    }
}

void json_double(Json *json, const char *key, double number) {
    yajl_gen_double(after_key(json, key), number);
}

void json_bool(Json *json, const char *key, bool value) {
    yajl_gen_bool(after_key(json, key), value);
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
