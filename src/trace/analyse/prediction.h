/** How long each step of a watch should take, by its batch. */
#pragma once

#include "trace/analyse/profile.h"

typedef struct {
    int64_t ns;     ///< 0 for a step that does not count.
    bool is_fitted; ///< Else it is the median, since the batches are unknown or too few.
} Prediction;

/** `times` and the result are by step. `short_slices` are those of the watch. */
Prediction *predict_steps(Arena *arena, const Profile *profile, const int64_t *times,
                          const IntervalSet *short_slices);
