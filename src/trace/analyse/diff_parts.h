/** What the files of `trace diff` share. */
#pragma once

#include "trace/analyse/changes.h"

typedef enum { BEFORE, AFTER, SIDE_COUNT } Side;

/** Where a function takes `captures`, there is one for each side. */
typedef struct {
    const char *path;
    Reports reports;
} Capture;

static inline Amount *amount_of(Change *change, Side side) {
    return side == BEFORE ? &change->before : &change->after;
}

static inline int64_t steps_in_trace(const Report *report, Stage stage) {
    return stage == WHOLE_TRACE ? report->steps.count == 0 : report->stages[stage].steps;
}

/** The part of a trace's report that is compared under this stage; NULL if it has none. */
static inline const Report *compared_report(const Report *whole, Stage stage) {
    if (!steps_in_trace(whole, stage)) {
        return NULL;
    }
    return stage == WHOLE_TRACE ? whole : whole->of_stage[stage];
}

// diff_batches.c

/** Of a side's `all` steps with this stage and batch size, only `kept` are compared. */
typedef struct {
    Stage stage;
    int64_t requests, kept, all;
} BatchShare;

/** By stage and batch size. Steps that have no entry are all compared. */
typedef VEC(BatchShare) BatchShares;

/** Fills in, for each side, what gives both the same batch sizes in the same proportions. */
void find_batch_shares(Arena *arena, const Capture *captures, BatchShares *shares);

/** A ReportRequest's `choose_steps`, whose context is one side's BatchShares. */
void keep_batch_shares(Trace *trace, const void *context);

/** Says which steps will be left out, or that no batch size is on both sides. */
void warn_of_batches(Arena *arena, const Capture *captures, Stage wanted, Strings *warnings);

// diff_times.c

StepTimesDiff compare_step_times(Arena *arena, const Capture *captures, Stage stage,
                                 Strings *warnings);

// diff_summary.c

/** The index of the stage that changed most. */
size_t find_main_stage(const TraceDiff *diff);

/** One sentence on what changed most, and where. */
const char *summarize_diff(Arena *arena, const Capture *captures, const TraceDiff *diff);
