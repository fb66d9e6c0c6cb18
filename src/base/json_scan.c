/*
 * Reads the parts of JSON that the inline functions of the header leave: escapes, unusual strings,
 * containers and bare words. Kineto, PyTorch's profiler, writes invalid JSON in known ways. Each is
 * read as it was meant and noted as a Fault, so that the caller can report, repair or reject it:
 *
 *     {"name": "f("x")", "dur": inf, "args": {"path": "a\core", "id": ,}}
 *
 *     "f("x")"   FAULT_QUOTE       "a\core"   FAULT_BACKSLASH     ,}   FAULT_LAST_COMMA
 *     inf        FAULT_BARE_WORD   "id": ,    FAULT_NO_VALUE
 *
 * Unescaped quotes are looked for only with `doubts_quotes`, which a caller sets for a second try.
 */
#include "base/json_scan.h"

#include "base/text.h"

#include <ctype.h>

// The letters that may follow a backslash, and the byte that each stands for.
static const char LETTERS[] = "\"\\bfnrt/";
static const char MEANINGS[] = "\"\\\b\f\n\r\t/";

enum {
    LETTER_COUNT = sizeof LETTERS - 1,
    UNIT_ESCAPE_LENGTH = 6, // As in \u00e9.
    HIGH_SURROGATES = 0xD800,
    LOW_SURROGATES = 0xDC00,
    SURROGATE_BITS = 10,
    REPLACEMENT = 0xFFFD,
};

static void add_character(Buffer *out, uint32_t character) {
    if (character < 0x80) {
        buffer_add_char(out, (char)character);
        return;
    }
    static const uint8_t LEADS[] = {[1] = 0xC0, [2] = 0xE0, [3] = 0xF0};
    int following = 1 + (character >= 0x800) + (character >= 0x10000);
    buffer_add_char(out, (char)(LEADS[following] | character >> 6 * following));
    while (following--) {
        buffer_add_char(out, (char)(0x80 | (character >> 6 * following & 0x3F)));
    }
}

/** Reads the UTF-16 unit of a `\u` escape at the front of `text`, if one is there. */
static bool read_unit(Str text, uint32_t *unit) {
    if (text.len < UNIT_ESCAPE_LENGTH || !str_starts(text, "\\u")) {
        return false;
    }
    *unit = 0;
    for (size_t at = strlen("\\u"); at < UNIT_ESCAPE_LENGTH; at++) {
        uint8_t digit = (uint8_t)text.data[at];
        if (!isxdigit(digit)) {
            return false;
        }
        *unit = *unit * 16 + (uint32_t)(isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10);
    }
    return true;
}

/** The length of the escape that starts `text`, from its backslash; 0 if JSON has none such. */
static size_t json_escape_length(Str text) {
    uint32_t unit;
    if (read_unit(text, &unit)) {
        return UNIT_ESCAPE_LENGTH;
    }
    return text.len >= 2 && memchr(LETTERS, text.data[1], LETTER_COUNT) ? 2 : 0;
}

static bool is_surrogate(uint32_t unit, uint32_t surrogates) {
    return unit >> SURROGATE_BITS == surrogates >> SURROGATE_BITS;
}

/** Adds what the escape at the front of `text` stands for, and returns its length. */
static size_t add_decoded_escape(Buffer *out, Str text) {
    uint32_t unit, low;
    if (read_unit(text, &unit)) {
        if (is_surrogate(unit, HIGH_SURROGATES) &&
            read_unit(str_from(text, UNIT_ESCAPE_LENGTH), &low) &&
            is_surrogate(low, LOW_SURROGATES)) {
            add_character(out, 0x10000 + ((unit - HIGH_SURROGATES) << SURROGATE_BITS) +
                                   (low - LOW_SURROGATES));
            return (size_t)2 * UNIT_ESCAPE_LENGTH;
        }
        bool is_half = is_surrogate(unit, HIGH_SURROGATES) || is_surrogate(unit, LOW_SURROGATES);
        add_character(out, is_half ? REPLACEMENT : unit);
        return UNIT_ESCAPE_LENGTH;
    }
    if (json_escape_length(text)) {
        buffer_add_char(out, MEANINGS[strchr(LETTERS, text.data[1]) - LETTERS]);
        return 2;
    }
    buffer_add_char(out, '\\');
    return 1;
}

void json_add_unescaped(Buffer *out, Str text) {
    for (size_t at; (at = str_find(text, 0, str("\\"))) != NOT_FOUND;) {
        buffer_add(out, (Str){text.data, at});
        text = str_from(text, at + add_decoded_escape(out, str_from(text, at)));
    }
    buffer_add(out, text);
}

