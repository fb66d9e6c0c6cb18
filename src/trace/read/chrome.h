/** Reads a Chrome trace: an object with `traceEvents`, or a bare array of events. */
#pragma once

#include "trace/read/chrome_item.h"

typedef struct {
    void (*take)(void *context, const ChromeItem *item);
    void *context;
    void (*progress)(size_t bytes); ///< May be NULL.
} ItemSink;

typedef enum {
    CHROME_WHOLE,
    CHROME_BROKEN, ///< Cut short or damaged. The sink has had every event that is whole.
    CHROME_FAILED,
} ChromeOutcome;

/**
 * Hands each item to the sink. After damage it goes on with the next whole event, so there the
 * brackets need not pair up. `facts` is always filled in, and `error` unless the trace is whole.
 */
ChromeOutcome chrome_read(Arena *arena, Source *source, const char *path, ItemSink sink,
                          TraceFacts *facts, Error *error);
