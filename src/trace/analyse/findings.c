#include "trace/analyse/findings.h"

enum {
    LEAST_FINDING_PERCENT = 2,
    /** A stage is bound by the host or by communication from these shares of a step on. */
    HOST_BOUND_PERCENT = 15,
    COMMUNICATION_BOUND_PERCENT = 30,
    MOST_LOST_PERCENT = 5, ///< Of a step's launches. With more, its idle time says nothing.
    /** Of the device's work for a step. Recording lengthens small kernels, but not by more. */
    LEAST_STEP_PERCENT = 67,
};

const char *finding_kind_name(FindingKind kind) {
    static const char *const NAMES[] = {
        [FINDING_STRAGGLER] = "straggler",
        [FINDING_HOST_WORK] = "host-work",
        [FINDING_SYNC] = "sync",
        [FINDING_LAUNCH_BOUND] = "launch-bound",
        [FINDING_SLOW_LAYER] = "slow-layer",
        [FINDING_SLOW_KERNEL] = "slow-kernel",
        [FINDING_SMALL_KERNELS] = "small-kernels",
        [FINDING_COMMUNICATION] = "communication",
    };
    return NAMES[kind];
}

const char *bound_name(Bound bound) {
    static const char *const NAMES[] = {[BOUND_BY_DEVICE] = "device",
                                        [BOUND_BY_HOST] = "host",
                                        [BOUND_BY_COMMUNICATION] = "communication"};
    return NAMES[bound];
}

static Bound judge(const Trace *trace, const Verdict *verdict) {
    if (!trace->has_device) {
        // Calls of a runtime show that there was a device, which was not recorded.
        bool had_device = trace->calls.count > trace->events.count;
        return had_device || !trace->events.count ? BOUND_UNKNOWN : BOUND_BY_HOST;
    }
    int64_t late = verdict->idle_ns[OWNER_CODE];
    int64_t step = verdict_seen_ns(verdict);
    if (!verdict->busy_ns || verdict->lost_launches * 100 > verdict->launches * MOST_LOST_PERCENT) {
        return BOUND_UNKNOWN;
    }
    if (late >= step / 100 * HOST_BOUND_PERCENT && late >= verdict->exposed_ns) {
        return BOUND_BY_HOST;
    }
    return verdict->exposed_ns >= step / 100 * COMMUNICATION_BOUND_PERCENT ? BOUND_BY_COMMUNICATION
                                                                           : BOUND_BY_DEVICE;
}

int64_t median_over_steps(const Profile *profile, Stage stage, const int64_t *first,
                          size_t stride) {
    AUTO_ARENA scratch = {0};
    Numbers values = {0};
    for (size_t i = 0; i < profile->steps.count; i++) {
        if (profile->steps.items[i].is_counted && profile->steps.items[i].stage == stage) {
            VEC_PUSH(&scratch, values, *(const int64_t *)((const char *)first + i * stride));
        }
    }
    return median_of(values);
}

int64_t verdict_spare_ns(const Verdict *verdict) {
    return verdict->unrecorded_ns
               ? greater(0, verdict->unrecorded_ns - (verdict->busy_ns - verdict->exposed_ns))
               : INT64_MAX;
}

/**
 * With overlap scheduling, the host launches one step and then waits for the one before, so it may
 * have timed a step of another stage. No step is far shorter than the device's work for it.
 */
static bool is_unrecorded_too_short(const Verdict *verdict) {
    // Recording can lengthen the waits in collectives, but then the host's step is as long too.
    bool host_is_ahead = verdict->wall_ns < verdict->busy_ns / 100 * LEAST_STEP_PERCENT;
    int64_t work_ns = verdict->busy_ns - (host_is_ahead ? 0 : verdict->exposed_ns);
    return verdict->unrecorded_ns < work_ns / 100 * LEAST_STEP_PERCENT;
}

static void fit_to_unrecorded(Verdict *verdict) {
    int64_t spare = verdict_spare_ns(verdict), excess = greater(0, verdict->exposed_ns - spare);
    verdict->busy_ns -= excess;
    verdict->exposed_ns -= excess;
    verdict->idle_ns[OWNER_CODE] = lesser(verdict->idle_ns[OWNER_CODE], spare);
    verdict->idle_ns[OWNER_DEVICE] =
        lesser(verdict->idle_ns[OWNER_DEVICE], spare - verdict->idle_ns[OWNER_CODE]);
}

