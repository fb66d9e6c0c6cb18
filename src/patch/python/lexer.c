// A recursive descent over brackets, strings and the fields of f-strings, which can hold each
// other. Every step moves forward, and every scan stops at the NUL after the text. The recursion is
// as deep as the brackets are, which MOST_OPEN_BRACKETS limits.
#include "patch/python/lexer.h"

#include "base/lanes.h"
#include "base/text.h"

enum { MOST_OPEN_BRACKETS = 200 }; // CPython's limit

__extension__ const bool WORD_BYTES[256] = {
    ['0' ... '9'] = true, ['A' ... 'Z'] = true,   ['_'] = true,
    ['a' ... 'z'] = true, [0x80 ... 0xFF] = true,
};

typedef struct {
    size_t start;
    char mark;
    bool triple, raw, formatted;
} Quote;

static bool scan_code(Lexer *lexer, int depth);

static void blank(Lexer *lexer, size_t count) {
    memset(lexer->code + lexer->at, ' ', count);
    lexer->at += count;
}

static size_t line_break_length(const char *code) {
    if (code[0] == '\r' && code[1] == '\n') {
        return 2;
    }
    return is_line_break(code[0]) ? 1 : 0;
}

void lexer_skip_comment(Lexer *lexer) {
    blank(lexer, strcspn(lexer->code + lexer->at, "\r\n"));
}

bool lexer_skip_continuation(Lexer *lexer) {
    size_t len = line_break_length(lexer->code + lexer->at + 1);
    if (len == 0 || lexer->code[lexer->at + 1 + len] == '\0') {
        return FAIL_HERE(lexer, lexer->at, "a backslash that does not continue a line");
    }
    blank(lexer, 1 + len);
    return true;
}

bool lexer_check_conflict(Lexer *lexer) {
    const char *line = lexer->code + lexer->at;
    char mark = line[0];
    if ((mark == '<' || mark == '=' || mark == '>' || mark == '|') &&
        strspn(line, (char[]){mark, '\0'}) >= 7) {
        return FAIL_AT(lexer->error, lexer->text, lexer->at, "resolve the merge first",
                       "a merge conflict marker");
    }
    return true;
}

static Quote open_quote(Lexer *lexer) {
    const char *code = lexer->code;
    size_t at = lexer->at;
    Quote quote = {.start = at, .mark = code[at]};
    quote.triple = code[at + 1] == quote.mark && code[at + 2] == quote.mark;
    lexer->at += quote.triple ? 3 : 1;

    char prefix[4] = {0}; // Backwards and in lower case; three letters are no prefix.
    for (size_t i = 0; i < 3 && i < at && is_word_byte(code[at - 1 - i]); i++) {
        prefix[i] = (char)(code[at - 1 - i] | 0x20);
    }
    quote.formatted = prefix[0] && str_among(str(prefix), "f fr rf t tr rt");
    quote.raw = quote.formatted && prefix[1];
    return quote;
}

static void skip_escape(Lexer *lexer, Quote quote) {
    const char *next = lexer->code + lexer->at + 1;
    size_t len = 1; // Of what the backslash takes with it.
    if (*next == '\0' || (quote.formatted && (*next == '{' || *next == '}'))) {
        len = 0;
    } else if (is_line_break(*next)) {
        len = line_break_length(next);
    } else if (quote.formatted && !quote.raw && next[0] == 'N' && next[1] == '{') {
        len = strcspn(next, "}\r\n'\"");
        if (next[len] == '}') {
            len++;
        }
    }
    blank(lexer, 1 + len);
}

static bool enter_bracket(Lexer *lexer, int depth) {
    if (depth >= MOST_OPEN_BRACKETS) {
        return FAIL_HERE(lexer, lexer->at, "more than %d open brackets", MOST_OPEN_BRACKETS);
    }
    lexer->at++;
    return true;
}

/** Scans `{expression:spec}` in an f-string. As in Python 3.12, the expression is any code. */
static bool scan_field(Lexer *lexer, Quote quote, int depth) {
    size_t start = lexer->at;
    if (!enter_bracket(lexer, depth) || !scan_code(lexer, depth + 1)) {
        return false;
    }
    bool in_spec = lexer->code[lexer->at] == ':';
    if (in_spec) {
        lexer->at++;
    }
    for (char byte; (byte = lexer->code[lexer->at]) != '}';) {
        if (!in_spec || byte == '\0' || (byte == quote.mark && !quote.triple)) {
            return FAIL_HERE(lexer, start, "this '{' in an f-string is never closed");
        }
        if (byte == '\\') {
            skip_escape(lexer, quote);
        } else if (byte != '{') {
            blank(lexer, 1);
        } else if (!scan_field(lexer, quote, depth + 1)) {
            return false;
        }
    }
    lexer->at++;
    return true;
}

