/** Where one trace's time goes. Every format of `trace report`, and `trace diff`, draws on this. */
#pragma once

#include "trace/analyse/groupings.h"

/** In a table, this marks a row whose stacks are from a reference trace. */
#define LENT_MARK "*"

typedef struct {
    const char *label;
    Stage stage;
    int64_t start_ns; ///< From the start of the trace's first step.
    int64_t wall_ns, device_ns, busy_ns;
} StepRow;

/** The sums over the steps of one stage. */
typedef struct {
    int64_t steps, wall_ns, device_ns, busy_ns;
    int64_t idle_ns; ///< The gaps that the steps' work ended.
} StageRow;

typedef struct {
    int64_t ns;
    const char *before; ///< The short name of the work that ended it.
    const char *doing;  ///< What the launching thread was in, in short; else NULL.
} GapRow;

/** What the tables cannot say. */
typedef struct {
    const char *text;
    enum { NOTE_ALWAYS, NOTE_ON_OVERVIEW, NOTE_ON_CODE } place;
} Note;

typedef struct Report {
    const char *path;
    int64_t rank; ///< Or UNKNOWN.
    int64_t pid;  ///< If it is of one of several processes in its file; else UNKNOWN.
    Origin origin;
    Strings warnings;
    bool has_device; ///< If not, "device" below stands for the operators' own CPU time.
    bool has_frames;
    int64_t devices;
    int64_t device_ns, busy_ns, idle_ns; ///< The last two are summed over the devices.
    int64_t graph_ns, unattributed_ns;
    int64_t lent_ns;       ///< The part of `graph_ns` that got a stack from another trace.
    int64_t cut_short_ns;  ///< The part in a last step that was cut short, and is in no StepRow.
    int64_t collective_ns; ///< The part spent in collectives, waiting for other ranks included.
    StageRow stages[STAGE_COUNT];
    Rows rows[BY_COUNT]; ///< Each list adds up to `device_ns`.
    VEC(Note) notes;
    VEC(StepRow) steps;
    VEC(GapRow) gaps;    ///< The longest first.
    FoldedStacks stacks; ///< Only if asked for. They add up to `device_ns`.
    /** Only if a ReportRequest asks: the report of each stage that has steps. */
    const struct Report *of_stage[STAGE_COUNT];
} Report;

typedef struct {
    Stage stage; ///< Only the steps of this stage and their events, or ALL_STAGES.
    bool with_stacks;
    bool has_reference; ///< Another trace was asked for its stacks, whatever came of that.
} ReportOptions;

/** The report is all in `arena`, so it outlives the trace. */
Report report_make(Arena *arena, const Trace *trace, ReportOptions options);

/** "rank 3"; without a rank, "pid 701" or the file's name. */
const char *report_title(Arena *arena, const Report *report);
