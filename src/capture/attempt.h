/** One request to the servers, followed until each is done or will never be. */
#pragma once

#include "capture/member.h"
#include "capture/watcher.h"

typedef struct {
    Arena *arena;
    const Control *control;
    Processes *processes;
    const Wish *wish;
    double timeout; ///< Seconds to wait for the first step, and for a stop that is due.
    Watcher watcher;
    // The outcome:
    Members members;
    Strings *notes;
} Recording;

/** Makes a request, follows it and withdraws it. The timeout runs from `began`. */
bool attempt_run(Recording *recording, double began, Error *error);
