/** Reads two captures, and compares them. */
#pragma once

#include "trace/analyse/changes.h"

typedef struct {
    const char *before, *after; ///< Each a trace, or a folder of them.
    By by;
    Stage stage; ///< Or ALL_STAGES.
    bool with_summary, with_stacks;
    void (*progress)(size_t bytes);
} DiffRequest;

/** Fails if there is nothing to compare, so that success always rests on a comparison. */
bool trace_diff_make(Arena *arena, DiffRequest request, TraceDiff *diff, Error *error);
