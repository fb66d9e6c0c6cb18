#include "base/json_scan.h"

#include "base/json_quotes.h"
#include "base/text.h"

#include <ctype.h>

const char *scan_fail(Scanner *scanner, const char *at) {
    // A number that stops at "1e+" fails at the "e", so the last few bytes count as the end.
    size_t unfinished = strspn(at, ".eE+-");
    scanner->is_starved |= unfinished <= strlen("e+") && at + unfinished >= scanner->end;
    scanner->failed_at = at;
    return NULL;
}

void scan_note_fault(Scanner *scanner, FaultKind kind, const char *start, const char *end) {
    VEC_PUSH(scanner->arena, scanner->faults,
             (Fault){.kind = kind, .text = {start, (size_t)(end - start)}});
}

/** The first quote from `at` on that no backslash escapes; NULL if a hole or the end is first. */
static const char *find_closing_quote(Scanner *scanner, const char *at) {
    for (; at < scanner->end; at = scan_plain_text(at)) {
        if (*at == '"') {
            return at;
        }
        if (scan_is_hole((Str){at, (size_t)(scanner->end - at)})) {
            return NULL;
        }
        at += *at == '\\' && at[1] ? 2 : 1;
    }
    scanner->is_starved = true;
    return NULL;
}

typedef struct {
    bool escape, bare_quote, bare_backslash, control_byte, high_byte;
} Findings;

/** What is unusual in the text between a string's quotes. */
static Findings look_through(Str text) {
    Findings found = {0};
    const char *end = text.data + text.len;
    for (const char *at = scan_plain_text(text.data); at < end; at = scan_plain_text(at)) {
        size_t escape = *at == '\\' ? json_escape_length((Str){at, (size_t)(end - at)}) : 0;
        if (escape) {
            found.escape = true;
        } else if (*at == '\\') {
            // Before a control byte, it is part of the junk that a freed name leaves.
            found.bare_backslash |= (uint8_t)at[1] >= ' ';
        } else {
            found.bare_quote |= *at == '"';
            found.control_byte |= (uint8_t)*at < ' ';
            found.high_byte |= (uint8_t)*at >= 0x80;
        }
        at += escape ? escape : 1;
    }
    return found;
}

const char *scan_unusual_string(Scanner *scanner, const char *at, bool is_key, Token *token) {
    const char *start = at + 1;
    const char *end = scanner->doubts_quotes && !is_key ? quotes_find_end(scanner, start)
                                                        : find_closing_quote(scanner, start);
    if (!end) {
        return scan_fail(scanner, scanner->is_starved ? scanner->end : start);
    }
    Str text = {start, (size_t)(end - start)};
    Findings found = look_through(text);
    if (found.bare_quote) {
        scan_note_fault(scanner, FAULT_QUOTE, start, end);
    } else if (found.bare_backslash) {
        scan_note_fault(scanner, FAULT_BACKSLASH, start, end);
    } else if (found.control_byte || (found.high_byte && !utf8_valid(text))) {
        scan_note_fault(scanner, FAULT_ODD_BYTES, start, end);
    }
    // A writer that left one quote or backslash bare escaped none: `a\new\core` has no line break.
    bool is_literal = found.bare_quote || found.bare_backslash;
    *token = (Token){.text = text, .is_string = true, .has_escapes = found.escape && !is_literal};
    return end + 1;
}

static const char *scan_container(Scanner *scanner, const char *at) {
    char closer = *at == '{' ? '}' : ']';
    at = scan_open(scanner, at);
    while (at && *at != closer) {
        Token ignored;
        if (closer == '}') {
            at = scan_key(scanner, at, &ignored);
        }
        at = at ? scan_value(scanner, at, &ignored) : NULL;
        at = at ? scan_next(scanner, at, closer) : NULL;
    }
    return scan_close(scanner, at);
}

static const char *scan_word(Scanner *scanner, const char *at) {
    const char *end = at + (*at == '-');
    while (isalpha((uint8_t)*end) || *end == '/') {
        end++;
    }
    scanner->is_starved |= end == scanner->end;
    Str word = {at, (size_t)(end - at)};
    if (str_among(word, "true false null")) {
        return end;
    }
    if (str_among(word, "inf -inf nan -nan NaN Infinity -Infinity N/A")) {
        scan_note_fault(scanner, FAULT_BARE_WORD, at, end);
        return end;
    }
    return scan_fail(scanner, at);
}

const char *scan_other_value(Scanner *scanner, const char *at) {
    if (*at == '{' || *at == '[') {
        return scan_container(scanner, at);
    }
    if (*at == ',' ||
        (*at == '}' && scanner->depth && scanner->closers[scanner->depth - 1] == '}')) {
        scan_note_fault(scanner, FAULT_NO_VALUE, at, at);
        return at;
    }
    return scan_word(scanner, at);
}
