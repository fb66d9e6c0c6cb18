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
