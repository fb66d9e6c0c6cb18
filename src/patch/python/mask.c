// Each mask swaps single bytes, so offsets in the tree are offsets in the file, and a node's text
// is always read from the file. Only the masks of unpacking change the kind of a node.
#include "patch/python/mask.h"

#include "patch/python/lexer.h"
#include "patch/python/words.h"

/** The grammar takes `print >> x` and `exec x` for Python 2, and `type(x).y = z` for an alias. */
static void mask_soft_keywords(char *code, size_t len) {
    for (size_t at = 0; at < len; at++) {
        Str word = word_leading((Str){code + at, len - at});
        bool is_plain_name = str_is(word, "print") || str_is(word, "exec");
        if (str_is(word, "type")) {
            const char *after = word.data + word.len;
            is_plain_name = !is_word_byte(after[strspn(after, " \t\f")]); // Not `type X = ...`.
        }
        if (is_plain_name) {
            code[at] = '_';
        }
        at += word.len;
    }
}

/** Advances to the next byte of `stops` outside brackets, or to `len`. */
static size_t next_outside_brackets(const char *code, size_t at, size_t len, const char *stops) {
    for (int depth = 0; at < len && (depth || !strchr(stops, code[at])); at++) {
        depth += bracket_step(code[at]);
    }
    return at;
}

/**
 * Outside brackets the grammar knows `*` only as part of a target. So in a value it rejects
 * `a, *[b]`, and reads `a, *b[1:]` in either of two ways. `+` gives the right shape.
 */
static void mask_unpacking_in_values(char *code, size_t len) {
    for (size_t start = 0, end; start < len; start = end + 1) {
        end = next_outside_brackets(code, start, len, "=:;\n");
        Str part = str_trim((Str){code + start, end - start});
        Str keyword = word_leading(part);
        bool returned = str_is(keyword, "return") || str_is(keyword, "yield");
        bool assigned =
            start > 0 && code[start - 1] == '=' && (end == len || strchr(";\n", code[end]));
        if ((!returned && !assigned) || str_contains(part, "lambda")) {
            continue;
        }
        for (size_t at = (size_t)(part.data - code) + (returned ? keyword.len : 0); at < end;
             at = next_outside_brackets(code, at, end, ",") + 1) {
            at += strspn(code + at, " \t");
            if (at < end && code[at] == '*' && code[at + 1] != '*') {
                code[at] = '+';
            }
        }
    }
}

void mask_non_ascii(char *code, size_t len) {
    for (size_t at = 0; at < len; at++) {
        if (code[at] & 0x80) {
            code[at] = 'Z'; // No keyword or prefix has one, and a lone `_` would be a wildcard.
        }
    }
}

void mask_names(char *code, size_t len) {
    mask_non_ascii(code, len);
    mask_soft_keywords(code, len);
}

void mask_hazards(char *code, size_t len) {
    mask_names(code, len);
    if (memchr(code, '*', len)) {
        mask_unpacking_in_values(code, len);
    }
}

bool star_unpacks(Str code, size_t at) {
    char next = code_byte_after(code, at + 1);
    if (next == '*' || next == ',' || next == ')') {
        return false;
    }
    size_t end = at;
    while (end > 0 && strchr(" \t\f", code.data[end - 1])) {
        end--;
    }
    Str word = word_trailing((Str){code.data, end});
    return end == 0 || strchr("([{,=:;\n", code.data[end - 1]) ||
           str_among(word, "return yield in for");
}

bool mask_all_unpacking(char *code, size_t len) {
    Str whole = {code, len};
    bool masked = false;
    for (size_t at = 0; at < len; at++) {
        // Before a name the grammar accepts a `*`, which may be that of a target.
        if (code[at] == '*' && star_unpacks(whole, at) &&
            !is_identifier(word_leading(str_trim(str_from(whole, at + 1))))) {
            code[at] = '+';
            masked = true;
        }
    }
    return masked;
}
