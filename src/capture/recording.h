/** Asking the servers for a capture, and following them until each is done or will never be. */
#pragma once

#include "capture/member.h"
#include "capture/watcher.h"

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

/**
 * Runs the capture, and withdraws the request. Even after a failure, some members may be done and
 * have a result that is kept.
 */
bool recording_run(Recording *recording, Error *error);
