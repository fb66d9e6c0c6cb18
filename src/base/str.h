/** Borrowed runs of bytes, and buffers that build new ones. */
#pragma once

#include "base/arena.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/** Bytes that someone else owns; they need not end in NUL. */
typedef struct {
    const char *data;
    size_t len;
} Str;

/** Byte offsets into a text; `end` is not included. */
typedef struct {
    size_t start, end;
} Span;

typedef VEC(const char *) Strings;
typedef VEC(size_t) Offsets;

/** The two arguments that "%.*s" takes. */
#define STR_ARG(text) (int)(text).len, (text).data
#define NOT_FOUND SIZE_MAX

/** Views a C string. */
static inline Str str(const char *text) {
    return (Str){text, strlen(text)};
}

/** Views a part of `text`. */
static inline Str str_slice(Str text, Span span) {
    return (Str){text.data + span.start, span.end - span.start};
}

/** Views `text` from `offset` on. */
static inline Str str_from(Str text, size_t offset) {
    return (Str){text.data + offset, text.len - offset};
}

/** Compares bytes. */
static inline bool str_equal(Str a, Str b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

/** Compares with a C string. */
static inline bool str_is(Str a, const char *b) {
    return str_equal(a, str(b));
}

/** Compares two C strings. */
static inline bool same(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

/** Whether `text` begins with `prefix`. */
static inline bool str_starts(Str text, const char *prefix) {
    size_t len = strlen(prefix);
    return text.len >= len && (len == 0 || memcmp(text.data, prefix, len) == 0);
}

/** Whether `text` ends with `suffix`. */
bool str_ends(Str text, const char *suffix);

/** Drops `prefix` from `text`, if it is there. */
bool str_take(Str *text, const char *prefix);

/** Drops a decimal number of up to 18 digits from the front of `text`, if one is there. */
bool str_take_number(Str *text, int64_t *number);

/** Reads a whole decimal number, with an optional minus sign. */
bool str_to_int(Str text, int64_t *number);

/** Drops and returns what precedes the first `separator`, or all; the separator goes too. */
Str str_cut(Str *text, char separator);

/** Views `text` without white space at its ends. */
Str str_trim(Str text);

/** The offset of the first `needle` at or after `from`, or NOT_FOUND. */
size_t str_find(Str text, size_t from, Str needle);

/** Whether `needle` occurs in `text`. */
bool str_contains(Str text, const char *needle);

/** Whether `word` is one of the space-separated `words`. */
bool str_among(Str word, const char *words);

/** Copies to a C string. */
char *str_copy(Arena *arena, Str text);

/** Formats to a new C string. */
PRINTF(2) char *format(Arena *arena, const char *pattern, ...);

/** Whether `strings` holds `text`. */
bool strings_contain(Strings strings, Str text);

/** Joins with `separator` between. */
const char *strings_join(Arena *arena, Strings strings, const char *separator);

/** Sorts by byte value. */
void strings_sort(Strings *strings);

/** The candidate that `word` is likely a misspelling of, or NULL. */
const char *strings_nearest(Strings candidates, const char *word);

/** Text under construction. Set `arena` and leave the rest zero. */
typedef struct {
    Arena *arena;
    char *data;
    size_t len, capacity;
} Buffer;

/** Makes room for `extra` more bytes and a NUL; returns where they go. */
char *buffer_reserve(Buffer *buffer, size_t extra);

/** Makes room that is about to be filled. Mapping its pages in one call beats a fault for each. */
void buffer_expect(Buffer *buffer, size_t extra);

/** Appends bytes. */
void buffer_add(Buffer *buffer, Str text);

/** Appends one byte. */
void buffer_add_char(Buffer *buffer, char byte);

/** Appends formatted text. */
PRINTF(2) void buffer_format(Buffer *buffer, const char *pattern, ...);

/** As buffer_format. */
void buffer_vformat(Buffer *buffer, const char *pattern, va_list arguments);

/** The text so far, followed by a NUL; valid until the next append. */
Str buffer_str(Buffer *buffer);
