// Finds where a statement ends, and on the way blanks all that is not code, keeping every offset:
//
//     log(f"got {n}",  # why
//         x); y = 1
//
// becomes `log(f"    {n}",            x)`, on one line, and lexer_scan stops at the `;`.
//
// It is a recursive descent over brackets, strings and the fields of f-strings, which can hold each
// other. Every step moves forward, and every scan stops at the NUL after the text. The recursion is
// as deep as the brackets are, which MOST_OPEN_BRACKETS limits.
//
// The file is never decoded. All that matters is whether an ASCII byte is always an ASCII
// character, and the `coding:` comment on the first two lines (PEP 263) tells that.
#include "patch/python/lexer.h"

#include "base/lanes.h"
#include "base/text.h"

#include <ctype.h>

#define SAVE_AS_UTF8 "save the file as UTF-8"

/** The name after `coding:` or `coding=` in a comment, lower case and without punctuation. */
static bool read_cookie(Str comment, char *name, size_t size) {
    for (size_t at = 0; (at = str_find(comment, at, str("coding"))) != NOT_FOUND; at++) {
        Str rest = str_from(comment, at + strlen("coding"));
        if (!str_take(&rest, ":") && !str_take(&rest, "=")) {
            continue;
        }
        rest = str_trim(rest);
        size_t len = 0;
        for (size_t i = 0; i < rest.len && len + 1 < size; i++) {
            unsigned char byte = (unsigned char)rest.data[i];
            if (isalnum(byte)) {
                name[len++] = (char)tolower(byte);
            } else if (!strchr("-_.", byte)) {
                break;
            }
        }
        name[len] = '\0';
        if (len) {
            return true;
        }
    }
    return false;
}

static bool starts_with_any(const char *name, const char *prefixes) {
    for (Str rest = str(prefixes); rest.len;) {
        Str prefix = str_cut(&rest, ' ');
        if (strncmp(name, prefix.data, prefix.len) == 0) {
            return true;
        }
    }
    return false;
}

/** False if the encoding is not ASCII-compatible. */
static bool classify(const char *name, Encoding *encoding) {
    if (starts_with_any(name, "utf8 u8 cp65001") || same(name, "utf")) {
        *encoding = ENCODING_UTF8;
    } else if (starts_with_any(name, "shiftjis sjis csshiftjis cp932 932 ms932 mskanji")) {
        *encoding = ENCODING_SHIFT_JIS;
    } else if (starts_with_any(name, "gb cp936 936 ms936 big5 csbig5 hkscs cp950 950 ms950 cp949 "
                                     "949 ms949 uhc johab cp1361 ms1361")) {
        *encoding = ENCODING_TWO_BYTE;
    } else {
        *encoding = ENCODING_EXTENDED;
    }
    return !starts_with_any(name, "utf16 utf32 utf7 u16 u32 u7 unicode rawunicode iso2022 "
                                  "csiso2022 hz idna punycode rot13 ebcdic") &&
           !str_among(str(name), "cp037 cp273 cp424 cp500 cp875 cp1026 cp1140");
}

bool encoding_detect(Str text, Encoding *encoding, Error *error) {
    if (str_starts(text, "\xFF\xFE") || str_starts(text, "\xFE\xFF")) {
        return FAIL(error, SAVE_AS_UTF8, "the file is UTF-16, which Python cannot run");
    }
    if (text.len && memchr(text.data, '\0', text.len)) {
        return FAIL(error, "name a Python source file, saved as UTF-8",
                    "the file has NUL bytes: it is binary or UTF-16");
    }
    *encoding = ENCODING_UTF8;
    size_t at = 0;
    for (int number = 1; number <= 2; number++, at = line_next(text, at)) {
        Str line = str_trim(str_slice(text, (Span){at, line_end(text, at)}));
        char name[32];
        if (line.len && line.data[0] != '#') {
            break;
        }
        if (read_cookie(line, name, sizeof name)) {
            return classify(name, encoding) ||
                   FAIL_AT(error, text, at, SAVE_AS_UTF8, "the encoding %s is not ASCII-compatible",
                           name);
        }
    }
    return true;
}

void encoding_mask_trail_bytes(Encoding encoding, char *code, size_t len) {
    if (!encoding_has_ascii_trail_bytes(encoding)) {
        return;
    }
    for (size_t at = 0; at + 1 < len; at++) {
        uint8_t byte = (uint8_t)code[at];
        // Shift JIS has one-byte characters above ASCII too. No second byte is below `0`.
        bool alone =
            encoding == ENCODING_SHIFT_JIS && ((byte >= 0xA0 && byte < 0xE0) || byte > 0xFC);
        if (byte > 0x80 && !alone && (uint8_t)code[at + 1] >= '0') {
            code[++at] |= (char)0x80;
        }
    }
}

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

/** The lanes whose byte is from `first` to `last`. Smaller bytes wrap around to large ones. */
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
