/** Lines and characters. As in Python, a line ends with LF, CRLF or a lone CR. */
#pragma once

#include "base/str.h"

#define UTF8_BOM "\xEF\xBB\xBF"

/** Whether `byte` is part of a line ending. */
static inline bool is_line_break(char byte) {
    return byte == '\n' || byte == '\r';
}

/** The offset at which the line that holds `offset` starts. */
size_t line_start(Str text, size_t offset);

/** The offset of the next line ending, or the text's length. */
size_t line_end(Str text, size_t offset);

/** The offset after the next line ending, or the text's length. */
size_t line_next(Str text, size_t offset);

/** The blanks that start the line that holds `offset`. */
Str line_indent(Str text, size_t offset);

/** The last line ending in `text`; LF if it has none. */
const char *text_line_ending(Str text);

/** Whether the last line of `text` lacks an ending. */
bool text_ends_open(Str text);

/** Copies `text` with this line ending. */
Str text_reflow(Arena *arena, Str text, const char *ending);

/** A place in a text, for counting lines in one sweep. Zeroed, it is at the start. */
typedef struct {
    size_t offset;
    size_t lines_before;
    size_t line_start;
} Cursor;

/** Moves forward to `offset`, and returns its line, counted from 1. */
size_t cursor_advance(Cursor *cursor, Str text, size_t offset);

/** The line of `offset`, counted from 1. */
size_t text_line_of(Str text, size_t offset);

/** Reads the character that starts `text`; returns its length, or 0 if it is not valid UTF-8. */
size_t utf8_decode(Str text, uint32_t *character);

/** Whether all of `text` is UTF-8. */
bool utf8_valid(Str text);

/** Whether all of `text` is ASCII. */
bool text_is_ascii(Str text);

/** Copies `text` with invalid bytes and control characters, but for those in `kept`, escaped. */
const char *text_printable(Arena *arena, Str text, const char *kept);
