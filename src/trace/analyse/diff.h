/** What changed between two captures, for a mean step of each stage. */
#pragma once

#include "trace/analyse/reports.h"

/** The sums over `steps` steps, of all ranks. */
typedef struct {
    int64_t steps, count, ns;
} Amount;

typedef enum { CHANGE_SAME, CHANGE_SLOWER, CHANGE_FASTER, CHANGE_ADDED, CHANGE_REMOVED } ChangeKind;

typedef struct {
    const Name *name; ///< If its code has moved, as it is after.
    Amount before, after;
} Change;

typedef struct {
    const char *stage;  ///< Its name; "whole" for traces without steps, each of which is one.
    Change device;      ///< All the work.
    Change wall;        ///< Zero for "whole".
    Change median_wall; ///< The same for the median step, which one long step does not move.
    VEC(Change) rows;   ///< The largest change first, of either sign.
} StageDiff;

typedef struct {
    bool has_device;       ///< If not, the times are the operators' own CPU time.
    VEC(StageDiff) stages; ///< Those that both captures have; at least one.
    Strings warnings;      ///< The traces' own, and what was left out.
    Strings paths;         ///< Of the files that were read.
} TraceDiff;

typedef struct {
    const char *before, *after; ///< Each a trace, or a folder of them.
    By by;
    Stage stage; ///< Or ALL_STAGES.
    void (*progress)(size_t bytes);
} DiffRequest;

/** Fails if there is nothing to compare, so that success always rests on a comparison. */
bool trace_diff_make(Arena *arena, DiffRequest request, TraceDiff *diff, Error *error);

/** A function that was entered before the first step has time, but no count. */
static inline bool amount_occurs(Amount amount) {
    return amount.count || amount.ns;
}

/** The time for one step, to the nearest nanosecond. */
int64_t amount_step_ns(Amount amount);

/** How often it ran in one step. */
double amount_step_count(Amount amount);

/** How much longer it takes in a step; negative if it got faster. */
int64_t change_ns(const Change *change);

/** The growth for a step, in percent; infinite if it took no time before and does now. */
double change_percent(const Change *change);

ChangeKind change_kind(const Change *change);
