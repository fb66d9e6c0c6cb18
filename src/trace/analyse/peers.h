/** Whether several traces belong together, as those of one job's ranks at one time do. */
#pragma once

#include "trace/read/event.h"

typedef struct {
    int64_t rank; ///< Or UNKNOWN.
    Origin origin;
} Peer;

/** The traces of one rank must be next to each other. */
typedef VEC(Peer) Peers;

/** A sentence if this trace shares no moment with those of some earlier rank; else NULL. */
const char *peers_describe_time_apart(Arena *arena, Peers peers, size_t index);

/** Whether an earlier trace has the same rank as this one, but is of another process. */
bool peers_has_replica(Peers peers, size_t index);

/**
 * Of the traces in one folder, in any order, those that started before this time are of earlier
 * captures. It is INT64_MIN if they are all of one.
 */
int64_t peers_start_of_newest_capture(Peers peers);

/** Whether the trace says when it was recorded. */
static inline bool origin_is_known(Origin origin) {
    return origin.start < origin.end;
}
