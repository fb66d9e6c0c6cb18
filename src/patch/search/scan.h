/** Finds every profiler call in some trees. */
#pragma once

#include "patch/edit/keyword_use.h"

typedef struct {
    Strings paths; ///< Files and folders; "-" for standard input.
    /** Called after each file, by one thread at a time. May be NULL. */
    void (*show_progress)(size_t files_read);
} ScanOptions;

typedef struct {
    KeywordUses calls;   ///< By file, then by place.
    VEC(Error) warnings; ///< For each file or folder that could not be read, by name.
    size_t files_read;
} ScanResult;

/** Scans on all cores. Fails if a path is absent or packed, but still scans the others. */
bool scan_paths(Arena *arena, ScanOptions options, ScanResult *result, Error *error);
