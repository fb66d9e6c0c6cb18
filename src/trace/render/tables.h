/** The tables of `trace report`. Each is left out if it would have no rows. */
#pragma once

#include "trace/analyse/reports.h"
#include "trace/render/page.h"

/** The `top` costliest rows of a grouping, and one for the rest. */
void add_cost_table(Page *page, const Report *report, By by, size_t top);

/** The `top` slowest steps; for 0, all of them in their order. */
void add_step_table(Page *page, const Report *report, size_t top);

/** A row for each of `top` traces, the straggler among them. */
void add_rank_table(Page *page, const Reports *reports, size_t top);

/** The headline of a stage, after the words in `start`, and its floor. */
void add_verdict(Page *page, const char *start, const Report *report, const Verdict *verdict);
