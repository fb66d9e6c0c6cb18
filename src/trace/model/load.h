/** Makes the model of a trace from its events. */
#pragma once

#include "trace/model/trace.h"
#include "trace/read/nsight.h"

/** What one Trace is made of: a file, or one process of an Nsight export. */
typedef struct {
    const char *path;
    int64_t pid;           ///< UNKNOWN for the whole file.
    const char *warning;   ///< Of what is in none of the file's sources; or NULL.
    Strings skipped_paths; ///< For Trace.skipped_paths.
} TraceSource;

typedef VEC(TraceSource) TraceSources;

/** Adds the file, or if several processes of an Nsight export have steps, each of those. */
bool trace_list_sources(Arena *arena, const char *path, TraceSources *sources, Error *error);

/** Reads into `trace`, which must be freed even if this fails. `progress` may be NULL. */
bool trace_load(Trace *trace, TraceSource source, void (*progress)(size_t bytes), Error *error);

/** Reads a whole file. A trace without device work keeps its launches, and its operators are no
 * work. */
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
