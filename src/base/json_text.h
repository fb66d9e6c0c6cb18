/** How JSON spells strings and numbers. */
#pragma once

#include "base/str.h"

/** Adds `text` in quotes, safe for a terminal, with U+FFFD for each byte that is not UTF-8. */
void json_add_quoted(Buffer *out, Str text);

/** The length of the escape that starts `text`, from its backslash; 0 if JSON has none such. */
size_t json_escape_length(Str text);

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
