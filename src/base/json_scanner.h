/** The state of a scan of JSON, and the two steps that pass over most of its bytes. */
#pragma once

#include "base/lanes.h"
#include "base/str.h"

enum {
    DEEPEST_JSON = 128,
    /** So many NULs must follow the text: a scan reads a vector at a time, and stops at them. */
    JSON_PADDING = 32,
    /** So many NULs are no junk in a name: that part of the file was never written. */
    SHORTEST_HOLE = 16,
};

typedef enum {
    FAULT_ODD_BYTES, ///< A string with control bytes or invalid UTF-8.
    FAULT_QUOTE,     ///< A string with quotes that are not escaped.
    FAULT_BACKSLASH, ///< A string with backslashes that are not escaped.
    FAULT_BARE_WORD, ///< Such as `inf` or `N/A`.
    FAULT_NO_VALUE,
    FAULT_LAST_COMMA, ///< A comma before a closing bracket.
    FAULT_KIND_COUNT,
} FaultKind;

typedef struct {
    FaultKind kind;
    Str text; ///< For a string, what stands between its quotes.
} Fault;

typedef struct {
    Arena *arena;
    const char *end; ///< Of the window.
    /** Whether a quote ends a string only if what follows fits. Valid JSON is read without. */
    bool doubts_quotes;
    int depth;
    char closers[DEEPEST_JSON]; ///< The bracket that each open container waits for.
    int event_depth;            ///< The depth inside an event, where the keys are known; or 0.
    VEC(Fault) faults;          ///< In the order of the text.
    const char *failed_at;
    bool is_starved; ///< It looked at the window's end, so more bytes may change the outcome.
    bool is_too_deep;
} Scanner;

/** Whether `text` starts with a hole. */
static inline bool scan_is_hole(Str text) {
    return text.len >= SHORTEST_HOLE && !text.data[0] &&
           memcmp(text.data, (char[SHORTEST_HOLE]){0}, SHORTEST_HOLE) == 0;
}

static inline bool scan_is_space(char byte) {
    return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

/** Passes any white space. */
static inline const char *scan_space(const char *at) {
    if ((uint8_t)*at > ' ') {
        return at;
    }
    if (*at == ' ' && (uint8_t)at[1] > ' ') {
        return at + 1;
    }
    while (scan_is_space(*at)) {
        // After a line break comes an indentation, which is passed at once.
        unsigned others = lanes_mask((Lanes)(lanes_load(at + 1) != ' '));
        at += 1 + __builtin_ctz(others | 1U << LANES);
    }
    return at;
}

/** The first quote, backslash, control byte or byte outside ASCII from `at` on. */
static inline const char *scan_plain_text(const char *at) {
    for (;; at += LANES) {
        Lanes lanes = lanes_load(at);
        // The subtraction wraps around, which puts the control bytes above all of ASCII.
        Lanes unprintable = (Lanes)((Lanes)(lanes - ' ') >= 0x80 - ' ');
        unsigned found = lanes_mask((Lanes)((lanes == '"') | (lanes == '\\')) | unprintable);
        if (found) {
            return at + __builtin_ctz(found);
        }
    }
}
