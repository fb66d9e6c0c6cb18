/**
 * Scans JSON, and tolerates the faults with which Kineto writes it. Each function
 * takes where a thing starts and returns where it ends, or NULL if it is not there.
 */
#pragma once

#include "base/lanes.h"
#include "base/str.h"

enum {
    DEEPEST_JSON = 128,
    /** So many NULs must follow the text: a scan reads a vector at a time, and stops at them. */
    JSON_PADDING = 32,
    /** So many NULs are a hole, a part of the file that was never written. */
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
    const char *end; ///< Of the window: the part of the input that is in memory.
    /** Allow for unescaped quotes: one ends a string only if valid JSON follows it. */
    bool doubts_quotes;
    int depth;
    char closers[DEEPEST_JSON]; ///< The bracket that each open container waits for.
    int event_depth;            ///< The depth inside an event, where the keys are known; or 0.
    VEC(Fault) faults;          ///< In the order of the text.
    const char *failed_at;
    bool is_starved; ///< It looked at the window's end, so more bytes may change the outcome.
    bool is_too_deep;
} Scanner;

/** Whether `text` starts with a hole: SHORTEST_HOLE NULs or more. */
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

/** Adds what stands between a string's quotes. A backslash that starts no escape stays. */
void json_add_unescaped(Buffer *out, Str text);

static inline bool json_is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

/** The first byte from `at` on that is no digit. */
static inline const char *json_digits_end(const char *at) {
    while (json_is_digit(*at)) {
        at++;
    }
    return at;
}

/** The end of the number at `at`, in a text that ends with a NUL; `at` itself if there is none. */
static inline const char *json_number_end(const char *at) {
    const char *digits = at + (*at == '-');
    if (!json_is_digit(*digits)) {
        return at;
    }
    const char *end = *digits == '0' ? digits + 1 : json_digits_end(digits);
    if (*end == '.' && json_is_digit(end[1])) {
        end = json_digits_end(end + 1);
    }
    if (*end == 'e' || *end == 'E') {
        const char *exponent = end + 1 + (end[1] == '+' || end[1] == '-');
        if (json_is_digit(*exponent)) {
            end = json_digits_end(exponent);
        }
    }
    return end;
}

/** A value as it is written; for a string, what stands between its quotes. */
typedef struct {
    Str text;
    bool is_string;
    bool has_escapes;
} Token;

/** Notes that the text is wrong at `at`, and returns NULL. */
const char *scan_fail(Scanner *scanner, const char *at);

void scan_note_fault(Scanner *scanner, FaultKind kind, const char *start, const char *end);

/** Serves scan_string, for all but plain ASCII. */
const char *scan_unusual_string(Scanner *scanner, const char *at, bool is_key, Token *token);

static inline const char *scan_string(Scanner *scanner, const char *at, bool is_key, Token *token) {
    const char *stop = scan_plain_text(at + 1);
    if (*stop != '"' || scanner->doubts_quotes) {
        return scan_unusual_string(scanner, at, is_key, token);
    }
    *token = (Token){.text = {at + 1, (size_t)(stop - at - 1)}, .is_string = true};
    return stop + 1;
}

/** Passes a key, its colon and the space up to its value. */
static inline const char *scan_key(Scanner *scanner, const char *at, Token *key) {
    if (*at != '"') {
        return scan_fail(scanner, at);
    }
    at = scan_string(scanner, at, true, key);
    if (!at) {
        return NULL;
    }
    at = scan_space(at);
    return *at == ':' ? scan_space(at + 1) : scan_fail(scanner, at);
}

/** Serves scan_value: an object, an array, a word, or the place where a value is missing. */
const char *scan_other_value(Scanner *scanner, const char *at);

static inline const char *scan_value(Scanner *scanner, const char *at, Token *token) {
    if (*at == '"') {
        return scan_string(scanner, at, false, token);
    }
    const char *end = json_number_end(at);
    if (end == at) {
        end = scan_other_value(scanner, at);
    }
    *token = (Token){.text = {at, end ? (size_t)(end - at) : 0}};
    return end;
}

/** Enters the container at `at`, and returns its first item or its closing bracket. */
static inline const char *scan_open(Scanner *scanner, const char *at) {
    if (scanner->depth == DEEPEST_JSON) {
        scanner->is_too_deep = true;
        scanner->depth++; // For scan_close to undo.
        return scan_fail(scanner, at);
    }
    scanner->closers[scanner->depth++] = *at == '{' ? '}' : ']';
    return scan_space(at + 1);
}

/** From the end of an item, goes to the next one or to the closing bracket. */
static inline const char *scan_next(Scanner *scanner, const char *at, char closer) {
    at = scan_space(at);
    if (*at != ',') {
        return *at == closer ? at : scan_fail(scanner, at);
    }
    const char *next = scan_space(at + 1);
    if (*next == closer) {
        scan_note_fault(scanner, FAULT_LAST_COMMA, at, at + 1);
    }
    return next;
}

/** Leaves the container whose closing bracket is at `at`, unless that is NULL. */
static inline const char *scan_close(Scanner *scanner, const char *at) {
    scanner->depth--;
    return at ? at + 1 : NULL;
}

/** What a token stands for. If that is not its own text, it is put in `arena`. */
static inline Str token_text(Arena *arena, Token token) {
    if (!token.has_escapes) {
        return token.text;
    }
    Buffer text = {.arena = arena};
    json_add_unescaped(&text, token.text);
    return buffer_str(&text);
}
