/**
 * A mangled name (Itanium C++ ABI) spells each identifier as its length and its letters. We pick
 * those out and step over all else, so types that a demangler does not know yet, such as `DF16b`,
 * do no harm. The only difficulty is to tell a length from the other numbers.
 */
#include "trace/model/symbol.h"

#include <ctype.h>

/** The byte at an offset, or NUL past the end. */
static int byte_at(Str text, size_t at) {
    return at < text.len ? (uint8_t)text.data[at] : 0;
}

static size_t digits_end(Str text, size_t at) {
    while (isdigit(byte_at(text, at))) {
        at++;
    }
    return at;
}

static Str word_at(Str text, size_t at) {
    size_t end = at;
    while (isalnum(byte_at(text, end)) || byte_at(text, end) == '_') {
        end++;
    }
    return str_slice(text, (Span){at, end});
}

/** The length of the code that `rest` starts with, together with any number that is part of it. */
static size_t code_length(Str rest) {
    int first = byte_at(rest, 0), second = byte_at(rest, 1);
    if (first == 'L' && islower(second)) { // A literal: `Li128E`, or `Lin1E` for -1.
        return digits_end(rest, byte_at(rest, 2) == 'n' ? 3 : 2);
    }
    if (str_starts(rest, "DF") || str_starts(rest, "Dv")) { // A float or a vector: `DF16b`.
        return digits_end(rest, 2);
    }
    if (first == 'S' || first == 'T' || first == 'A') { // A reference back, or an array: `S1B_`.
        size_t end = 1;
        while (isdigit(byte_at(rest, end)) || isupper(byte_at(rest, end))) {
            end++;
        }
        return byte_at(rest, end) == '_' ? end + 1 : 1;
    }
    if (first == 'E') { // A lambda's number, `E0_`, or an enum's value, `E7E`, but not `E5Embed`.
        size_t end = digits_end(rest, 1);
        int next = byte_at(rest, end);
        if (next == '_' || (next == 'E' && !islower(byte_at(rest, end + 1)))) {
            return end;
        }
    }
    return 1;
}

static void read_mangled(Str rest, Symbol *symbol) {
    bool is_nested = str_starts(rest, "N"), in_function = false;
    while (rest.len && symbol->count < MOST_IDENTIFIERS) {
        int64_t length;
        if (!str_take_number(&rest, &length)) {
            in_function |= rest.data[0] == 'Z'; // What follows is local to a function.
            rest = str_from(rest, code_length(rest));
            continue;
        }
        Str text = word_at(rest, 0);
        if (length == 0 || (size_t)length > text.len) {
            continue;
        }
        text.len = (size_t)length;
        rest = str_from(rest, text.len);
        // An `L` before a name says that it is static.
        bool is_scope = isdigit(byte_at(rest, str_starts(rest, "L") ? 1 : 0)) &&
                        (is_nested || symbol->count > 0);
        if (!is_scope && symbol->function == NOT_FOUND) {
            symbol->function = symbol->count;
        }
        symbol->identifiers[symbol->count++] = (Identifier){
            .text = text,
            .is_scope = is_scope,
            .is_template = str_starts(rest, "I"),
            .is_function = in_function && !is_scope,
        };
        in_function &= is_scope;
    }
}

/** The function's name is the last one outside all brackets before the list of parameters. */
static void read_demangled(Str name, Symbol *symbol) {
    int angles = 0, parentheses = 0;
    for (size_t at = 0; at < name.len && symbol->count < MOST_IDENTIFIERS;) {
        Str word = word_at(name, at), after = str_from(name, at + word.len);
        bool is_outside = angles == 0 && parentheses == 0;
        if (word.len) {
            if (is_outside) {
                symbol->function = symbol->count;
            }
            if (is_outside || !isdigit(byte_at(word, 0))) {
                symbol->identifiers[symbol->count++] = (Identifier){
                    .text = word,
                    .is_scope = str_starts(after, "::"),
                    .is_template = str_starts(after, "<"),
                    .is_function = str_starts(after, "(") && !str_among(word, "lambda operator"),
                };
            }
            at += word.len;
        } else if (str_take(&after, "(anonymous namespace)") || str_take(&after, "<unnamed>")) {
            at = name.len - after.len;
        } else if (is_outside && name.data[at] == '(') {
            return;
        } else {
            char byte = name.data[at++];
            parentheses += (byte == '(') - (byte == ')');
            if (parentheses == 0) { // In `<(a > b)>` the first `>` closes nothing.
                angles += (byte == '<') - (byte == '>');
            }
        }
    }
}

/** In C++ a bracket follows a name directly, unlike in "Memcpy HtoD (Pageable -> Device)". */
static bool is_demangled(Str name) {
    for (size_t at = 1; at < name.len; at++) {
        if ((name.data[at] == '(' || name.data[at] == '<') && name.data[at - 1] != ' ') {
            return true;
        }
    }
    return false;
}

bool symbol_read(Str name, Symbol *symbol) {
    symbol->count = 0;
    symbol->function = NOT_FOUND;
    if (str_take(&name, "_Z")) {
        read_mangled(name, symbol);
    } else if (is_demangled(name)) {
        read_demangled(name, symbol);
    }
    return symbol->function != NOT_FOUND;
}