Verdict verdict_make(const Profile *profile, Stage stage) {
    Verdict verdict = {.stage = stage};
    VEC_EACH (step, profile->steps) {
        if (step->is_counted && step->stage == stage) {
            verdict.steps++;
            verdict.all_computing_ns += step->busy_ns - step->exposed_ns;
        }
    }
    if (!verdict.steps) {
        return verdict;
    }
#define MEDIAN(field)                                                                              \
    median_over_steps(profile, stage, &profile->steps.items->field, sizeof(StepTimes))
    verdict.wall_ns = MEDIAN(wall_ns);
    verdict.busy_ns = MEDIAN(busy_ns);
    verdict.exposed_ns = MEDIAN(exposed_ns);
    verdict.small_ns = MEDIAN(small_ns);
    verdict.unseen_ns = MEDIAN(unseen_ns);
    verdict.launches = MEDIAN(launches);
    verdict.lost_launches = MEDIAN(lost_launches);
    verdict.requests = MEDIAN(requests);
    for (Owner owner = 0; owner < OWNER_COUNT; owner++) {
        verdict.idle_ns[owner] = MEDIAN(idle_ns[owner]);
    }
#undef MEDIAN
    verdict.unrecorded_ns = stage < STAGE_COUNT ? profile->trace->unrecorded_ns[stage] : 0;
    if (profile->trace->has_device) {
        verdict.unrecorded_ns = is_unrecorded_too_short(&verdict) ? 0 : verdict.unrecorded_ns;
        fit_to_unrecorded(&verdict);
    }

    verdict.bound = judge(profile->trace, &verdict);
    return verdict;
}

/** A longer unrecorded step had other work, and says nothing of these. */
static int64_t without_profiler(const Verdict *verdict, int64_t ns) {
    return verdict->unrecorded_ns ? lesser(ns, verdict->unrecorded_ns) : ns;
}

int64_t verdict_step_ns(const Verdict *verdict) {
    int64_t ns = without_profiler(verdict, verdict->wall_ns - verdict->idle_ns[OWNER_MISSING]);
    // Where steps overlap, the host may be done with one long before the device is.
    return greater(greater(ns, verdict->bound == BOUND_BY_HOST && verdict->unrecorded_ns
                                   ? 0
                                   : verdict->busy_ns),
                   1);
}

int64_t verdict_seen_ns(const Verdict *verdict) {
    int64_t idle = verdict->idle_ns[OWNER_CODE] + verdict->idle_ns[OWNER_DEVICE];
    return greater(verdict->busy_ns, without_profiler(verdict, verdict->busy_ns + idle));
}

const char *at_place(Arena *arena, const Name *code) {
    if (!code || !code->frame.path.len) {
        return "";
    }
    return format(arena, " (%.*s:%lld)", STR_ARG(frame_path_end(&code->frame, 1)),
                  (long long)code->frame.line);
}

const char *code_in_words(Arena *arena, const Name *code) {
    const Frame *frame = &code->frame;
    if (!frame->path.len || frame->is_at_call) {
        return code->brief;
    }
    return format(arena, "%.*s%s", STR_ARG(frame->function), at_place(arena, code));
}

int64_t most_idle(const Verdict *verdict, int64_t idle_ns) {
    // A recorded graph starts while its launch goes on, which hides a little. And a collective may
    // be waiting for the same code on another rank.
    return lesser(idle_ns + idle_ns / 10 + verdict->exposed_ns, verdict_spare_ns(verdict));
}

void search_report(Search *search, Finding finding) {
    finding.stage = search->verdict->stage;
    finding.ns = lesser(finding.ns, verdict_step_ns(search->verdict));
    if (finding.ns >= search->least_ns) {
        VEC_PUSH(search->arena, *search->findings, finding);
    }
}

static int compare_findings(const void *left, const void *right) {
    const Finding *a = left, *b = right;
    if (a->ns != b->ns) {
        return COMPARE(b->ns, a->ns);
    }
    return a->kind != b->kind ? COMPARE(a->kind, b->kind) : strcmp(a->summary, b->summary);
}

void findings_sort(Findings *findings) {
    VEC_SORT(*findings, compare_findings);
}

static int64_t least_finding_in(int64_t step_ns) {
    return step_ns / (100 / LEAST_FINDING_PERCENT) + 1;
}

void findings_add(Findings *findings, const Profile *profile, Namer *namer,
                  const Verdict *verdict) {
    if (verdict->bound == BOUND_UNKNOWN || profile->trace->lacks_steps) {
        return;
    }
    AUTO_ARENA scratch = {0};
    Search search = {
        .arena = namer->arena,
        .scratch = &scratch,
        .profile = profile,
        .trace = profile->trace,
        .namer = namer,
        .verdict = verdict,
        .findings = findings,
    };
    // The host's times are those of the recording, so they are held against the recorded step.
    int64_t step_ns = verdict_step_ns(verdict);
    search.least_ns =
        least_finding_in(greater(step_ns, verdict->unrecorded_ns ? verdict->wall_ns : 0));
    search_host(&search);
    search.least_ns = least_finding_in(step_ns);
    search_device(&search);
    findings_sort(findings);
}