// A quote may close a string if what follows it fits the containers that are open: their closing
// brackets, then a comma and the start of another item. But a name such as `f({"a": "b", "c": 1})`
// has quotes that fit too. So the first one is taken before which the string's own quotes and
// brackets pair up, and only if there is none, the first that fits at all. The search stops where
// the next event begins, so that real damage is never taken for a long name.

enum { LONGEST_STRING = 64 << 10, LONGEST_KEY = 128 };

#define EVENT_KEYS "ph cat name pid tid ts dur args id bp s"

/** The byte at `at`. At the window's end, it notes that more input is needed. */
static char peek(Scanner *scanner, const char *at) {
    scanner->is_starved |= at >= scanner->end;
    return *at;
}

/** The key that stands at `at`, with its colon; empty if there is none. */
static Str key_at(Scanner *scanner, const char *at) {
    if (peek(scanner, at) != '"') {
        return (Str){at, 0};
    }
    const char *end = scan_plain_text(at + 1);
    bool is_key = peek(scanner, end) == '"' && end - at <= LONGEST_KEY &&
                  peek(scanner, scan_space(end + 1)) == ':';
    return (Str){at + 1, is_key ? (size_t)(end - at - 1) : 0};
}

/** Whether an item of the container at `depth` can start at `at`. */
static bool item_fits(Scanner *scanner, const char *at, int depth, bool needs_known_key) {
    char next = peek(scanner, at);
    if (scanner->closers[depth - 1] == '}') {
        Str key = key_at(scanner, at);
        return key.len &&
               (!needs_known_key || depth != scanner->event_depth || str_among(key, EVENT_KEYS));
    }
    if (depth == scanner->event_depth - 1) {
        return next == '{' || next == ']';
    }
    return next && strchr("\"{[-0123456789tfn", next);
}

/** Whether a value can end just before `at`. */
static bool end_fits(Scanner *scanner, const char *at, bool needs_known_key) {
    for (int depth = scanner->depth; depth > 0; depth--) {
        at = scan_space(at);
        if (peek(scanner, at) == ',') {
            at = scan_space(at + 1);
            if (peek(scanner, at) != scanner->closers[depth - 1] && at < scanner->end) {
                return item_fits(scanner, at, depth, needs_known_key);
            }
        }
        if (at == scanner->end) {
            return depth < scanner->event_depth; // A file may be cut short after a whole event.
        }
        if (*at++ != scanner->closers[depth - 1]) {
            return false;
        }
    }
    return peek(scanner, scan_space(at)) == '\0';
}

/** The quote that closes the value whose text begins at `start`; NULL if none can. */
static const char *guess_closing_quote(Scanner *scanner, const char *start) {
    const char *first_fit = NULL;
    int quotes = 0, open_brackets = 0;
    bool is_escaped = false, has_bare_quote = false;
    for (const char *at = start; at - start < LONGEST_STRING; at++) {
        char byte = peek(scanner, at);
        Str rest = {at, (size_t)(scanner->end - at)};
        if (!rest.len || scan_is_hole(rest) || (byte == '\n' && quotes)) {
            break;
        }
        if (byte == '"') {
            bool is_paired = quotes % 2 == 0 && open_brackets == 0;
            if (end_fits(scanner, at + 1, has_bare_quote || is_escaped)) {
                if (is_paired || (!has_bare_quote && !is_escaped)) {
                    return at;
                }
                first_fit = first_fit ? first_fit : at;
            }
            if (str_among(key_at(scanner, at), "ph pid traceEvents")) {
                break;
            }
            quotes++;
            has_bare_quote |= !is_escaped;
        }
        open_brackets += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
        is_escaped = byte == '\\' && !is_escaped;
    }
    return first_fit;
}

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
} StringContents;

/** What is unusual in the text between a string's quotes. */
static StringContents inspect_string(Str text) {
    StringContents found = {0};
    const char *end = text.data + text.len;
    for (const char *at = scan_plain_text(text.data); at < end; at = scan_plain_text(at)) {
        size_t escape = *at == '\\' ? json_escape_length((Str){at, (size_t)(end - at)}) : 0;
        if (escape) {
            found.escape = true;
        } else if (*at == '\\') {
            // Before a control byte, it is garbage from a name that the profiler had freed.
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
    const char *end = scanner->doubts_quotes && !is_key ? guess_closing_quote(scanner, start)
                                                        : find_closing_quote(scanner, start);
    if (!end) {
        return scan_fail(scanner, scanner->is_starved ? scanner->end : start);
    }
    Str text = {start, (size_t)(end - start)};
    StringContents found = inspect_string(text);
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
