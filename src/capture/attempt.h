/** One request to the servers, followed until each is done or will never be. */
#pragma once

#include "capture/member.h"
#include "capture/options.h"

typedef struct {
    Arena *arena;
    const ControlFolder *control;
    Processes *processes;
    const Wish *wish;
    double timeout; ///< Seconds to wait for the first step, and for a stop that is due.
    CaptureCallbacks callbacks;
    // The outcome:
    Members members;
    Strings *notes;
} Recording;

/** Even after a failure, some members may be done, and have a result that is kept. */
bool recording_run(Recording *recording, Error *error);
