/** Whether the ranks would write one trace file, or one each. */
#pragma once

#include "patch/guard/origins.h"
#include "patch/guard/rank.h"

typedef enum { PATHS_NONE, PATHS_SHARED, PATHS_SEPARATE } TracePaths;

/** Whether the arguments of every one of the calls are built from the rank. */
TracePaths trace_paths_read(Program *program, const RankSpec *spec, Spots writer_calls);
