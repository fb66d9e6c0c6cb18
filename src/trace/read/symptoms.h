/** What is wrong or missing in a Chrome trace that could be read. */
#pragma once

#include "trace/read/piece.h"

/** Zeroed, it has seen nothing. */
typedef struct {
    struct {
        size_t count;
        size_t first_offset;
    } faults[FAULT_KIND_COUNT];
    size_t events, negative_durations, untimed_work;
    bool has_operators, has_launches, has_device_work;
} Symptoms;

/** Takes note of a piece that was just read from `window`. */
void symptoms_note(Symptoms *symptoms, const Piece *piece, const Window *window);

/** Adds the warnings and sets `is_invalid`. What is missing counts only if the trace `is_whole`. */
void symptoms_report(const Symptoms *symptoms, bool is_whole, Arena *arena, TraceFacts *facts);
