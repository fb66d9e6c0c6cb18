#include "base/str.h"

#include "base/lanes.h"

#include <assert.h>
#include <ctype.h>
#include <stdio.h>
#include <sys/mman.h>

// glibc has asked the processor for its features already; to ask again is slow in a VM.
#if defined(__x86_64__) && __has_include(<sys/platform/x86.h>)
#define HAS_WIDE_LANES
#include <immintrin.h>
#include <sys/platform/x86.h>
enum { WORTH_WIDE_LANES = 256 }; // The bytes that a search must have before it.
#endif

enum { MOST_DIGITS = 18 }; // Any number of so many fits an int64_t.

bool str_ends(Str text, const char *suffix) {
    size_t len = strlen(suffix);
    return text.len >= len && str_is(str_from(text, text.len - len), suffix);
}

bool str_take(Str *text, const char *prefix) {
    if (!str_starts(*text, prefix)) {
        return false;
    }
    *text = str_from(*text, strlen(prefix));
    return true;
}

bool str_take_number(Str *text, int64_t *number) {
    size_t digits = 0;
    int64_t value = 0;
    for (; digits < text->len && isdigit((unsigned char)text->data[digits]); digits++) {
        if (digits == MOST_DIGITS) {
            return false;
        }
        value = value * 10 + (text->data[digits] - '0');
    }
    *text = str_from(*text, digits);
    *number = value;
    return digits > 0;
}

bool str_to_int(Str text, int64_t *number) {
    bool negative = str_take(&text, "-");
    if (!str_take_number(&text, number) || text.len) {
        return false;
    }
    if (negative) {
        *number = -*number;
    }
    return true;
}

Str str_cut(Str *text, char separator) {
    const char *found = memchr(text->data, separator, text->len);
    Str head = {text->data, found ? (size_t)(found - text->data) : text->len};
    *text = str_from(*text, head.len + (found ? 1 : 0));
    return head;
}

Str str_trim(Str text) {
    while (text.len && isspace((unsigned char)text.data[0])) {
        text = str_from(text, 1);
    }
    while (text.len && isspace((unsigned char)text.data[text.len - 1])) {
        text.len--;
    }
    return text;
}

#ifdef HAS_WIDE_LANES
/** As str_find, but 64 places at a time. It stops at the needle, or where fewer are left. */
__attribute__((target("avx2"))) static size_t skip_wide(Str text, size_t at, Str needle) {
    size_t last = needle.len - 1, middle = last / 2;
    __m256i firsts = _mm256_set1_epi8(needle.data[0]);
    __m256i middles = _mm256_set1_epi8(needle.data[middle]);
    __m256i lasts = _mm256_set1_epi8(needle.data[last]);
    for (; at + 2 * sizeof(__m256i) + last <= text.len; at += 2 * sizeof(__m256i)) {
        uint64_t hits = 0;
        for (size_t half = 0; half < 2; half++) {
            const char *here = text.data + at + half * sizeof(__m256i);
            __m256i held =
                _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)here), firsts) &
                _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)(here + middle)), middles) &
                _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)(here + last)), lasts);
            hits |= (uint64_t)(uint32_t)_mm256_movemask_epi8(held) << half * sizeof(__m256i);
        }
        for (; __builtin_expect(hits != 0, 0); hits &= hits - 1) {
            size_t place = at + (size_t)__builtin_ctzll(hits);
            if (memcmp(text.data + place, needle.data, last) == 0) {
                return place;
            }
        }
    }
    return at;
}
#endif

// Tests sixteen places at once for the needle's first, middle and last byte, and compares the rest
// only where all three are right. On source code that is several times faster than glibc's memmem,
// and much of a run is such searches.
size_t str_find(Str text, size_t from, Str needle) {
    if (needle.len == 0) {
        return from;
    }
    if (needle.len > text.len) {
        return NOT_FOUND;
    }
    size_t last = needle.len - 1;
    size_t middle = last / 2;
    size_t limit = text.len - last; // The needle cannot start here or later.
    size_t at = from;
#ifdef HAS_WIDE_LANES
    if (at + WORTH_WIDE_LANES <= limit && CPU_FEATURE_ACTIVE(AVX2)) {
        at = skip_wide(text, at, needle);
    }
#endif
    const uint8_t *wanted = (const uint8_t *)needle.data;
    Lanes firsts = wanted[0] + (Lanes){0}, middles = wanted[middle] + (Lanes){0};
    Lanes lasts = wanted[last] + (Lanes){0};
    for (; at + LANES <= limit; at += LANES) {
        const char *here = text.data + at;
        unsigned hits = lanes_mask((Lanes)((lanes_load(here) == firsts) &
                                           (lanes_load(here + middle) == middles) &
                                           (lanes_load(here + last) == lasts)));
        // Each bit is a place to try. Each round clears the lowest.
        for (; __builtin_expect(hits, 0); hits &= hits - 1) {
            if (memcmp(here + __builtin_ctz(hits), needle.data, last) == 0) {
                return at + (size_t)__builtin_ctz(hits);
            }
        }
    }
    for (; at < limit; at++) {
        if (text.data[at] == needle.data[0] &&
            memcmp(text.data + at, needle.data, needle.len) == 0) {
            return at;
        }
    }
    return NOT_FOUND;
}

