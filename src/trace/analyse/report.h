/** Where one trace's time goes. Every format of `trace report`, and `trace diff`, draws on this. */
#pragma once

#include "trace/analyse/findings.h"
#include "trace/analyse/rank_steps.h"
#include "trace/analyse/timeline.h"

/** In a table, this marks a row whose stacks are from a reference trace. */
#define LENT_MARK "*"

typedef struct {
    uint32_t index; ///< In the trace.
    const char *label;
    Stage stage;
    int64_t start_ns; ///< From the start of the trace's first step.
    int64_t wall_ns, device_ns, busy_ns;
    int64_t requests; ///< Or UNKNOWN.
    BatchCounts batch;
    int64_t stall_ns;
    int64_t idle_ns;   ///< In a watch: its wait for requests.
    bool has_overhead; ///< The device's tracer took time in it, as in a capture's first step.
    bool is_counted;   ///< It is among those that set its stage's median.
} StepRow;

/** The sums over the steps of one stage. */
typedef struct {
    int64_t steps, wall_ns, device_ns, busy_ns;
    int64_t idle_ns;         ///< The gaps that the steps' work ended.
    int64_t ns[CAUSE_COUNT]; ///< The account, which adds up to `wall_ns`.
} StageRow;

typedef struct {
    int64_t ns;
    const char *before; ///< The short name of the work that ended it.
    const char *doing;  ///< What the launching thread was in, in short; else NULL.
} GapRow;

/** What the tables cannot say. */
typedef struct {
    const char *text;
    bool is_on_code; ///< It matters only beside a table that shows code.
} Note;

typedef struct Report {
    const char *path;
    Stage stage;             ///< That it is limited to, or ALL_STAGES.
    int64_t rank;            ///< Or UNKNOWN.
    int64_t pid;             ///< If it is of one of several processes in its file; else UNKNOWN.
    const char *device_name; ///< Or NULL.
    int64_t bandwidth;       ///< Of its memory, in bytes a second; or 0.
    Origin origin;
    Strings warnings;
    bool has_device;  ///< If not, "device" below stands for the operators' own CPU time.
    bool lacks_steps; ///< As in Trace.
    bool has_frames;
    bool is_watch;    ///< Its stacks are samples, and its findings are of all stages together.
    ProcessRole role; ///< That of any other trace is PROCESS_WORKER.
    int64_t watched_from, watched_ns; ///< The first is a time of the system's clock.
    int64_t first_step_ns;            ///< In a watch: when that began, from `watched_from`.
    Intervals collections;            ///< Likewise.
    int64_t gpu_busy_percent; ///< Only in a watch: the mean of the workers' GPUs, or UNKNOWN.
    bool has_work;            ///< In any stage, or in none.
    int64_t devices;
    int64_t device_ns, busy_ns, idle_ns; ///< The last two are summed over the devices.
    int64_t graph_ns, unattributed_ns;
    int64_t lent_ns;       ///< The part of `graph_ns` that got a stack from another trace.
    int64_t noted_ns;      ///< The part that got one from the notes on its graph.
    int64_t cut_short_ns;  ///< The part in a last step that was cut short, and is in no StepRow.
    int64_t collective_ns; ///< The part spent in collectives, waiting for other ranks included.
    int64_t exposed_ns;    ///< The part of that in which no other kernel runs.
    StageRow stages[STAGE_COUNT];
    Verdict verdicts[STAGE_COUNT];
    Verdict verdict;   ///< Of the stage that takes the most time, or of a trace without steps.
    Verdict all_steps; ///< Only in a watch: of all its stages, or of the one that was asked for.
    Findings findings;
    Rows rows[BY_COUNT]; ///< Those of the device add up to `device_ns`, and BY_IDLE to `idle_ns`.
    Rows host_costs;     ///< What the account charges to each function in every step, in no order.
    TimedSteps unrecorded_steps[STAGE_COUNT]; ///< As in Trace.
    VEC(Note) notes;
    VEC(StepRow) steps;
    RankSteps rank_steps; ///< Of all stages, whatever `stage` is.
    VEC(GapRow) gaps;     ///< The longest first.
    // Only `with_stacks`:
    FoldedStacks stacks[SAMPLE_KIND_COUNT];
    Timelines timelines;   ///< Of each stage's typical step, and of others that are worth a look.
    uint32_t typical_step; ///< That of `verdict`, or NO_STEP.
    /** In the report on all stages, that of each stage that has steps. */
    struct Report *of_stage[STAGE_COUNT];
} Report;

typedef struct {
    Stage stage; ///< Only the steps of this stage and their events, or ALL_STAGES.
    bool with_stacks;
    bool has_reference; ///< Another trace was asked for its stacks, whatever came of that.
} ReportOptions;

/** The report is all in `arena`, so it outlives the trace. */
Report report_make(Arena *arena, const Trace *trace, ReportOptions options);

/** The report on one stage alone; NULL if it has no steps. */
Report *report_of_stage(const Report *report, Stage stage);

/** As in the trace of a server's front end, which runs no operators. */
static inline bool report_has_only_frames(const Report *report) {
    return report->has_frames && !report->has_device && !report->has_work;
}

/** Whether a stage has steps, and they did some work if any stage's did. */
bool report_has_stage(const Report *report, Stage stage);

/** "rank 3"; without a rank, "pid 701", a role such as "scheduler", or the file's name. */
const char *report_title(Arena *arena, const Report *report);
