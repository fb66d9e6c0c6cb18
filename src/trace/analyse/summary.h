/** Counts what is in a Chrome trace, in memory that does not grow with it. */
#pragma once

#include "trace/read/event.h"

typedef struct {
    const char *file;
    size_t frames;
} SourceFile;

typedef struct {
    TraceFacts facts;
    size_t events, kernels, frames;
    int64_t span_ns;
    VEC(SourceFile) top_files; ///< The few with the most frames, in that order.
} TraceSummary;

/** Fills in the summary with what could be read, also when it fails. `progress` may be NULL. */
bool summary_read(Arena *arena, const char *path, void (*progress)(size_t bytes),
                  TraceSummary *summary, Error *error);
