/** Where an ensure-keyword step would find its calls, and what each passes now. */
#pragma once

#include "base/error.h"

typedef enum { KEYWORD_OFF, KEYWORD_ON, KEYWORD_RUN_TIME } KeywordState;

typedef struct {
    const char *file;
    size_t line, offset;
    const char *callee;
    const char *function;
    KeywordState state;
    bool has_receipt;
} KeywordUse;

typedef VEC(KeywordUse) KeywordUses;

/** Appends the calls of `callees` in `text`, with the state of their `keyword`. */
bool keyword_uses_find(Arena *arena, Str text, Strings callees, const char *keyword,
                       KeywordUses *uses, Error *error);
