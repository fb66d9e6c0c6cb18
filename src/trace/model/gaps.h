/** The times in which a device has nothing to do. */
#pragma once

#include "trace/model/trace.h"

/** Goes through work in the order of its starts, and keeps the union for each device. */
typedef struct {
    Arena *arena;
    VEC(int64_t) ends; ///< By device: when its work so far ends; INT64_MIN if it has had none.
} Occupancy;

typedef struct {
    int64_t idle_ns; ///< The gap before the work.
    int64_t busy_ns; ///< How much the work adds to the union.
} Occupation;

/** Adds the next piece of work. */
Occupation occupancy_add(Occupancy *occupancy, const DeviceEvent *event);

/** Fills in Trace.gaps, without their stacks: the longest few that end in each stage. */
void gaps_find(Trace *trace);
