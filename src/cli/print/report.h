/** Telling how a run of apply or revert went, as text or as JSON. */
#pragma once

#include "cli/options.h"
#include "patch/run/run.h"

typedef struct {
    Format format;
    bool with_diffs;
    bool folds_helpers; ///< In those diffs.
} ReportOptions;

/** Prints the summary and any errors on standard error, and the results on standard output. */
void report_print(const Run *run, Outcome outcome, ReportOptions options);
