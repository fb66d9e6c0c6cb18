/** Finds every profiler call in some trees. */
#pragma once

#include "base/error.h"

/** What a call passes for `with_stack`: false or nothing, true, or a value not known yet. */
typedef enum { KEYWORD_OFF, KEYWORD_ON, KEYWORD_RUN_TIME } KeywordState;

typedef struct {
    const char *file;
    size_t line, offset;
    const char *callee;
    const char *function; ///< The one that holds the call.
    KeywordState state;
    bool has_receipt; ///< Of the file.
} ProfilerCall;

typedef VEC(ProfilerCall) ProfilerCalls;

typedef struct {
    Strings paths; ///< Files and folders; "-" for standard input.
    /** Called after each file, by one thread at a time. May be NULL. */
    void (*show_progress)(size_t files_read);
} ScanOptions;

typedef struct {
    ProfilerCalls calls; ///< By file, then by place.
    VEC(Error) warnings; ///< For each file or folder that could not be read, by name.
    size_t files_read;
} ScanResult;

/** Scans on all cores. Fails if a path is absent or packed, but still scans the others. */
bool scan_paths(Arena *arena, ScanOptions options, ScanResult *result, Error *error);
