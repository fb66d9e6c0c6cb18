/** Reports and diffs in each format. These only draw what the analyses have found. */
#pragma once

#include "base/json_write.h"
#include "trace/analyse/diff.h"
#include "trace/render/page.h"

typedef struct {
    By by;
    size_t top;         ///< The most rows in a table; 0 for as many as fit a screen.
    size_t width;       ///< Of the terminal; 0 if there is none.
    bool with_warnings; ///< Whether the page itself is to hold them.
} ScreenOptions;

/** Of several traces, the default view has a row for each, and the details of one. */
Page screen_make(Arena *arena, const Reports *reports, ScreenOptions options);

/** The trace to look at first: the straggler, or else the one with the most device time. */
const Report *first_to_show(const Reports *reports);

/** Adds everything, whatever the text leaves out, to an open object. */
void reports_json(Json *json, const Reports *reports);

/** Adds the fields of one trace's report to an open object. */
void report_json(Json *json, const Report *report);

/** A line for each stack, as flamegraph.pl reads them. The reports must have their stacks. */
Str reports_as_folded(Arena *arena, const Reports *reports, By by);

enum { ROWS_IN_HTML = 200 }; ///< In a table, unless the user says otherwise.

/** A document that needs no other file, with `top` rows in a table. It needs the stacks too. */
Str reports_as_html(Arena *arena, const Reports *reports, size_t top);

/** The same for a diff that has its stacks. `excesses` say which limits it is above. */
Str diff_as_html(Arena *arena, const TraceDiff *diff, size_t top, Strings excesses);

/** Adds for each stage its totals and the `top` largest changes. */
void add_diff(Page *page, const TraceDiff *diff, size_t top);

/** Such as "+3.2%" or "came". */
const char *growth_text(Arena *arena, const Change *change);

/** The heading of a stage's changes. */
const char *diff_stage_in_words(Arena *arena, const StageDiff *stage);

typedef struct {
    const char *title;
    const Change *change;
    const char *remark; ///< Such as "spread 2.0%", or NULL.
} DiffTotal;

typedef VEC(DiffTotal) DiffTotals;

/** Those that are worth showing. */
DiffTotals diff_totals(Arena *arena, const TraceDiff *diff, const StageDiff *stage);

/** Adds the fields of a diff, with all its rows, to an open object. */
void diff_json(Json *json, const TraceDiff *diff);
