/** What the screen, the JSON and the page all say, so that it is worded once. */
#pragma once

#include "trace/analyse/reports.h"

/** Such as "52%". */
const char *whole_percent(Arena *arena, int64_t part, int64_t whole);

/** The headline of a stage: how long its steps take, and what bounds them. */
const char *verdict_in_words(Arena *arena, const Report *report, const Verdict *verdict);

/** The line under that headline, on the least that a step can take; NULL if it has none. */
const char *floor_in_words(Arena *arena, const Report *report, const Verdict *verdict);

/** The work and the idle time of the whole report. */
const char *totals_in_words(Arena *arena, const Report *report);

/** Says where a finding is from, unless that is the trace and the stage of the headline. */
const char *origin_in_words(Arena *arena, const TopFinding *top, const Report *shown);

/** What stands in place of the findings of a report that has none. */
const char *no_finding_in_words(const Report *report);

/** The warning for findings that `may_save_less`. `code` is a phrase, such as "such code". */
const char *saving_less_in_words(Arena *arena, const char *code);

/** All that follows a finding's summary: its evidence, its advice, and that warning. */
const char *finding_details(Arena *arena, const Finding *finding);

/** The headline of a watch: how long it ran, and on which processes. */
const char *watch_in_words(Arena *arena, const Reports *reports, const Report *shown);

/** What the times in the table of ranks are. */
const char *ranks_in_words(Arena *arena, const Report *shown);

/** The caption of a step's timeline. */
const char *timeline_in_words(Arena *arena, const Report *report, const Timeline *timeline);
