/** Bringing a result from the control folder to the output folder. */
#pragma once

#include "capture/options.h"
#include "capture/process.h"
#include "trace/read/event.h"

/** A result that has been moved out of its process's folder, and is not yet in the output. */
typedef struct {
    const char *stem;   ///< Has the time, the rank or role, the host and the pid.
    const char *suffix; ///< Follows the stem.
    const char *name;   ///< In the control folder.
    bool raw;           ///< A folder of the backend's own data, and no trace.
} KeptResult;

/** Takes the result of a process whose answer is `done`. */
bool kept_take(Arena *arena, const ControlFolder *control, const Process *process, bool is_watch,
               KeptResult *kept, Error *error);

/**
 * Tidies up after earlier captures: keeps the results that they left, then removes the folders of
 * dead processes. Adds a note for each result that still waits. The caller holds the lock.
 */
void kept_tidy(Arena *arena, const ControlFolder *control, const Processes *processes,
               Strings *notes);

typedef struct {
    const CaptureOptions *options;
    const char *path; ///< That of the options, resolved.
    int fd;
} OutputFolder;

/** Creates the folder, sets `path` and `fd`, and proves that a file can be written there. */
bool output_open(Arena *arena, OutputFolder *output, Error *error);

/**
 * Compresses and checks a trace, or moves a raw folder, and gives its new path. The result leaves
 * the control folder only once it is safe in the output; an error says where it still is. A trace
 * that is whole but lacks the frames that it needs is an error too, and does have a path. `facts`
 * is set only if a trace was read.
 */
bool collect_result(Arena *arena, const ControlFolder *control, const KeptResult *kept,
                    const OutputFolder *output, const char **path, TraceFacts *facts, Error *error);
