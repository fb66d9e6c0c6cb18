/** What patching one text gives. */
#pragma once

#include "patch/ops/op.h"

typedef struct {
    const char *recipe;
    const char *id;
    size_t job; ///< Its job's index in the plan.
    Status status;
    Error detail; ///< The message and the place; for a failure, the way out too.
} StepReport;

typedef struct {
    VEC(StepReport) steps;
    Strings notes;
    Str text; ///< The result; only on success.
    Str body; ///< The start of `text`, without the receipt that this run added to it.
    bool changed;
    Error error; ///< On failure: the first failed step's, or one that is no step's.
} PatchResult;

/** The first step that is missing or refused, or NULL. */
static inline const StepReport *patch_result_failed_step(const PatchResult *result) {
    VEC_EACH (step, result->steps) {
        if (status_fails(step->status)) {
            return step;
        }
    }
    return NULL;
}
