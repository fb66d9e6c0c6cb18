/** Whether captured traces are what the patch was for. */
#pragma once

#include "base/ranks.h"
#include "trace/chrome.h"

typedef struct {
    const char *path;
    ChromeSummary summary; ///< Its rank may come from the file's name.
    bool whole;            ///< It was read to its end, and is a trace.
    bool ok;               ///< It is whole, and has Python frames.
    Error error;
} TraceCheck;

typedef VEC(TraceCheck) TraceChecks;

/** Called now and then with the number of bytes read so far. */
typedef void CheckProgress(size_t bytes);

/** Checks a plain or gzip file, or the traces below a folder. Fails if a folder has none. */
bool check_path(Arena *arena, const char *path, CheckProgress *progress, TraceChecks *checks,
                Error *error);

/** Fails unless the traces are of exactly these ranks. */
bool check_ranks(Arena *arena, TraceChecks checks, Ranks wanted, Error *error);
