/** Makes the model of a trace from its events. */
#pragma once

#include "trace/model/trace.h"
#include "trace/read/nsight.h"

/** Reads a file into `trace`, which must be freed even if this fails. `progress` may be NULL. */
bool trace_load(Trace *trace, const char *path, void (*progress)(size_t bytes), Error *error);

/** The same, but a trace without device work keeps its launches, and its operators are no work. */
bool trace_load_launches(Trace *trace, const char *path, void (*progress)(size_t bytes),
                         Error *error);

typedef struct {
    bool (*accepts)(const void *context, const Event *call);
    const void *context;
} CallFilter;

/**
 * Loads a part of an open export: the calls that the filter accepts, and their work, without steps
 * or stacks. To save time, the launches are left in the order of their correlations, and the work
 * in that of the file.
 */
bool trace_load_nsight_launches(Trace *trace, NsightReader *reader, CallFilter filter,
                                Error *error);
