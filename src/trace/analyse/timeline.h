/** What the host and the device do in one step, for the page to draw. */
#pragma once

#include "trace/analyse/account.h"
#include "trace/analyse/groupings.h"

typedef struct {
    int64_t start_ns, ns; ///< From the step's start.
    const Name *name;
    const char *kind; ///< On the device a category; on the host "code", "wait" or "profiler".
    const FoldedLevel *stack;
} Bar;

typedef VEC(Bar) Bars;

typedef struct {
    uint32_t step; ///< Its index in the trace.
    const char *label;
    StepAccount account;
    Bars host, device;     ///< Without a device, the second has the operators.
    Intervals collections; ///< Of garbage, from the step's start.
} Timeline;

typedef VEC(Timeline) Timelines;

/** Adds that of a step, unless it is there already or the step is NO_STEP. */
void timelines_add(Timelines *timelines, const Account *account, Namer *namer, uint32_t step);

/** Adds those of a watch's slowest steps, and of its stalls. */
void timelines_add_slowest(Timelines *timelines, const Account *account, Namer *namer);

/** The index of a step's timeline, or NOT_FOUND. */
size_t timelines_find(Timelines timelines, uint32_t step);
