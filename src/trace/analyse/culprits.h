/** Which function to name for the host's time in each stack, and which calls were first uses. */
#pragma once

#include "trace/analyse/profile.h"

/** Each array is by stack, unless it says otherwise. */
typedef struct {
    int64_t *call_ns;      ///< By call: the device time that it launches.
    bool *uploads;         ///< By call: it copies from the host to the device.
    bool *launches_little; ///< Under EDGE_PERCENT of the device's work is launched in it.
    StackId *quiet;        ///< The function to name within code that launches nothing; or NO_STACK.
    StackId *minor;        ///< The same within code outside the model that launches little.
    int64_t *warm_from;    ///< By name: the function's calls before this time are first uses.
} Culprits;

Culprits culprits_find(Arena *arena, const Profile *profile);

static inline bool stack_is_inside(const Trace *trace, StackId stack, StackId level) {
    while (stack > level) {
        stack = trace->levels.items[stack].outer;
    }
    return stack == level;
}
