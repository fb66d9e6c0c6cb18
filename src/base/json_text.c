#include "base/json_text.h"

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

/** JSON allows DEL and the C1 controls raw, but a terminal may obey them. */
static bool needs_escape(uint32_t character) {
    return character < ' ' || character == '"' || character == '\\' ||
           (character >= 0x7F && character < 0xA0);
}

static void add_escape(Buffer *out, uint32_t character) {
    const char *meaning = memchr(MEANINGS, (int)character, LETTER_COUNT);
    if (meaning) {
        buffer_format(out, "\\%c", LETTERS[meaning - MEANINGS]);
    } else {
        buffer_format(out, "\\u%04x", character);
    }
}

void json_add_quoted(Buffer *out, Str text) {
    buffer_add_char(out, '"');
    size_t plain = 0; // So many bytes at the front of `text` go out as they are.
    while (plain < text.len) {
        uint32_t character = (uint8_t)text.data[plain];
        size_t len = character < 0x80 ? 1 : utf8_decode(str_from(text, plain), &character);
        if (len && !needs_escape(character)) {
            plain += len;
            continue;
        }
        buffer_add(out, (Str){text.data, plain});
        if (len) {
            add_escape(out, character);
        } else {
            add_character(out, REPLACEMENT);
            len = 1;
        }
        text = str_from(text, plain + len);
        plain = 0;
    }
    buffer_add(out, text);
    buffer_add_char(out, '"');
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

size_t json_escape_length(Str text) {
    uint32_t unit;
    if (read_unit(text, &unit)) {
        return UNIT_ESCAPE_LENGTH;
    }
    return text.len >= 2 && memchr(LETTERS, text.data[1], LETTER_COUNT) ? 2 : 0;
}

static bool is_among(uint32_t unit, uint32_t surrogates) {
    return unit >> SURROGATE_BITS == surrogates >> SURROGATE_BITS;
}

/** Adds what the escape at the front of `text` stands for, and returns its length. */
static size_t add_meaning(Buffer *out, Str text) {
    uint32_t unit, low;
    if (read_unit(text, &unit)) {
        if (is_among(unit, HIGH_SURROGATES) &&
            read_unit(str_from(text, UNIT_ESCAPE_LENGTH), &low) && is_among(low, LOW_SURROGATES)) {
            add_character(out, 0x10000 + ((unit - HIGH_SURROGATES) << SURROGATE_BITS) +
                                   (low - LOW_SURROGATES));
            return (size_t)2 * UNIT_ESCAPE_LENGTH;
        }
        bool is_half = is_among(unit, HIGH_SURROGATES) || is_among(unit, LOW_SURROGATES);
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
        text = str_from(text, at + add_meaning(out, str_from(text, at)));
    }
    buffer_add(out, text);
}
