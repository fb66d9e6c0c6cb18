/** What the sampled stacks of a watch mean. */
#pragma once

#include "trace/analyse/account.h"

typedef enum { STATE_UNKNOWN, STATE_PYTHON, STATE_NATIVE, STATE_BLOCKED } SampleState;

/** What the samples with one stack count as. */
typedef struct {
    SampleState state;
    Cause cause;
    bool is_listed;   ///< It is in a function that patches/trace-names.txt gives that cause.
    StackId function; ///< The innermost that is no library's and has a name; else the best.
    NameId line;      ///< The level `line 141` in that function; or NO_NAME.
} SampleUse;

/** By stack. */
SampleUse *samples_read(Arena *arena, const Profile *profile);

/** The time of a slice from which shares are taken. It has none if it has no sample. */
int64_t sample_weight(const Profile *profile, const Slice *slice);

/**
 * By stack: the function to name for its host work, by the rule of culprits.c. `ns` has the time of
 * the samples with exactly each stack.
 */
StackId *samples_find_culprits(Arena *arena, const Profile *profile, const SampleUse *uses,
                               const int64_t *ns);

/** How long the thread that steps waits for the interpreter's lock, and for whom. */
typedef struct {
    int64_t ns;         ///< At the server's own switch interval.
    const char *holder; ///< The name of the thread that runs the most Python; or NULL.
    SampleUse code;     ///< Where that thread mostly is.
} LockWait;

LockWait samples_find_lock_wait(const Profile *profile, const SampleUse *uses);
