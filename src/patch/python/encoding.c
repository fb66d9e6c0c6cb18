// The file is never decoded. All that matters is whether an ASCII byte is always an ASCII
// character, and the `coding:` comment on the first two lines (PEP 263) tells that.
#include "patch/python/encoding.h"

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
    if (encoding != ENCODING_TWO_BYTE && encoding != ENCODING_SHIFT_JIS) {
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
