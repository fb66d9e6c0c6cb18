#include "trace/read/decimal.h"

#include "base/json_scan.h"

enum { SAFE_DIGITS = 19 }; // So many cannot overflow a uint64_t.

/** Drops and returns the digits at the front of `text`. */
static Str take_digits(Str *text) {
    size_t len = 0;
    while (len < text->len && json_is_digit(text->data[len])) {
        len++;
    }
    Str digits = {text->data, len};
    *text = str_from(*text, len);
    return digits;
}

static bool take_byte(Str *text, char byte) {
    bool is_there = text->len && text->data[0] == byte;
    *text = str_from(*text, is_there);
    return is_there;
}

/** Reads all of what follows the digits, which may be nothing. */
static bool read_exponent(Str text, int64_t *exponent) {
    *exponent = 0;
    if (!text.len) {
        return true;
    }
    if (!take_byte(&text, 'e') && !take_byte(&text, 'E')) {
        return false;
    }
    take_byte(&text, '+');
    return str_to_int(text, exponent);
}

/** The digit at `index` of the two runs together, with zeros after them. */
static unsigned digit_at(Str whole, Str fraction, size_t index) {
    if (index < whole.len) {
        return (unsigned)(whole.data[index] - '0');
    }
    index -= whole.len;
    return index < fraction.len ? (unsigned)(fraction.data[index] - '0') : 0;
}

bool decimal_read(Str text, int shift, int64_t *number) {
    bool is_negative = take_byte(&text, '-');
    Str whole = take_digits(&text);
    Str fraction = take_byte(&text, '.') ? take_digits(&text) : (Str){0};
    int64_t exponent;
    if (!whole.len || !read_exponent(text, &exponent)) {
        return false;
    }
    // The result is the digits before the shifted point, and the one after it rounds.
    int64_t point = (int64_t)whole.len + shift + exponent;
    int64_t last_useful = (int64_t)(whole.len + fraction.len) + SAFE_DIGITS;
    uint64_t value = 0;
    for (int64_t index = 0; index < point && index <= last_useful; index++) {
        if (value > LARGEST_DECIMAL / 10) {
            return false;
        }
        value = value * 10 + digit_at(whole, fraction, (size_t)index);
    }
    value += point >= 0 && digit_at(whole, fraction, (size_t)point) >= 5;
    if (value > LARGEST_DECIMAL) {
        return false;
    }
    *number = is_negative ? -(int64_t)value : (int64_t)value;
    return true;
}
