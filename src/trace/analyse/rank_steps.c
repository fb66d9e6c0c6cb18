#include "trace/analyse/rank_steps.h"

HostDelay *rank_step_delay(const RankStep *step, const Name *code) {
    VEC_EACH (delay, step->delays) {
        if (same(delay->code->full, code->full)) {
            return delay;
        }
    }
    return NULL;
}

static void add_collective(Arena *arena, RankStep *step, int64_t ns) {
    VEC_PUSH(arena, step->collectives, ns);
    step->collective_ns += ns;
}

static int compare_starts(const void *left, const void *right) {
    const Interval *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->end, b->end);
}

/** With gloo, the operator only queues a collective, which another thread then runs. */
static void add_host_collectives(Arena *arena, const Profile *profile, RankSteps steps) {
    AUTO_ARENA scratch = {0};
    Intervals times = {0};
    VEC_EACH (time, profile->trace->host_collectives) {
        VEC_PUSH(&scratch, times, *time);
    }
    VEC_SORT(times, compare_starts);
    VEC_EACH (time, times) {
        size_t begun = VEC_COUNT_LEADING(step, profile->steps, step->time.start <= time->start);
        if (begun) {
            add_collective(arena, &steps.items[begun - 1], length_of(*time));
        }
    }
}

static void add_collectives(Arena *arena, const Profile *profile, RankSteps steps) {
    const Trace *trace = profile->trace;
    if (!trace->has_device && trace->host_collectives.count) {
        add_host_collectives(arena, profile, steps);
        return;
    }
    VEC_EACH (event, trace->events) {
        uint32_t step = profile_step_of(profile, event);
        if (profile->is_collective[event->name] && step < steps.count &&
            event->device == profile->device) {
            add_collective(arena, &steps.items[step], event->duration);
        }
    }
}

static void add_delays(const Account *account, Namer *namer, RankSteps steps) {
    VEC_EACH (charge, account->charges) {
        RankStep *step = &steps.items[charge->step];
        if (!charge->code || charge->cause > CAUSE_COMPILING ||
            charge->ns <= step->wall_ns / MOST_DELAYS_KEPT) {
            continue;
        }
        const Name *code = name_of_level(namer, charge->code);
        HostDelay *known = rank_step_delay(step, code);
        if (known) {
            known->ns += charge->ns;
        } else {
            VEC_PUSH(namer->arena, step->delays, (HostDelay){code, charge->ns});
        }
    }
}

/** Each part has its own collectives, and an equal share of the other times. */
static RankSteps cut_into_parts(Arena *arena, RankStep whole) {
    Numbers collectives = whole.collectives;
    int64_t count = lesser(FEWEST_LATE_STEPS, (int64_t)collectives.count);
    whole.parts = count;
    whole.wall_ns /= count;
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
        whole.ns[cause] /= count;
    }
    VEC_EACH (delay, whole.delays) {
        delay->ns /= count;
    }
    whole.collectives = (Numbers){0};
    whole.collective_ns = 0;
    whole.starts_recording = false;
    RankSteps parts = {0};
    for (size_t i = 0; i < collectives.count; i++) {
        if (i * (size_t)count / collectives.count == parts.count) {
            VEC_PUSH(arena, parts, whole);
        }
        VEC_LAST(parts)->collective_ns += collectives.items[i];
    }
    VEC_EACH (part, parts) { // Their collectives do not correspond, so only the sums can agree.
        VEC_PUSH(arena, part->collectives, part->collective_ns);
    }
    return parts;
}

RankSteps rank_steps_make(const Account *account, Namer *namer) {
    const Profile *profile = account->profile;
    const Trace *trace = profile->trace;
    Arena *arena = namer->arena;
    RankSteps steps = {0};
    int64_t collective_ns = 0;
    for (Stage stage = 0; stage <= NO_STAGE; stage++) {
        collective_ns += profile->collective_ns[stage];
    }
    for (size_t i = 0; collective_ns && i < profile->steps.count; i++) {
        const StepTimes *times = &profile->steps.items[i];
        NameId label = trace->steps.count ? trace->steps.items[i].label : NO_NAME;
        RankStep step = {
            .label = label ? str_copy(arena, trace_name(trace, label)) : "",
            .stage = times->stage,
            .is_counted = times->is_counted,
            .starts_recording = !i || trace->steps.items[i - 1].is_before_pause ||
                                interval_set_overlap(&profile->overheads, times->time),
            .requests = times->requests,
            .parts = 1,
            .wall_ns = length_of(account->steps[i].time),
        };
        memcpy(step.ns, account->steps[i].ns, sizeof step.ns);
        VEC_PUSH(arena, steps, step);
    }
    if (!steps.count) {
        return steps;
    }
    add_collectives(arena, profile, steps);
    add_delays(account, namer, steps);
    bool is_single = steps.count == 1 && steps.items[0].collectives.count;
    return is_single ? cut_into_parts(arena, steps.items[0]) : steps;
}
