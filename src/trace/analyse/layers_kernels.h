/** The kernels of each iteration, joined to their launches. Copies and fills count as kernels. */
#pragma once

#include "base/lcs.h"
#include "trace/analyse/layers_ranges.h"

typedef struct {
    int64_t launch; ///< When the call that launched it started.
    int64_t graph_node;
    int64_t start, duration;
    uint32_t name; ///< Its number in the Map of names.
    bool has_duration;
} Kernel;

typedef VEC(Kernel) Kernels;

typedef struct {
    Kernels *iterations; ///< One for each in the marks, in launch order.
    Sequence names;      ///< Of an iteration's kernels, as numbers in the Map. All have the same.
} IterationKernels;

/** Fails unless the export has kernels and their launches. */
bool kernels_require_tables(const NsightExport *export, Error *error);

/** Reads the kernels into `arena`, and adds their names to `names`. */
bool kernels_read(Arena *arena, NsightReader *reader, const Marks *marks, Map *names,
                  IterationKernels *kernels, Error *error);
