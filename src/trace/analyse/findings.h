/** Where a trace's time goes. Every format of `trace report`, and `trace diff`, draws on this. */
#pragma once

#include "trace/model/trace.h"

/** Work that has something in common. Texts come from the trace, and may hold any bytes. */
typedef struct {
    const char *name;       ///< In full.
    const char *short_name; ///< For people: demangled, and without templates or long paths.
    int64_t count, ns;
    int64_t lent_ns; ///< The part whose stack is from another trace.
    // Only in Report.sites:
    const char *code;         ///< "path.py(LINE): function", or a remark in brackets.
    const char *short_code;   ///< "file.py:LINE function", or that remark.
    const char *module;       ///< The class of the innermost nn.Module; else NULL.
    const char *outer_module; ///< The class of the one around that; else NULL.
    // Only in Report.layers, where `ns` is the work whose innermost layer is of this class:
    int64_t inclusive_ns; ///< With that of the layers inside it. This is the class's total.
    // How that total is spread over the instances of the class:
    int64_t instances, least_ns, median_ns, most_ns;
    const char *costliest; ///< The instance with `most_ns`, such as "DecoderLayer_7".
} Row;

/** The costliest first, and then by name. Each list adds up to Report.device_ns. */
typedef VEC(Row) Rows;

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

typedef struct {
    Strings levels; ///< Outermost first; the last is the kernel's short name.
    int64_t ns;
} FoldedStack;

typedef struct Report {
    const char *path;
    int64_t rank; ///< Or UNKNOWN.
    Origin origin;
    Strings warnings;
    bool has_device; ///< If not, "device" below stands for the operators' own CPU time.
    bool has_frames;
    bool has_reference; ///< Another trace was asked for its stacks, whatever came of that.
    int64_t devices;
    int64_t device_ns, busy_ns, idle_ns; ///< The last two are summed over the devices.
    int64_t graph_ns, unattributed_ns;
    int64_t lent_ns;       ///< The part of `graph_ns` that got a stack from another trace.
    int64_t cut_short_ns;  ///< The part in a last step that was cut short, and is in no StepRow.
    int64_t collective_ns; ///< The part spent in collectives, waiting for other ranks included.
    StageRow stages[STAGE_COUNT];
    Rows sites; ///< By kernel, code and module together. This is the default view.
    Rows kernels, frames, ops, layers;
    VEC(StepRow) steps;
    VEC(GapRow) gaps;        ///< The longest first.
    VEC(FoldedStack) stacks; ///< Only if asked for. They add up to `device_ns`.
    /** Only if a ReportRequest asks: the report of each stage that has steps. */
    const struct Report *of_stage[STAGE_COUNT];
} Report;
