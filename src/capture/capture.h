/** One run of `capture` or `watch`, from finding the servers to the traces in the output folder. */
#pragma once

#include "capture/process.h"
#include "trace/read/event.h"

/** What one process recorded. */
typedef struct {
    ProcessStatus status; ///< Only `host`, `role`, `pid`, `rank` and `answer` are set.
    const char *who;      ///< As process_describe gives it.
    const char *path;     ///< NULL if it could not be collected.
    bool raw;
    TraceFacts facts; ///< Zero unless a trace was read.
    Error *error;     ///< Why it has no path, or what is wrong with it; else NULL.
} CapturedTrace;

typedef struct {
    VEC(CapturedTrace) traces; ///< In the order of status_compare.
    Strings notes;
} Capture;

/** Takes a capture or a watch. Even after a failure, some processes may have given a trace. */
bool capture_run(Arena *arena, const ControlFolder *control, const CaptureOptions *options,
                 Capture *capture, Error *error);
