#include "base/text.h"

#include <assert.h>

size_t line_start(Str text, size_t offset) {
    while (offset > 0 && !is_line_break(text.data[offset - 1])) {
        offset--;
    }
    return offset;
}

size_t line_end(Str text, size_t offset) {
    while (offset < text.len && !is_line_break(text.data[offset])) {
        offset++;
    }
    return offset;
}

size_t line_next(Str text, size_t offset) {
    offset = line_end(text, offset);
    if (offset == text.len) {
        return offset;
    }
    return offset + (str_starts(str_from(text, offset), "\r\n") ? 2 : 1);
}

Str line_indent(Str text, size_t offset) {
    size_t start = line_start(text, offset);
    Span indent = {.start = start, .end = start};
    while (indent.end < offset && (text.data[indent.end] == ' ' || text.data[indent.end] == '\t')) {
        indent.end++;
    }
    return str_slice(text, indent);
}

const char *text_line_ending(Str text) {
    text.len = line_start(text, text.len);
    if (str_ends(text, "\r\n")) {
        return "\r\n";
    }
    return str_ends(text, "\r") ? "\r" : "\n";
}

bool text_ends_open(Str text) {
    return text.len && !is_line_break(text.data[text.len - 1]);
}

Str text_reflow(Arena *arena, Str text, const char *ending) {
    Buffer out = {.arena = arena};
    for (size_t at = 0; at < text.len; at = line_next(text, at)) {
        size_t end = line_end(text, at);
        buffer_add(&out, str_slice(text, (Span){at, end}));
        buffer_add(&out, str(end < text.len ? ending : ""));
    }
    return buffer_str(&out);
}

static size_t count_byte(Str text, char byte) {
    size_t count = 0;
    // Blocks of a fixed, small size let the compiler count in vector lanes.
    for (; text.len >= 128; text = str_from(text, 128)) {
        uint8_t in_block = 0;
        for (size_t i = 0; i < 128; i++) {
            in_block += text.data[i] == byte;
        }
        count += in_block;
    }
    for (size_t i = 0; i < text.len; i++) {
        count += text.data[i] == byte;
    }
    return count;
}

size_t cursor_advance(Cursor *cursor, Str text, size_t offset) {
    assert(cursor->offset <= offset && offset <= text.len);
    Str passed = str_slice(text, (Span){cursor->offset, offset});
    size_t lines = count_byte(passed, '\n');
    if (passed.len && memchr(passed.data, '\r', passed.len)) {
        for (size_t at = cursor->offset; at < offset; at++) {
            if (text.data[at] == '\r' && !str_starts(str_from(text, at), "\r\n")) {
                lines++;
            }
        }
    }
    if (lines) {
        bool splits_crlf = str_starts(str_from(text, offset - 1), "\r\n");
        cursor->line_start = line_start(text, splits_crlf ? offset - 1 : offset);
    }
    cursor->offset = offset;
    cursor->lines_before += lines;
    return cursor->lines_before + 1;
}

size_t text_line_of(Str text, size_t offset) {
    return cursor_advance(&(Cursor){0}, text, offset);
}

/** How many bytes a character has that starts with this one; 0 if none starts so. */
static size_t utf8_length(uint8_t lead) {
    if (lead < 0x80) {
        return 1;
    }
    if (lead < 0xC0 || lead > 0xF4) {
        return 0;
    }
    if (lead < 0xE0) {
        return 2;
    }
    return lead < 0xF0 ? 3 : 4;
}

size_t utf8_decode(Str text, uint32_t *character) {
    // By length. A smaller character has a shorter form, and only that is valid.
    static const uint32_t SMALLEST[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    assert(text.len > 0);
    uint8_t lead = (uint8_t)text.data[0];
    size_t len = utf8_length(lead);
    if (len == 0 || len > text.len) {
        return 0;
    }
    uint32_t value = len == 1 ? lead : lead & (0xFFU >> (len + 1));
    for (size_t i = 1; i < len; i++) {
        if ((text.data[i] & 0xC0) != 0x80) {
            return 0;
        }
        value = value << 6 | (text.data[i] & 0x3F);
    }
    bool surrogate = value >= 0xD800 && value <= 0xDFFF;
    *character = value;
    if (value < SMALLEST[len] || value > 0x10FFFF || surrogate) {
        return 0;
    }
    return len;
}

bool utf8_valid(Str text) {
    for (size_t len; text.len; text = str_from(text, len)) {
        len = text.data[0] & 0x80 ? utf8_decode(text, &(uint32_t){0}) : 1;
        if (len == 0) {
            return false;
        }
    }
    return true;
}

bool text_is_ascii(Str text) {
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] & 0x80) {
            return false;
        }
    }
    return true;
}

const char *text_printable(Arena *arena, Str text, const char *kept) {
    Buffer out = {.arena = arena};
    while (text.len) {
        uint32_t character = 0;
        size_t len = utf8_decode(text, &character);
        bool control = character < 0x20 || (character >= 0x7F && character < 0xA0);
        bool escaped = control && (character == 0 || !strchr(kept, (int)character));
        if (len == 0 || escaped) {
            buffer_format(&out, "\\x%02x", (uint8_t)text.data[0]);
            len = 1;
        } else {
            buffer_add(&out, (Str){text.data, len});
        }
        text = str_from(text, len);
    }
    return buffer_str(&out).data;
}
