/** When one thread launches work and waits for it, and which of its waits a step does not need. */
#pragma once

#include "trace/analyse/culprits.h"

/** The time that would go if a needless wait did. */
typedef struct {
    Interval time;
    StackId code;
    NameId operator; ///< Such as `aten::item`; else the runtime call.
} Sync;

/** Each list is in order. */
typedef struct {
    Numbers launches;
    int64_t pause_ns;     ///< A longer time between two launches is not spent on launching.
    IntervalSet in_steps; ///< From the launch of each step's first real work to that of its last.
    Numbers catch_ups;    ///< The host is never ahead of the device by what it saved before these.
    VEC(Sync) syncs;
} Waits;

/** Reads the thread's calls in those steps of the profile that `steps` spans. */
Waits waits_read(Arena *arena, const Profile *profile, const Culprits *culprits, uint32_t thread,
                 Span steps);
