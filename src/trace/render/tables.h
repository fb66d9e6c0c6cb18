/** The tables of `trace report`. Each is left out if it would have no rows. */
#pragma once

#include "trace/analyse/reports.h"
#include "trace/render/page.h"

/** What --by asks for. */
typedef enum {
    VIEW_SITE, ///< The default: by kernel, module and code together.
    VIEW_KERNEL,
    VIEW_FRAME,
    VIEW_OP,
    VIEW_LAYER,
    VIEW_STEP,
    VIEW_RANK,
} View;

/** The view with this word of --by; the default for NULL. */
View view_named(const char *word);

/** The report's rows for a view up to VIEW_LAYER. */
Rows view_rows(const Report *report, View view);

/** The mean step of each stage. */
void add_stage_table(Page *page, const Report *report);

/** The `top` costliest rows of a view up to VIEW_LAYER, and one for the rest. */
void add_cost_table(Page *page, const Report *report, View view, size_t top);

/** The first `top` steps. */
void add_step_table(Page *page, const Report *report, size_t top);

/** The `top` longest times in which the device was idle. */
void add_gap_table(Page *page, const Report *report, size_t top);

/** A row for each of `top` traces, the straggler among them. */
void add_rank_table(Page *page, const Reports *reports, size_t top);

/** Marks a row whose stacks are from another trace. */
#define LENT_MARK "*"
