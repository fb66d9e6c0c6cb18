/** The kernels of each iteration, joined to their launches. */
#pragma once

#include "base/lcs.h"
#include "base/map.h"
#include "trace/analyse/layers_ranges.h"

typedef struct {
    int64_t launch; ///< When the call that launched it started.
    int64_t graph_node;
    int64_t start, end;
    int64_t name; ///< An id in `StringIds`, or one of ours below 0.
} Kernel;

typedef VEC(Kernel) Kernels;

typedef struct {
    Kernels *iterations; ///< One for each in the marks, in launch order.
    Sequence names;      ///< Of an iteration's kernels, as numbers in the Map. All have the same.
} Launches;

/** Fails unless the export has kernels and their launches. */
bool kernels_require_tables(const Export *export, Error *error);

/** Reads the kernels into `arena`, and adds their names to `names`. */
bool kernels_read(Arena *arena, const Export *export, const Marks *marks, Map *names,
                  Launches *launches, Error *error);
