// A quote may close a string if what follows it fits the containers that are open: their closing
// brackets, then a comma and the start of another item. But a name such as `f({"a": "b", "c": 1})`
// has quotes that fit too. So the first one is taken before which the string's own quotes and
// brackets pair up, and only if there is none, the first that fits at all. The search stops where
// the next event begins, so that real damage is never taken for a long name.
#include "base/json_quotes.h"

enum { LONGEST_STRING = 64 << 10, LONGEST_KEY = 128 };

#define EVENT_KEYS "ph cat name pid tid ts dur args id bp s"

/** The byte at `at`. If that is the window's end, the outcome is marked as open. */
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

const char *quotes_find_end(Scanner *scanner, const char *start) {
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
