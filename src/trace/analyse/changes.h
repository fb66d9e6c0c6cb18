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
    // Only in a table's rows. For each side, the row of the trace in which it is largest, or NULL.
    const Row *before_row, *after_row;
} Change;

typedef VEC(Change) Changes;

/** How long the steps take, and how sure that is. */
typedef struct {
    Change median;        ///< One long step does not move it.
    bool is_unrecorded;   ///< These are the times without the profiler.
    int64_t fewest_steps; ///< Of the side on which `spread_ns` rests on fewer.
    int64_t spread_ns;    ///< The median may change by this much, though the server does not.
    /** The fastest steps, less their own spread. Zero without many unrecorded steps. */
    Change fastest;
} StepTimesDiff;

typedef struct {
    Stage stage;              ///< WHOLE_TRACE for traces without steps, each of which is one.
    Change device;            ///< All the work.
    Change busy;              ///< The same, where work that overlaps counts once.
    Change wall;              ///< While recorded. Zero for WHOLE_TRACE,
    StepTimesDiff times;      ///< as this is.
    Changes rows;             ///< The largest change first, of either sign.
    Changes tables[BY_COUNT]; ///< With stacks: the same by each of PAGE_GROUPINGS.
} StageDiff;

/** The tables of a diff's page, beside the one that was asked for. */
static const By PAGE_GROUPINGS[] = {BY_CODE_IN_LAYER, BY_HOST, BY_KERNEL, BY_FRAME, BY_IDLE};

typedef struct {
    const char *before, *after; ///< As the user named them.
    By by;
    bool is_watch;           ///< Then only the steps' times and the host's functions are known.
    bool has_device;         ///< If not, the times are the operators' own CPU time.
    bool has_several_traces; ///< On either side.
    VEC(StageDiff) stages;   ///< Those that both captures have; at least one.
    size_t main_stage;       ///< The index of the one that changed most.
    const char *summary;     ///< A sentence on what changed most; NULL unless it was asked for.
    Strings warnings;        ///< The traces' own, and what was left out.
    Strings paths;           ///< Of the files that were read.
} TraceDiff;

/** A function that was entered before the first step has time, but no count. */
static inline bool amount_occurs(Amount amount) {
    return amount.count || amount.ns;
}

/** The row that stands for a change in a table: that of the side after, if it has one. */
static inline const Row *change_row(const Change *change) {
    return change->after_row ? change->after_row : change->before_row;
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

/** The spread, in percent of the median step before. */
double spread_percent(const StepTimesDiff *times);

/** Whether there are enough steps, and their median changed by more than their spread. */
bool is_beyond_spread(const StepTimesDiff *times);

/** The growth of the fastest steps, which a busy machine leaves alone; 0 if the median denies it.
 */
double fastest_growth_percent(const StepTimesDiff *times);
