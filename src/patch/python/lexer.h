/**
 * Finds where statements end, by following strings, comments and brackets. As it goes it blanks,
 * in a copy of the source, all that is not code: comments, the text of strings, and line breaks
 * inside a statement. That copy is what gets searched, and what tree-sitter gets to see.
 */
#pragma once

#include "base/error.h"

typedef enum {
    ENCODING_UTF8,
    ENCODING_EXTENDED,  ///< Every ASCII byte is an ASCII character: Latin-1, EUC-JP...
    ENCODING_TWO_BYTE,  ///< Any high byte takes the next with it, ASCII or not: GBK, Big5...
    ENCODING_SHIFT_JIS, ///< The same, but for a block of one-byte katakana.
} Encoding;

/** Whether the second byte of a character can look like ASCII. */
static inline bool encoding_has_ascii_trail_bytes(Encoding encoding) {
    return encoding == ENCODING_TWO_BYTE || encoding == ENCODING_SHIFT_JIS;
}

/** Reads the `coding:` line. Fails for binary data and encodings that are not ASCII-compatible. */
bool encoding_detect(Str text, Encoding *encoding, Error *error);

/** Overwrites the second bytes of characters, which could be taken for backslashes or brackets. */
void encoding_mask_trail_bytes(Encoding encoding, char *code, size_t len);

typedef struct {
    Str text;   ///< The source, for errors.
    char *code; ///< The copy, followed by at least LANES NULs.
    size_t at;
    Error *error;
} Lexer;

#define MEND_SOURCE "Python cannot run this file either; mend it, or restore it from the package"
#define FAIL_HERE(lexer, offset, ...)                                                              \
    FAIL_AT((lexer)->error, (lexer)->text, offset, MEND_SOURCE, __VA_ARGS__)

/** The table behind is_word_byte. */
extern const bool WORD_BYTES[256];

/** Whether `byte` can be part of a name or a number. */
static inline bool is_word_byte(char byte) {
    return WORD_BYTES[(unsigned char)byte];
}

/** 1 for an opening bracket, -1 for a closing one, else 0. */
static inline int bracket_step(char byte) {
    return (byte == '(' || byte == '[' || byte == '{') -
           (byte == ')' || byte == ']' || byte == '}');
}

/** Advances to the next `:`, `;`, line break or end of file that is outside all brackets. */
bool lexer_scan(Lexer *lexer);

/** Blanks the comment at the current place, up to its line break. */
void lexer_skip_comment(Lexer *lexer);

/** Blanks the backslash at the current place, and the line break that must follow it. */
bool lexer_skip_continuation(Lexer *lexer);

/** Fails if the line that starts at the current place is a merge conflict marker. */
bool lexer_check_conflict(Lexer *lexer);
