#include "capture/json_value.h"

#include <yajl/yajl_parse.h>

enum { DEEPEST_VALUE = 64 };

typedef struct {
    Arena *arena;
    Values open;     ///< Lists and mappings that have not ended, below one that holds the document.
    const char *key; ///< Of the next value.
} Builder;

static int add_text(Builder *builder, const char *text) {
    VEC_PUSH(builder->arena, VEC_LAST(builder->open)->items,
             (Value){.kind = VALUE_TEXT, .key = builder->key, .text = text});
    builder->key = NULL;
    return true;
}

static int on_null(void *builder) {
    return add_text(builder, NULL);
}

static int on_boolean(void *builder, int value) {
    return add_text(builder, value ? "true" : "false");
}

static int on_number(void *context, const char *text, size_t len) {
    Builder *builder = context;
    return add_text(builder, str_copy(builder->arena, (Str){text, len}));
}

static int on_string(void *builder, const unsigned char *text, size_t len) {
    return on_number(builder, (const char *)text, len);
}

static int on_key(void *context, const unsigned char *text, size_t len) {
    Builder *builder = context;
    builder->key = str_copy(builder->arena, (Str){(const char *)text, len});
    return true;
}

static int begin(Builder *builder, ValueKind kind) {
    VEC_PUSH(builder->arena, builder->open, (Value){.kind = kind, .key = builder->key});
    builder->key = NULL;
    return builder->open.count <= DEEPEST_VALUE;
}

static int on_map(void *builder) {
    return begin(builder, VALUE_MAP);
}

static int on_list(void *builder) {
    return begin(builder, VALUE_LIST);
}

static int on_end(void *context) {
    Builder *builder = context;
    Value ended = builder->open.items[--builder->open.count];
    VEC_PUSH(builder->arena, VEC_LAST(builder->open)->items, ended);
    return true;
}

const Value *json_value_parse(Arena *arena, Str text) {
    static const yajl_callbacks CALLBACKS = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_map,
        .yajl_map_key = on_key,
        .yajl_end_map = on_end,
        .yajl_start_array = on_list,
        .yajl_end_array = on_end,
    };
    Builder builder = {.arena = arena};
    begin(&builder, VALUE_LIST);
    yajl_handle parser = allocated(yajl_alloc(&CALLBACKS, NULL, &builder));
    bool whole = yajl_parse(parser, (const unsigned char *)text.data, text.len) == yajl_status_ok &&
                 yajl_complete_parse(parser) == yajl_status_ok;
    yajl_free(parser);
    return whole ? builder.open.items[0].items.items : NULL;
}
