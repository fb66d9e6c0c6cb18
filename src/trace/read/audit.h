/**
 * Finds what a trace lacks of its device's work while the events stream by, in two bytes for each
 * correlation id, so that every command warns alike.
 */
#pragma once

#include "base/dict.h"
#include "trace/read/event.h"

typedef struct {
    int64_t start, end, correlation;
} KernelRun;

/** Whether `kernel` cannot have ended when it says, given a `later` one on its stream. */
bool kernel_overruns(KernelRun kernel, KernelRun later);

/** Adds the warning about such a kernel to `facts`, unless it has one. */
void warn_of_overrun(Arena *arena, Str kernel, TraceFacts *facts);

/** Set `sink` and leave the rest zero. */
typedef struct {
    EventSink sink; ///< Gets every event.
    Arena arena;
    Map page_numbers;
    VEC(struct IdPage *) pages;
    DICT(struct Stream) streams;
    const char *overrunning_kernel;
    bool has_launches, has_device_work;
} Audit;

/** The sink to read into. The audit must then stay where it is. */
EventSink audit_open(Audit *audit);

/** Adds to the `facts` of a trace that was read whole, in `arena`. */
void audit_conclude(Audit *audit, Arena *arena, TraceFacts *facts);

void audit_close(Audit *audit);
