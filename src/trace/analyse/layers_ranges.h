/** The iterations and layers that an export's NVTX ranges mark. */
#pragma once

#include "trace/read/nsight.h"

typedef struct {
    int64_t start, end;
    int64_t pid;
    int64_t number; ///< Of the iteration or the layer.
    int64_t context_requests, generation_requests;
} Range;

typedef VEC(Range) Ranges;

/** Which iterations to take. */
typedef struct {
    const char *label; ///< What precedes their number; NULL for TensorRT-LLM's labels.
    int64_t context_requests;
    int64_t generation_requests; ///< If UNKNOWN, it is chosen and set.
    int64_t warmup;
    int64_t pid;          ///< UNKNOWN for the lowest that has iterations.
    bool pid_is_optional; ///< A file with one process need not have that pid.
} Selection;

typedef struct {
    int64_t pid;
    Strings pids;      ///< Of all processes that have iterations.
    Ranges iterations; ///< By time.
    Ranges layers;     ///< By time, in that process.
} ChosenRanges;

/** Reads the ranges, and selects the iterations of one process. */
bool ranges_read(NsightReader *nsight, Selection *selection, ChosenRanges *chosen, Error *error);

/** Drops each of the sorted ranges that repeats the one around it. Fails on any other overlap. */
bool ranges_drop_nested(Ranges *ranges, const char *what, const char *path, Error *error);

/** The index of the range that holds the time from `start` to `end`, or NOT_FOUND. */
size_t ranges_find(Ranges ranges, int64_t start, int64_t end);

/** The ranges' numbers, for a message. */
const char *ranges_list(Arena *arena, Ranges ranges);

/** Whether the two have the same numbers in the same order. */
bool ranges_match(Ranges a, Ranges b);
