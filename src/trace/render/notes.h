/** The sentences of `trace report`: what its tables cannot say. */
#pragma once

#include "trace/render/tables.h"

/** The trace's name, and its totals. */
void add_title(Page *page, const Report *report);

/** Names the straggler, or says why there is none. */
void add_straggler_note(Page *page, const Reports *reports);

/** Says which work has no stack of its own, and how to read the code that a view shows. */
void add_notes(Page *page, const Report *report, View view);

/** For a page that is read away from the terminal, where the warnings were printed. */
void add_warnings(Page *page, const Report *report);

/** "rank 3", or the file's name if it has no rank. */
const char *report_title(Arena *arena, const Report *report);
