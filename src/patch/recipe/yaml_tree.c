// Builds the tree from libyaml's events, by recursive descent. An alias shares its anchor's items,
// and may name only an anchor that is finished, so the tree has no cycles. Its depth is limited,
// and so is its weight with aliases expanded, which bounds the time of any later walk over it.
#include "patch/recipe/yaml_tree.h"

#include "base/dict.h"
#include "base/text.h"

#include <assert.h>
#include <yaml.h>

enum {
    DEEPEST = 32,
    // Bytes of text plus a weight for each value, with aliases counted at their full size.
    HEAVIEST = 4 << 20,
    VALUE_WEIGHT = 64,
};

typedef struct {
    Value value;
    size_t weight;
} Anchor;

typedef struct {
    Arena *arena;
    Str text;
    yaml_parser_t parser;
    yaml_event_t event;
    DICT(Anchor) anchors; ///< By name.
    size_t weight;
    Error *error;
} Reader;

static void reader_close(Reader *reader) {
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
}

static Value value_at(yaml_mark_t mark) {
    return (Value){.line = mark.line + 1, .column = mark.column + 1};
}

static bool advance(Reader *reader) {
    yaml_event_delete(&reader->event);
    const yaml_parser_t *parser = &reader->parser;
    if (yaml_parser_parse(&reader->parser, &reader->event)) {
        return true;
    }
    const char *problem = parser->problem ? parser->problem : "out of memory";
    if (parser->error == YAML_READER_ERROR) {
        size_t offset = parser->problem_offset;
        return FAIL_AT(reader->error, reader->text,
                       offset < reader->text.len ? offset : reader->text.len,
                       "save the recipe as UTF-8 text", "%s", problem);
    }
    Value place = value_at(parser->problem_mark);
    return FAIL_VALUE(reader->error, &place,
                      "indent with spaces, and quote text that has `: `, ` #`, or `${` inside "
                      "brackets",
                      "not valid YAML: %s%s%s", problem, parser->context ? " " : "",
                      parser->context ? parser->context : "");
}

static bool read_value(Reader *reader, Value *value, int depth);

static bool read_scalar(Reader *reader, Value *value) {
    const yaml_event_t *event = &reader->event;
    assert(event->type == YAML_SCALAR_EVENT);
    Str text = {(const char *)event->data.scalar.value, event->data.scalar.length};
    if (strlen(text.data) != text.len) {
        return FAIL_VALUE(reader->error, value, "take it out", "a NUL character in the text");
    }
    bool null = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                (!text.len || str_among(text, "~ null Null NULL"));
    value->text = null ? NULL : str_copy(reader->arena, text);
    reader->weight += text.len;
    return true;
}

static bool read_entry(Reader *reader, Map *keys, Value *entry, int depth) {
    Value key;
    if (!read_value(reader, &key, depth)) {
        return false;
    }
    if (!key.text) {
        return FAIL_VALUE(reader->error, &key, "if this is Python, put it in quotes",
                          "a key must be text");
    }
    size_t known = keys->keys.count;
    if (map_add(keys, str(key.text)) < known) {
        return FAIL_VALUE(reader->error, &key, "keep one of them", "the key %s is repeated",
                          key.text);
    }
    if (!advance(reader) || !read_value(reader, entry, depth)) {
        return false;
    }
    entry->key = key.text;
    entry->line = key.line;
    entry->column = key.column;
    return true;
}

static bool read_items(Reader *reader, Value *value, int depth) {
    Map keys = {.arena = reader->arena};
    while (advance(reader)) {
        yaml_event_type_t type = reader->event.type;
        if (type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT) {
            return true;
        }
        Value item;
        if (value->kind == VALUE_MAP) {
            if (!read_entry(reader, &keys, &item, depth + 1)) {
                return false;
            }
        } else if (!read_value(reader, &item, depth + 1)) {
            return false;
        }
        VEC_PUSH(reader->arena, value->items, item);
    }
    return false;
}

static bool read_alias(Reader *reader, Value *value) {
    const char *name = (const char *)reader->event.data.alias.anchor;
    size_t number = map_find(&reader->anchors.keys, str(name));
    if (number == NOT_FOUND) {
        return FAIL_VALUE(reader->error, value,
                          "define the anchor first; quote text that starts with *",
                          "there is no finished anchor &%s", name);
    }
    const Anchor *anchor = &reader->anchors.items[number];
    value->kind = anchor->value.kind;
    value->text = anchor->value.text;
    value->items = anchor->value.items;
    reader->weight += anchor->weight;
    return true;
}

static void define_anchor(Reader *reader, const char *name, Anchor anchor) {
    *DICT_AT(reader->anchors, str(name), anchor) = anchor;
}

static bool read_content(Reader *reader, Value *value, int depth) {
    if (reader->event.type == YAML_ALIAS_EVENT) {
        return read_alias(reader, value);
    }
    if (value->kind == VALUE_TEXT) {
        return read_scalar(reader, value);
    }
    return read_items(reader, value, depth);
}

/** Reads the value that starts with the current event. */
static bool read_value(Reader *reader, Value *value, int depth) {
    const yaml_event_t *event = &reader->event;
    *value = value_at(event->start_mark);
    if (depth > DEEPEST) {
        return FAIL_VALUE(reader->error, value, "flatten it", "nested more than %d deep", DEEPEST);
    }
    const yaml_char_t *anchor = NULL;
    if (event->type == YAML_SCALAR_EVENT) {
        anchor = event->data.scalar.anchor;
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        value->kind = VALUE_LIST;
        anchor = event->data.sequence_start.anchor;
    } else if (event->type == YAML_MAPPING_START_EVENT) {
        value->kind = VALUE_MAP;
        anchor = event->data.mapping_start.anchor;
    }
    const char *name = anchor ? str_copy(reader->arena, str((const char *)anchor)) : NULL;
    size_t weight_before = reader->weight;
    reader->weight += VALUE_WEIGHT;
    if (!read_content(reader, value, depth)) {
        return false;
    }
    if (reader->weight > HEAVIEST) {
        return FAIL_VALUE(reader->error, value, "use fewer aliases, or split the recipe",
                          "the recipe is too large once its aliases are expanded");
    }
    if (name) {
        define_anchor(reader, name,
                      (Anchor){.value = *value, .weight = reader->weight - weight_before});
    }
    return true;
}

bool yaml_read(Arena *arena, Str text, Value *root, Error *error) {
    CLEANUP(reader_close)
    Reader reader = {.arena = arena, .text = text, .anchors.keys.arena = arena, .error = error};
    if (!yaml_parser_initialize(&reader.parser)) {
        allocated(NULL); // It fails only for lack of memory.
    }
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text.data, text.len);
    *root = value_at((yaml_mark_t){0});
    bool has_document = false;
    while (advance(&reader)) {
        if (reader.event.type == YAML_STREAM_END_EVENT) {
            return true;
        }
        if (reader.event.type != YAML_DOCUMENT_START_EVENT) {
            continue;
        }
        Value place = value_at(reader.event.start_mark);
        if (has_document) {
            return FAIL_VALUE(error, &place, "keep one recipe in a file", "a second YAML document");
        }
        has_document = true;
        if (!advance(&reader) || !read_value(&reader, root, 0)) {
            return false;
        }
    }
    return false;
}
