#include "trace/analyse/account.h"

#include <stdlib.h>

const char *cause_name(Cause cause) {
    static const char *const NAMES[CAUSE_COUNT] = {
        [CAUSE_WORK] = "work",
        [CAUSE_COMMUNICATION] = "communication",
        [CAUSE_QUEUED] = "queued",
        [CAUSE_LAUNCHING] = "launching",
        [CAUSE_HOST_WORK] = "host_work",
        [CAUSE_SYNC] = "sync",
        [CAUSE_GRAPH_MISS] = "graph_miss",
        [CAUSE_STALL] = "stall",
        [CAUSE_GC] = "gc",
        [CAUSE_GIL] = "gil",
        [CAUSE_CPU_STARVED] = "cpu_starved",
        [CAUSE_COMPILING] = "compiling",
        [CAUSE_OTHER_PROCESS] = "other_process",
        [CAUSE_REQUESTS] = "requests",
        [CAUSE_FIRST_USE] = "first_use",
        [CAUSE_PROFILER] = "profiler",
        [CAUSE_MISSING] = "missing",
    };
    return NAMES[cause];
}

uint32_t account_typical_step(const Account *account, Stage stage) {
    const Profile *profile = account->profile;
    AUTO_ARENA scratch = {0};
    Numbers lengths = {0};
    for (uint32_t i = 0; i < profile->steps.count; i++) {
        if (step_counts_for(&profile->steps.items[i], stage)) {
            VEC_PUSH(&scratch, lengths, length_of(account->steps[i].time));
        }
    }
    int64_t median = median_of(lengths), least = INT64_MAX;
    uint32_t typical = NO_STEP;
    for (uint32_t i = 0; i < profile->steps.count; i++) {
        int64_t distance = llabs(length_of(account->steps[i].time) - median);
        if (step_counts_for(&profile->steps.items[i], stage) && distance <= least) {
            least = distance;
            typical = i;
        }
    }
    return typical;
}
