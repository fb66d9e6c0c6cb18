/** One request to the servers, followed until each has written its trace or never will. */
#pragma once

#include "capture/gpus.h"
#include "capture/member.h"

/** Set the first five fields, and leave the rest zero. */
typedef struct {
    Arena *arena;
    const ControlFolder *control;
    Processes *processes;
    const CaptureOptions *options;
    Strings *notes; ///< For the user; the attempt adds to them.

    Members members; ///< The outcome, for each process.

    // Only for attempt.c. Times are those of clock_now.
    Request request;
    Gpus gpus;
    double began_at; ///< The timeout runs from here.
    double asked_at, published_at, finish_asked_at, last_result_at;
    bool failed; ///< `error` has the first cause.
    Error *error;
} Attempt;

/** Runs the attempt. Even after a failure, some members may be done, and have a kept result. */
bool attempt_run(Attempt *attempt, Error *error);