static bool scan_string(Lexer *lexer, int depth) {
    Quote quote = open_quote(lexer);
    // In a plain string the list ends before the braces.
    char stops[] = {quote.mark, '\\', '\r', '\n', quote.formatted ? '{' : '\0', '}', '\0'};
    for (;;) {
        blank(lexer, strcspn(lexer->code + lexer->at, stops));
        const char *here = lexer->code + lexer->at;
        if (*here == quote.mark && (!quote.triple || (here[1] == *here && here[2] == *here))) {
            lexer->at += quote.triple ? 3 : 1;
            return true;
        }
        if (*here == '\0' || (is_line_break(*here) && !quote.triple)) {
            return FAIL_HERE(lexer, quote.start, "this string is never closed");
        }
        if (*here == '\\') {
            skip_escape(lexer, quote);
        } else if (*here != '{' && *here != '}') {
            blank(lexer, 1);
        } else if (here[1] == *here) {
            blank(lexer, 2);
        } else if (*here == '}') {
            return FAIL_HERE(lexer, lexer->at, "a single '}' in an f-string");
        } else if (!scan_field(lexer, quote, depth)) {
            return false;
        }
    }
}

static char closer_of(char opener) {
    if (opener == '(') {
        return ')';
    }
    return opener == '[' ? ']' : '}';
}

static bool scan_brackets(Lexer *lexer, int depth) {
    size_t start = lexer->at;
    char opener = lexer->code[start];
    char closer = closer_of(opener);
    if (!enter_bracket(lexer, depth)) {
        return false;
    }
    while (scan_code(lexer, depth + 1)) {
        char stop = lexer->code[lexer->at];
        if (stop == '\0' || stop == ';') {
            return FAIL_HERE(lexer, start, "this '%c' is never closed", opener);
        }
        if (stop != ':' && stop != closer) {
            return FAIL_HERE(lexer, lexer->at, "this '%c' does not close the '%c' on line %zu",
                             stop, opener, text_line_of(lexer->text, start));
        }
        lexer->at++;
        if (stop == closer) {
            return true;
        }
    }
    return false;
}

/** The lanes whose byte is from `first` to `last`. Smaller bytes wrap around and so are too large.
 */
static inline Lanes lanes_between(Lanes bytes, uint8_t first, uint8_t last) {
    return (Lanes)((Lanes)(bytes - first) <= (uint8_t)(last - first));
}

/** Skips what means nothing to the lexer: spaces, names, numbers and most operators. */
static inline const char *skip_plain(const char *code) {
    for (;; code += LANES) {
        Lanes bytes = lanes_load(code);
        Lanes folded = bytes | 0x20; // Turns [ into { and ] into }.

        Lanes found = (Lanes)(bytes < ' ');       // NUL, tabs, line breaks and other controls
        found |= lanes_between(bytes, '"', '$');  // " # $
        found |= lanes_between(bytes, '\'', ')'); // ' ( )
        found |= (Lanes)((bytes | 1) == ';');     // : ;
        found |= (Lanes)(folded == '{');          // [ {
        found |= (Lanes)(folded == '}');          // ] }
        found |= (Lanes)(bytes == '\\');          // A continuation.
        // These three, like $, are errors outside strings and comments.
        found |= (Lanes)((bytes == '?') | (bytes == '`') | (bytes == 0x7F));

        unsigned special = lanes_mask(found);
        if (special) {
            return code + __builtin_ctz(special);
        }
    }
}

/** Advances to a `:`, `;`, closing bracket or the end; outside brackets, to a line break too. */
static bool scan_code(Lexer *lexer, int depth) {
    for (bool ok = true; ok;) {
        const char *here = skip_plain(lexer->code + lexer->at);
        lexer->at = (size_t)(here - lexer->code);
        switch (*here) {
        case '\0':
        case ':':
        case ';':
        case ')':
        case ']':
        case '}':
            return true;
        case '\r':
        case '\n':
            if (depth == 0) {
                return true;
            }
            lexer->code[lexer->at++] = ' ';
            ok = lexer->code[lexer->at] == ' ' || lexer_check_conflict(lexer);
            break;
        case '(':
        case '[':
        case '{':
            ok = scan_brackets(lexer, depth);
            break;
        case '"':
        case '\'':
            ok = scan_string(lexer, depth);
            break;
        case '\t':
        case '\f':
            lexer->at++;
            break;
        case '#':
            lexer_skip_comment(lexer);
            break;
        case '\\':
            ok = lexer_skip_continuation(lexer);
            break;
        default:
            return FAIL_AT(lexer->error, lexer->text, lexer->at, "name a Python source file",
                           "a character that Python does not allow (0x%02x)", (uint8_t)*here);
        }
    }
    return false;
}

bool lexer_scan(Lexer *lexer) {
    if (!scan_code(lexer, 0)) {
        return false;
    }
    char stop = lexer->code[lexer->at];
    if (stop == ')' || stop == ']' || stop == '}') {
        return FAIL_HERE(lexer, lexer->at, "this '%c' closes nothing", stop);
    }
    return true;
}