bool str_contains(Str text, const char *needle) {
    return str_find(text, 0, str(needle)) != NOT_FOUND;
}

bool str_among(Str word, const char *words) {
    if (!word.len) {
        return false;
    }
    for (const char *at = words; (at = strchr(at, word.data[0])) && *at; at++) {
        bool starts_word = at == words || at[-1] == ' ';
        if (starts_word && strcspn(at, " ") == word.len && memcmp(at, word.data, word.len) == 0) {
            return true;
        }
    }
    return false;
}

char *str_copy(Arena *arena, Str text) {
    char *copy = arena_reserve(arena, text.len + 1);
    if (text.len) {
        memcpy(copy, text.data, text.len);
    }
    copy[text.len] = '\0';
    return copy;
}

void buffer_vformat(Buffer *buffer, const char *pattern, va_list arguments) {
    va_list measured;
    va_copy(measured, arguments);
    int len = vsnprintf(NULL, 0, pattern, measured);
    va_end(measured);
    size_t size = len > 0 ? (size_t)len : 0;
    vsnprintf(buffer_reserve(buffer, size), size + 1, pattern, arguments);
    buffer->len += size;
}

char *format(Arena *arena, const char *pattern, ...) {
    Buffer text = {.arena = arena};
    va_list arguments;
    va_start(arguments, pattern);
    buffer_vformat(&text, pattern, arguments);
    va_end(arguments);
    return text.data;
}

bool strings_contain(Strings strings, Str text) {
    VEC_EACH (item, strings) {
        if (str_is(text, *item)) {
            return true;
        }
    }
    return false;
}

const char *strings_join(Arena *arena, Strings strings, const char *separator) {
    Buffer joined = {.arena = arena};
    VEC_EACH (item, strings) {
        buffer_format(&joined, "%s%s", item == strings.items ? "" : separator, *item);
    }
    return buffer_str(&joined).data;
}

static int compare_strings(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void strings_sort(Strings *strings) {
    VEC_SORT(*strings, compare_strings);
}

enum { LONGEST_SUGGESTED = 64 };

/** Levenshtein distance; `b` is shorter than LONGEST_SUGGESTED. */
static size_t edit_distance(Str a, Str b) {
    assert(b.len < LONGEST_SUGGESTED);
    // row[j] is the distance from the part of `a` read so far to the first j bytes of `b`.
    size_t row[LONGEST_SUGGESTED] = {0};
    for (size_t j = 0; j <= b.len; j++) {
        row[j] = j;
    }
    for (size_t i = 0; i < a.len; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b.len; j++) {
            size_t changed = diagonal + (tolower((unsigned char)a.data[i]) !=
                                         tolower((unsigned char)b.data[j - 1]));
            size_t skipped = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = changed < skipped ? changed : skipped;
        }
    }
    return row[b.len];
}

const char *strings_nearest(Strings candidates, const char *word) {
    if (strlen(word) >= LONGEST_SUGGESTED) {
        return NULL;
    }
    const char *nearest = NULL;
    size_t best = strlen(word) < 4 ? 2 : 3; // A short word may have one slip, a longer one two.
    VEC_EACH (candidate, candidates) {
        size_t distance = edit_distance(str(*candidate), str(word));
        if (distance < best) {
            best = distance;
            nearest = *candidate;
        }
    }
    return nearest;
}

char *buffer_reserve(Buffer *buffer, size_t extra) {
    size_t needed = buffer->len + extra + 1;
    if (!buffer->data || needed > buffer->capacity) {
        size_t capacity = needed > 2 * buffer->capacity ? needed : 2 * buffer->capacity;
        buffer->data = arena_grow(buffer->arena, buffer->data, buffer->capacity, capacity);
        buffer->capacity = capacity;
    }
    return buffer->data + buffer->len;
}

void buffer_expect(Buffer *buffer, size_t extra) {
    char *start = buffer_reserve(buffer, extra);
#ifdef MADV_POPULATE_WRITE
    enum { PAGE = 4096, WORTH_A_CALL = 16 * PAGE };
    size_t lead = -(uintptr_t)start % PAGE; // The bytes before the next page starts.
    if (extra >= WORTH_A_CALL) {
        // If this fails, the pages are mapped on first use as usual.
        madvise(start + lead, extra - lead, MADV_POPULATE_WRITE);
    }
#else
    (void)start;
#endif
}

void buffer_add(Buffer *buffer, Str text) {
    if (text.len) {
        memcpy(buffer_reserve(buffer, text.len), text.data, text.len);
        buffer->len += text.len;
    }
}

void buffer_add_char(Buffer *buffer, char byte) {
    buffer_add(buffer, (Str){&byte, 1});
}

void buffer_format(Buffer *buffer, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    buffer_vformat(buffer, pattern, arguments);
    va_end(arguments);
}

Str buffer_str(Buffer *buffer) {
    *buffer_reserve(buffer, 0) = '\0';
    return (Str){buffer->data, buffer->len};
}
