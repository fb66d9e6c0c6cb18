/** Reads a file that may be gzip, which its first bytes tell. */
#pragma once

#include "base/str.h"

typedef enum {
    STREAM_WHOLE,
    STREAM_STOPPED,    ///< By `take`.
    STREAM_UNREADABLE, ///< `errno` says why.
    STREAM_CUT_SHORT,
    STREAM_DAMAGED,
} StreamEnd;

/** Gets the next bytes, which it may change. Returns false to stop. */
typedef bool StreamTaker(void *context, char *bytes, size_t len);

/** Passes the content of `fd` to `take`, a chunk at a time. */
StreamEnd stream_read(int fd, StreamTaker *take, void *context);
