/** Bringing a result from the control folder to the output folder. */
#pragma once

#include "capture/kept.h"
#include "capture/watcher.h"
#include "trace/read/event.h"

typedef struct {
    const char *path; ///< Resolved.
    int fd;
    bool needs_frames;
    Watcher watcher;
} Output;

/** Creates the folder, sets `path` and `fd`, and proves that a file can be written there. */
bool output_open(Arena *arena, const char *path, Output *output, Error *error);

/**
 * Compresses and checks a trace, or moves a raw folder, and gives its new path. The result leaves
 * the control folder only once it is safe in the output; an error says where it still is. A trace
 * that is whole but lacks the frames that it needs is an error too, and does have a path. `facts`
 * is set only if a trace was read.
 */
bool collect(Arena *arena, const Control *control, const Kept *kept, const Output *output,
             const char **path, TraceFacts *facts, Error *error);
