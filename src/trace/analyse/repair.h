/** Writes a Chrome trace as valid JSON, with every event of it that is whole. */
#pragma once

#include "trace/read/event.h"
#include "trace/read/input.h"

typedef struct {
    void (*write)(void *context, Str bytes);
    void *context;
    void (*progress)(size_t bytes); ///< Of reading; may be NULL.
} RepairOutput;

typedef struct {
    size_t events;
    bool is_partial;  ///< The input was cut short or damaged, so events may be lost.
    Strings warnings; ///< What was wrong with the input.
} Repair;

/** Fails if the input is no trace, cannot be read, or is broken and has no whole event. */
bool repair_trace(Arena *arena, Source *source, const char *path, RepairOutput output,
                  Repair *repair, Error *error);
