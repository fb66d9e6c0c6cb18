/** What a report keeps of each step, so that ranks can be compared after their traces are freed. */
#pragma once

#include "trace/analyse/account.h"
#include "trace/analyse/groupings.h"

/** The time for which one function on the host holds a step up. */
typedef struct {
    const Name *code;
    int64_t ns;
} HostDelay;

typedef struct {
    const char *label;
    Stage stage;
    bool is_counted;
    bool starts_recording; ///< Each rank starts at another time, and its tracer holds it up.
    int64_t requests;      ///< Or UNKNOWN.
    int64_t parts;         ///< Into which its step was cut; mostly 1.
    int64_t wall_ns, collective_ns;
    int64_t ns[CAUSE_COUNT];
    Numbers collectives;   ///< The length of each, in order.
    VEC(HostDelay) delays; ///< Each function once. The smallest are left out.
} RankStep;

typedef VEC(RankStep) RankSteps;

/** Empty if the trace has no collectives. A single step is cut into parts, which can then agree. */
RankSteps rank_steps_make(const Account *account, Namer *namer);

/** NULL if the function is not among the step's delays. `code` may be of another report. */
HostDelay *rank_step_delay(const RankStep *step, const Name *code);
