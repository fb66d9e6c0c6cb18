/** The account of one stage, summed over its steps, and what bounds it. */
#pragma once

#include "trace/analyse/account.h"

typedef enum {
    BOUND_UNKNOWN,
    BOUND_BY_DEVICE,
    BOUND_BY_HOST,
    BOUND_BY_COMMUNICATION,
    BOUND_BY_INPUT, ///< It waits for requests, or for another process.
} Bound;

typedef struct {
    Stage stage;
    int64_t steps;                             ///< Those that count. With none, the rest is zero.
    int64_t ns[CAUSE_COUNT];                   ///< Of all of them together.
    int64_t wall_ns, p99_wall_ns, max_wall_ns; ///< Of one step while recorded; first, the median.
    int64_t unrecorded_ns;                     ///< The median without the profiler, or 0.
    int64_t launches, lost_launches;           ///< In the median step.
    int64_t requests;                          ///< In the median step, or UNKNOWN.
    int64_t fewest_requests, most_requests;    ///< Or UNKNOWN.
    Bound bound;
    int64_t read_bytes,
        cache_bytes;  ///< That the median step must read, and the cache's part; or 0.
    int64_t floor_ns; ///< The least time that this takes, or 0.
} Verdict;

/** "device", "host", "communication" or "input"; NULL if it is unknown. */
const char *bound_name(Bound bound);

/** Of one stage, or with ALL_STAGES of all the steps. */
Verdict verdict_make(const Account *account, Stage stage);

/** The median step: without the profiler, if that is known. */
int64_t verdict_step_ns(const Verdict *verdict);

/** The time in which the device works, in all the steps. */
static inline int64_t verdict_busy_ns(const Verdict *verdict) {
    return verdict->ns[CAUSE_WORK] + verdict->ns[CAUSE_COMMUNICATION];
}

/** The time of all the steps, without the causes that a warm and unrecorded server lacks. */
int64_t verdict_true_ns(const Verdict *verdict);

/** The mean step in that time, without waits for requests. A finding is a share of this. */
int64_t verdict_mean_step_ns(const Verdict *verdict);
