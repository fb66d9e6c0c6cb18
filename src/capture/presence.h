/** Whether the processes that a capture is for are there. */
#pragma once

#include "capture/process.h"
#include "capture/request.h"

typedef enum {
    PRESENCE_ALL,
    PRESENCE_UNKNOWN,  ///< No process has made a call, and the first may tell the ranks.
    PRESENCE_DOUBTFUL, ///< Some have made none, or have not said so yet.
    PRESENCE_LACKING,
} Presence;

/** The ranks of `wanted` that are not `present`, which is normalized. */
Ranks ranks_without(Arena *arena, Ranks wanted, Ranks present);

/** Unless all are there, the error says who is absent and who is there. */
Presence presence_of(const Processes *processes, const Control *control, const Wish *wish,
                     Error *error);
