/** Replacing the edits of an earlier run of a recipe, while keeping those of all others. */
#pragma once

#include "patch/draft.h"

/** Whether the layer is by the job's recipe, with the same values for its `identity`. */
bool layer_has_identity(const Layer *layer, const Job *job);

/** Whether the layer has the job's values for all parameters. */
bool layer_has_settings(const Layer *layer, const Job *job);

/**
 * Builds `fresh` from `original` with the layers of `old` in their order, but with `job` in the
 * place of the layer that has its identity. Recipe files in `plan` can be run again if need be.
 */
bool redo_layers(const Draft *old, Str original, Plan plan, const Job *job, bool force,
                 Draft *fresh, PatchResult *result);
