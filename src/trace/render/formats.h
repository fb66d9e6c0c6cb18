/** The formats of `trace report` that hold more than a screen's tables. */
#pragma once

#include "trace/analyse/reports.h"

/** Everything, whatever the text leaves out. */
Str reports_as_json(Arena *arena, const Reports *reports);

/** A line for each stack, as flamegraph.pl reads them. The reports must have their stacks. */
Str reports_as_folded(Arena *arena, const Reports *reports);

/** A document that needs no other file, with `top` rows in a table. It needs the stacks too. */
Str reports_as_html(Arena *arena, const Reports *reports, size_t top);
