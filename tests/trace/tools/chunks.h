/** A source that gives a text in chunks of changing size. */
#pragma once

#include "trace/read/input.h"

typedef struct {
    Source source; ///< First, so that a pointer to it is a pointer to the whole.
    Str rest;
    size_t largest;
    size_t calls;
} Chunks;

static inline size_t chunks_read(Source *source, char *bytes, size_t room) {
    Chunks *chunks = (Chunks *)source;
    size_t len = chunks->largest - chunks->calls++ * 7 % (chunks->largest / 2 + 1);
    len = len < room ? len : room;
    len = len < chunks->rest.len ? len : chunks->rest.len;
    memcpy(bytes, chunks->rest.data, len);
    chunks->rest = str_from(chunks->rest, len);
    return len;
}

/** No chunk has more than `largest` bytes, which is at least 1. */
static inline Chunks chunks_of(Str text, size_t largest) {
    return (Chunks){.source = {.read = chunks_read}, .rest = text, .largest = largest};
}
