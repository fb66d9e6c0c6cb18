/** Chooses the tables and notes that `trace report` shows as text or Markdown. */
#pragma once

#include "trace/render/tables.h"

typedef struct {
    View view;
    size_t top;         ///< The most rows in a table; 0 for as many as fit a screen.
    bool with_warnings; ///< Whether the page itself is to hold them.
} ScreenOptions;

/** Of several traces, the default view has a row for each, and the details of one. */
Page screen_make(Arena *arena, const Reports *reports, ScreenOptions options);

/** The trace to look at first: the straggler, or else the one with the most work. */
const Report *first_to_show(const Reports *reports);
