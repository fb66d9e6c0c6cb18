/** Where an ensure-keyword step would find its calls, and what each passes now. */
#pragma once

#include "base/error.h"

typedef enum { KEYWORD_OFF, KEYWORD_ON, KEYWORD_RUN_TIME } KeywordState;

typedef struct {
    const char *file; ///< Left for the caller to fill in.
    size_t line, offset;
    const char *callee;
    const char *function; ///< The one that holds the call.
    KeywordState state;
    bool has_receipt; ///< Of the file.
} KeywordUse;

typedef VEC(KeywordUse) KeywordUses;

/** Appends the calls of `callees` in `text`, with the state of their `keyword`. */
bool keyword_uses_find(Arena *arena, Str text, Strings callees, const char *keyword,
                       KeywordUses *uses, Error *error);
