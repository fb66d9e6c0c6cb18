/**
 * Scans JSON in a window, and reads through the faults with which Kineto writes it. Each function
 * takes where a thing starts and returns where it ends, or NULL if it is not there.
 */
#pragma once

#include "base/json_scanner.h"
#include "base/json_text.h"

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
