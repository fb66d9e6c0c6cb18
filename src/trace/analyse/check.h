/** Whether captured traces are what the patch was for. */
#pragma once

#include "base/ranks.h"
#include "trace/read/event.h"

typedef struct {
    const char *file;
    size_t frames;
} SourceFile;

/** What is in a Chrome trace, counted in memory that does not grow with it. */
typedef struct {
    TraceFacts facts;
    size_t events, kernels, frames;
    int64_t span_ns;
    VEC(SourceFile) top_files; ///< The few with the most frames, in that order.
} TraceSummary;

typedef struct {
    const char *path;
    TraceSummary summary;
    bool whole; ///< It was read to its end, and is a trace.
    bool ok;    ///< It is whole and valid JSON, and has Python frames or is of a watch.
    Error error;
    bool repeats_rank; ///< It has the warning that its rank comes twice.
} TraceCheck;

typedef VEC(TraceCheck) TraceChecks;

/** Called now and then, from several threads at once, with the number of bytes read since. */
typedef void CheckProgress(size_t bytes);

/** Checks one plain or gzip file. `progress` may be NULL. */
TraceCheck check_file(Arena *arena, const char *path, CheckProgress *progress);

/** Checks files, and the traces below folders, on all cores. Fails if a folder has none. */
bool check_paths(Arena *arena, Strings paths, CheckProgress *progress, TraceChecks *checks,
                 Error *error);

/** Fails unless the traces are of exactly these ranks. A rank that comes twice gets a warning. */
bool check_ranks(Arena *arena, TraceChecks checks, Ranks wanted, Error *error);
