/** Makes the report of one trace. */
#pragma once

#include "trace/analyse/findings.h"

typedef struct {
    Stage stage; ///< Only the steps of this stage, and their work; STAGE_COUNT for everything.
    bool with_stacks;
} ReportOptions;

/** The report is all in `arena`, so it outlives the trace. */
Report report_make(Arena *arena, const Trace *trace, ReportOptions options);
