/** One request to the servers, followed until each is done or will never be. */
#pragma once

#include "capture/member.h"
#include "capture/watcher.h"

/** What all attempts of one capture share. */
typedef struct {
    Arena *arena;
    const Control *control;
    Processes *processes;
    const Wish *wish;
    double timeout; ///< Seconds to wait for the first step.
    Watcher watcher;
    // The outcome:
    Members members;
    Strings *notes;
} Recording;

typedef enum {
    ATTEMPT_DONE,
    ATTEMPT_FAILED,
    ATTEMPT_LATE, ///< It failed because a start came too late, which a new attempt may mend.
} AttemptOutcome;

/** Makes a request, follows it and withdraws it. The timeout runs from `began`. */
AttemptOutcome attempt_run(Recording *recording, double began, Error *error);
