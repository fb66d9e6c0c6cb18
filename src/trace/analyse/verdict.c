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
    if (!trace->watch && lacks_work(trace, verdict)) {
        return BOUND_UNKNOWN;
    }
    int64_t percent = verdict_true_ns(verdict) / 100;
    // A watch cannot tell whether the work is a device's.
    bool is_all_host = !trace->has_device && !trace->watch;
    int64_t host = sum_of_causes(verdict, CAUSE_LAUNCHING, CAUSE_COMPILING) +
                   (is_all_host ? verdict->ns[CAUSE_WORK] + verdict->ns[CAUSE_QUEUED] : 0);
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
    return trace->has_device ? BOUND_BY_DEVICE : is_all_host ? BOUND_BY_HOST : BOUND_UNKNOWN;
}

static void set_median_and_p99(Verdict *verdict, Numbers walls) {
    verdict->wall_ns = median_of(walls);
    verdict->p99_wall_ns = walls.items[(walls.count * 99 + 99) / 100 - 1]; // By nearest rank.
}

/** Where requests may share a prefix, only one request's context is certain: the mean's at least.
 */
static int64_t cache_bytes_of(const Trace *trace, size_t index) {
    const Step *step = index < trace->steps.count ? &trace->steps.items[index] : NULL;
    int64_t tokens = step ? step->batch.context_tokens : UNKNOWN, bytes;
    if (tokens != UNKNOWN && trace->floor.is_shared) {
        tokens = step->requests > 0 ? tokens / step->requests : 0;
    }
    bool is_known = tokens != UNKNOWN &&
                    !__builtin_mul_overflow(tokens, trace->floor.token_bytes, &bytes) &&
                    bytes < INT64_MAX / 2;
    return is_known ? bytes : 0;
}

/** A floor above what was measured proves that some of the bytes are not read. */
static void set_floor(Verdict *verdict, const Trace *trace, int64_t cache_bytes) {
    verdict->cache_bytes = cache_bytes;
    verdict->read_bytes = trace->floor.weight_bytes + cache_bytes;
    int64_t limit_ns = verdict_step_ns(verdict);
    if (trace->has_device) {
        limit_ns = lesser(limit_ns, verdict_busy_ns(verdict) / verdict->steps);
    }
    double ns = (double)verdict->read_bytes * 1e9 / (double)greater(1, trace->floor.bandwidth);
    verdict->floor_ns = trace->floor.bandwidth && ns <= (double)limit_ns ? (int64_t)ns : 0;
}

Verdict verdict_make(const Account *account, Stage stage) {
    const Profile *profile = account->profile;
    AUTO_ARENA scratch = {0};
    Verdict verdict = {.stage = stage};
    Numbers walls = {0}, launches = {0}, lost_launches = {0}, requests = {0}, caches = {0};
    for (size_t i = 0; i < profile->steps.count; i++) {
        const StepTimes *step = &profile->steps.items[i];
        if (!step_counts_for(step, stage)) {
            continue;
        }
        for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
            verdict.ns[cause] += account->steps[i].ns[cause];
        }
        VEC_PUSH(&scratch, walls, length_of(account->steps[i].time) - account->steps[i].idle_ns);
        VEC_PUSH(&scratch, launches, step->launches);
        VEC_PUSH(&scratch, lost_launches, step->lost_launches);
        VEC_PUSH(&scratch, requests, step->requests);
        VEC_PUSH(&scratch, caches, cache_bytes_of(profile->trace, i));
    }
    if (!walls.count) {
        return verdict;
    }
    verdict.steps = (int64_t)walls.count;
    set_median_and_p99(&verdict, walls);
    verdict.max_wall_ns = *VEC_LAST(walls);
    if (profile->trace->watch && stage < STAGE_COUNT) { // Its short slices change the steps.
        walls.count = 0;
        VEC_EACH (step, account->unrecorded_steps[stage]) {
            VEC_PUSH(&scratch, walls, step->ns);
        }
        set_median_and_p99(&verdict, walls);
    }
    verdict.launches = median_of(launches);
    verdict.lost_launches = median_of(lost_launches);
    verdict.requests = median_of(requests);
    verdict.fewest_requests = requests.items[0];
    verdict.most_requests = *VEC_LAST(requests);
    verdict.unrecorded_ns = stage < STAGE_COUNT ? account->unrecorded_ns[stage] : 0;
    verdict.bound = judge(profile->trace, &verdict);
    if (profile->trace->floor.weight_bytes && stage < STAGE_COUNT) {
        set_floor(&verdict, profile->trace, median_of(caches));
    }
    return verdict;
}
