/** Gives an Nsight Systems export as events. It has ranges, but no Python frames. */
#pragma once

#include "base/map.h"
#include "trace/read/event.h"

/** How to get each kernel of a graph, which `nsys` does not record by default. */
#define NSIGHT_GRAPH_ADVICE "capture with `nsys profile --cuda-graph-trace=node`"

/** Whether a file is for nsight_read: an SQLite database, or by its name an Nsight report. */
bool nsight_is_meant(const char *path);

/** Reads a whole export. Adds to `facts`, in `arena`. */
bool nsight_read(Arena *arena, const char *path, EventSink sink, TraceFacts *facts, Error *error);

// The rest serves a caller that reads one part at a time, to keep only what it needs of the next.

#define NSIGHT_CALLS_TABLE "CUPTI_ACTIVITY_KIND_RUNTIME"
#define NSIGHT_KERNELS_TABLE "CUPTI_ACTIVITY_KIND_KERNEL"

typedef struct {
    Arena *arena;
    const char *path;
    struct sqlite3 *database;
    Strings tables;
} NsightExport;

/** Whether it has the table. */
bool nsight_export_has(const NsightExport *export, const char *table);

typedef enum { NSIGHT_RANGES, NSIGHT_CALLS, NSIGHT_WORK } NsightPart;

/** An event with a negative duration comes without one. No two processes share a correlation. */
typedef void NsightTake(void *context, const Event *event);

typedef struct {
    NsightExport export;
    Arena scratch;
    Map string_ids;   ///< The ids that were looked up in `StringIds`, as their bytes.
    VEC(Str) strings; ///< For each of those, its text; `data` is NULL if it has none.
    Map processes;    ///< Numbers each `globalPid`, by its bytes.
    int64_t only_pid; ///< As in an EventSink.
    size_t negative_durations, whole_graphs;
    size_t unnested_ranges; ///< Start/end ranges that were passed over.
    int64_t device;         ///< That of the last device work; else UNKNOWN.
} NsightReader;

/** Opens an export, read-only. Close the reader even if this fails. */
bool nsight_open(Arena *arena, const char *path, NsightReader *reader, Error *error);

/** Frees what the reader holds outside `arena`. A zeroed reader may be closed. */
void nsight_close(NsightReader *reader);

/** Gives the events of one part, in any order. */
bool nsight_read_part(NsightReader *reader, NsightPart part, NsightTake *take, void *context,
                      Error *error);

/** Adds the processes that ran kernels, in order. */
bool nsight_list_pids(NsightReader *reader, Pids *pids, Error *error);

/** The warning about the negative durations that were read so far, or NULL if there were none. */
const char *nsight_duration_warning(const NsightReader *reader);

/** The warning about the start/end ranges that were passed over so far, or NULL. */
const char *nsight_range_warning(const NsightReader *reader);
