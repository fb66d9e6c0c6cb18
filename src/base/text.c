#include "base/text.h"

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
    return offset + (offset < text.len) + str_starts(str_from(text, offset), "\r\n");
}

Str line_indent(Str text, size_t offset) {
    Span indent = {line_start(text, offset), 0};
    indent.end = indent.start;
    while (indent.end < offset && (text.data[indent.end] == ' ' || text.data[indent.end] == '\t')) {
        indent.end++;
    }
    return str_slice(text, indent);
}

const char *text_line_ending(Str text) {
    text.len = line_start(text, text.len);
    return str_ends(text, "\r\n") ? "\r\n" : str_ends(text, "\r") ? "\r" : "\n";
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
    Str passed = str_slice(text, (Span){cursor->offset, offset});
    size_t lines = count_byte(passed, '\n');
    if (passed.len && memchr(passed.data, '\r', passed.len)) {
        for (size_t at = cursor->offset; at < offset; at++) {
            lines += text.data[at] == '\r' && !str_starts(str_from(text, at), "\r\n");
        }
    }
    if (lines) {
        bool splits_crlf = str_starts(str_from(text, offset - 1), "\r\n");
        cursor->line_start = line_start(text, offset - splits_crlf);
    }
    cursor->offset = offset;
    cursor->lines_before += lines;
    return cursor->lines_before + 1;
}

size_t text_line_of(Str text, size_t offset) {
    return cursor_advance(&(Cursor){0}, text, offset);
}

size_t utf8_decode(Str text, uint32_t *character) {
    static const uint32_t SMALLEST[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)text.data[0];
    size_t len = lead < 0x80 ? 1 : lead < 0xC0 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    if (len == 0 || len > text.len || lead > 0xF4) {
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
    return value < SMALLEST[len] || value > 0x10FFFF || surrogate ? 0 : len;
}

bool utf8_valid(Str text) {
    for (size_t len; text.len; text = str_from(text, len)) {
        len = utf8_decode(text, &(uint32_t){0});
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
        if (len == 0 || (control && !(character && strchr(kept, (int)character)))) {
            buffer_format(&out, "\\x%02x", (uint8_t)text.data[0]);
            len = 1;
        } else {
            buffer_add(&out, (Str){text.data, len});
        }
        text = str_from(text, len);
    }
    return buffer_str(&out).data;
}
