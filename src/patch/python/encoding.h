/** What a source file's bytes are, decided without decoding them. */
#pragma once

#include "base/error.h"

typedef enum {
    ENCODING_UTF8,
    ENCODING_EXTENDED,  ///< Every ASCII byte is an ASCII character: Latin-1, EUC-JP...
    ENCODING_TWO_BYTE,  ///< Any high byte takes the next with it, ASCII or not: GBK, Big5...
    ENCODING_SHIFT_JIS, ///< The same, but for a block of one-byte katakana.
} Encoding;

/** Reads the `coding:` line. Fails for binary data and encodings that are not ASCII-compatible. */
bool encoding_detect(Str text, Encoding *encoding, Error *error);

/** Overwrites the second bytes of characters, which could be taken for backslashes or brackets. */
void encoding_mask_trail_bytes(Encoding encoding, char *code, size_t len);
