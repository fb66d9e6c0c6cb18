/** Counts what is in a Chrome trace, as PyTorch, torch_npu and TensorPlay write them. */
#pragma once

#include "base/error.h"

enum { DEEPEST_JSON = 128, UNKNOWN = -1 };

typedef struct {
    const char *file;
    size_t frames;
} SourceFile;

typedef struct {
    bool is_other;            ///< It is not a trace at all, whole or damaged.
    int64_t rank, world_size; ///< From `distributedInfo`; else UNKNOWN.
    size_t events, kernels, frames;
    double span_us;
    VEC(SourceFile) files; ///< Those with the most frames first.
    bool has_odd_bytes;    ///< Control bytes or invalid UTF-8 in its strings.
} ChromeSummary;

typedef struct ChromeReader ChromeReader;

/** Starts reading into `summary`. Finish with chrome_close. */
ChromeReader *chrome_open(Arena *arena, ChromeSummary *summary);

/** Reads the next bytes, and may change them. */
bool chrome_feed(ChromeReader *reader, char *bytes, size_t len, Error *error);

/** Says that there are no more bytes. Fails unless they made a whole trace. */
bool chrome_finish(ChromeReader *reader, Error *error);

/** Completes the summary with what was read, and frees the reader. */
void chrome_close(ChromeReader *reader);

/** Start the errors for a trace that ends early, and for one that breaks off after `offset`. */
bool chrome_fail_cut_short(Error *error);
bool chrome_fail_damaged(size_t offset, Error *error);
