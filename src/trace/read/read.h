/** Finding traces, and reading one of any kind. Several threads may read at once. */
#pragma once

#include "trace/read/event.h"

/** How the name of the folder starts in which a process writes a trace until it is whole. */
#define UNFINISHED_EXPORT ".patch-executor-export-"

/** Whether its name shows that a trace belongs to no single rank: a front end's, or a merged one.
 */
bool trace_is_no_ranks(const char *path);

/** Adds `path` if it is no folder, else the files below it that may be traces, sorted. */
bool trace_list(Arena *arena, const char *path, Strings *paths, Error *error);

/** Whether a file that was found in a folder, and was then read, is to be passed over. */
bool trace_is_passed_over(const char *path, const TraceFacts *facts);

/**
 * Reads a Chrome trace, plain or gzip, or an Nsight Systems export; "-" is standard input. Fills
 * in `facts`, in `arena`, also when it fails, as it does for a trace that is cut short.
 */
bool trace_read(Arena *arena, const char *path, EventSink sink, TraceFacts *facts, Error *error);

/** As trace_read, but an Nsight export counts as no trace. */
bool trace_read_chrome(Arena *arena, const char *path, EventSink sink, TraceFacts *facts,
                       Error *error);
