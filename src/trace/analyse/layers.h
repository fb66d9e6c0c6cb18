/** The kernel timeline of layers: an eager trace gives the layers, a graph trace the times. */
#pragma once

#include "trace/analyse/layers_ranges.h"

typedef struct {
    const char *eager;
    const char *graph; ///< NULL to take the times from the eager trace too.
    VEC(int64_t) layers;
    Selection selection;
    int64_t graph_pid; ///< UNKNOWN to go by the selection's.
} LayersRequest;

typedef struct {
    const char *name;
    double duration, end; ///< Means in ns; `end` counts from the start of the first chosen kernel.
} TimelineEntry;

typedef struct {
    int64_t number;
    double total; ///< Of its kernels' durations, in ns.
    VEC(TimelineEntry) kernels;
} TimelineLayer;

typedef struct {
    VEC(TimelineLayer) layers; ///< In the order asked for.
    Strings notes;             ///< What was chosen on the way.
    Strings warnings;          ///< Each starts with its file's path.
    Strings inputs;            ///< The files that were read.
} Timeline;

/** Builds the timeline. */
bool layers_build(Arena *arena, const LayersRequest *request, Timeline *timeline, Error *error);
