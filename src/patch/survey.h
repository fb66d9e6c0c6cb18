/** Where an ensure-keyword step would find its calls, and what each passes now. */
#pragma once

#include "base/error.h"

typedef enum { SWITCH_OFF, SWITCH_ON, SWITCH_RUN_TIME } Switch;

typedef struct {
    const char *file;
    size_t line, offset;
    const char *callee;
    const char *function;
    Switch state;
    bool has_receipt;
} Finding;

typedef VEC(Finding) Findings;

/** Appends the calls of `callees` in `text`, with the state of their `keyword`. */
bool survey(Arena *arena, Str text, Strings callees, const char *keyword, Findings *findings,
            Error *error);
