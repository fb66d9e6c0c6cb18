/** The reports of several traces, such as those of a job's ranks. */
#pragma once

#include "trace/analyse/report.h"

typedef struct {
    ReportOptions options;
    const char *stacks_from;             ///< A trace that lends its stacks to graphs; or NULL.
    void (*progress)(size_t more_bytes); ///< Called from several threads; may be NULL.
    Strings skipped_paths;               ///< No call site is in a file whose path has such a part.
    /** May leave steps out of a trace before its report is made. Called from several threads. */
    void (*choose_steps)(Trace *trace, const void *context);
    const void *context;
} ReportRequest;

/** One row of "Fix first". */
typedef struct {
    const Finding *finding;
    const Report *report; ///< The trace in which it costs the most.
    int64_t step_ns;      ///< The mean step of its stage there, of which it is a share.
    double weight;        ///< Its share of all that trace's steps, whatever their stage.
} TopFinding;

typedef struct {
    VEC(Report) traces; ///< By rank, those of unknown rank last.
    bool is_watch;      ///< Every trace is of one.
    size_t straggler;   ///< The index of the rank that the others wait for, or NOT_FOUND.
    const char *note;   ///< Names the straggler, or says why there is none; NULL for one trace.
    VEC(TopFinding) findings; ///< Of all traces and stages: each cause once, the weightiest first.
    Strings earlier_paths;    ///< Traces that are left out, as their folder has a newer capture.
} Reports;

/** Reads these traces, or a folder's newest capture, on all cores. Fails if any cannot be read. */
bool reports_make(Arena *arena, Strings paths, ReportRequest request, Reports *reports,
                  Error *error);

/** Sets `straggler` and `note`, and adds the findings that compare ranks to their reports. */
void ranks_compare(Arena *arena, Reports *reports);

/** Settles the findings of a watch's processes that wait for each other. */
void processes_join(Reports *reports);

/** Sets `findings` from those of the traces. */
void top_findings_choose(Arena *arena, Reports *reports);
