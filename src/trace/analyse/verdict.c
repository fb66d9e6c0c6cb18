#include "trace/analyse/verdict.h"

const char *bound_name(Bound bound) {
    static const char *const NAMES[] = {[BOUND_BY_DEVICE] = "device",
                                        [BOUND_BY_HOST] = "host",
                                        [BOUND_BY_COMMUNICATION] = "communication",
                                        [BOUND_BY_INPUT] = "input"};
    return NAMES[bound];
}

static int64_t sum_of_causes(const Verdict *verdict, Cause first, Cause last) {
    int64_t ns = 0;
    for (Cause cause = first; cause <= last; cause++) {
        ns += verdict->ns[cause];
    }
    return ns;
}

int64_t verdict_true_ns(const Verdict *verdict) {
    return sum_of_causes(verdict, CAUSE_WORK, CAUSE_REQUESTS);
}

int64_t verdict_mean_step_ns(const Verdict *verdict) {
    int64_t ns = verdict_true_ns(verdict) - verdict->ns[CAUSE_REQUESTS];
    return greater(1, ns / greater(1, verdict->steps));
}

int64_t verdict_step_ns(const Verdict *verdict) {
    return greater(1, verdict->unrecorded_ns ? verdict->unrecorded_ns : verdict->wall_ns);
}

static bool lacks_work(const Trace *trace, const Verdict *verdict) {
    if (!trace->has_device) {
        // Calls of a runtime show that there was a device, which was not recorded.
        return trace->calls.count > trace->events.count ||
               !(trace->events.count || trace->has_frames);
    }
    return !verdict_busy_ns(verdict) ||
           verdict->lost_launches * 100 > verdict->launches * MOST_LOST_PERCENT;
}

static Bound judge(const Trace *trace, const Verdict *verdict) {
    if (lacks_work(trace, verdict)) {
        return BOUND_UNKNOWN;
    }
    int64_t percent = verdict_true_ns(verdict) / 100;
    int64_t host =
        sum_of_causes(verdict, trace->has_device ? CAUSE_LAUNCHING : CAUSE_WORK, CAUSE_COMPILING) -
        (trace->has_device ? 0 : verdict->ns[CAUSE_COMMUNICATION]);
    int64_t input = sum_of_causes(verdict, CAUSE_OTHER_PROCESS, CAUSE_REQUESTS);
    int64_t communication = verdict->ns[CAUSE_COMMUNICATION];
    if (input > percent * INPUT_BOUND_PERCENT && input >= greater(host, communication)) {
        return BOUND_BY_INPUT;
    }
    if (host > percent * HOST_BOUND_PERCENT && host >= communication) {
        return BOUND_BY_HOST;
    }
    if (communication > percent * COMMUNICATION_BOUND_PERCENT) {
        return BOUND_BY_COMMUNICATION;
    }
    return trace->has_device ? BOUND_BY_DEVICE : BOUND_BY_HOST;
}

Verdict verdict_make(const Account *account, Stage stage) {
    const Profile *profile = account->profile;
    AUTO_ARENA scratch = {0};
    Verdict verdict = {.stage = stage};
    Numbers walls = {0}, launches = {0}, lost_launches = {0}, requests = {0};
    for (size_t i = 0; i < profile->steps.count; i++) {
        const StepTimes *step = &profile->steps.items[i];
        if (!step_counts_for(step, stage)) {
            continue;
        }
        for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
            verdict.ns[cause] += account->steps[i].ns[cause];
        }
        VEC_PUSH(&scratch, walls, length_of(account->steps[i].time));
        VEC_PUSH(&scratch, launches, step->launches);
        VEC_PUSH(&scratch, lost_launches, step->lost_launches);
        VEC_PUSH(&scratch, requests, step->requests);
    }
    if (!walls.count) {
        return verdict;
    }
    verdict.steps = (int64_t)walls.count;
    verdict.wall_ns = median_of(walls);
    verdict.p99_wall_ns = walls.items[(walls.count * 99 + 99) / 100 - 1]; // By nearest rank.
    verdict.max_wall_ns = *VEC_LAST(walls);
    verdict.launches = median_of(launches);
    verdict.lost_launches = median_of(lost_launches);
    verdict.requests = median_of(requests);
    verdict.unrecorded_ns = stage < STAGE_COUNT ? account->unrecorded_ns[stage] : 0;
    verdict.bound = judge(profile->trace, &verdict);
    return verdict;
}
