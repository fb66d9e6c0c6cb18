#include "trace/analyse/occurrence.h"

#include "base/dict.h"
#include "trace/analyse/folding.h"

/** `ns` has the finding's time in each step. */
static Occurrence *in_telling_step(const Account *account, Namer *namer, Stage stage,
                                   const int64_t *ns) {
    const Profile *profile = account->profile;
    uint32_t most = account_typical_step(account, stage), typical = most;
    int64_t all_ns = 0, steps = 0;
    for (uint32_t step = 0; step < profile->steps.count; step++) {
        if (step_counts_for(&profile->steps.items[step], stage)) {
            all_ns += ns[step];
            steps++;
            most = ns[step] > ns[most] ? step : most;
        }
    }
    Occurrence *occurrence = NEW(namer->arena, Occurrence);
    occurrence->step = ns[typical] >= all_ns / greater(1, steps) / 2 ? typical : most;
    return occurrence;
}

static void add_work(Occurrence *occurrence, const Account *account, Namer *namer,
                     Savings savings) {
    const Saving *largest = NULL;
    VEC_EACH (saving, savings) {
        if (profile_step_of(account->profile, saving->event) == occurrence->step) {
            int64_t start = saving->event->start - account->steps[occurrence->step].time.start;
            VEC_PUSH(namer->arena, occurrence->work_starts, greater(0, start));
            largest = largest && largest->ns >= saving->ns ? largest : saving;
        }
    }
    if (largest) {
        const DeviceEvent *event = largest->event;
        occurrence->stack = fold_stack(namer, event->stack, name_of_event(namer, event->name));
    }
}

const Occurrence *occurrence_of_work(const Account *account, Namer *namer, Stage stage,
                                     Savings savings) {
    AUTO_ARENA scratch = {0};
    int64_t *ns = NEW_ARRAY(&scratch, int64_t, account->profile->steps.count);
    VEC_EACH (saving, savings) {
        uint32_t step = profile_step_of(account->profile, saving->event);
        if (step != NO_STEP) {
            ns[step] += saving->ns;
        }
    }
    Occurrence *occurrence = in_telling_step(account, namer, stage, ns);
    add_work(occurrence, account, namer, savings);
    return occurrence;
}

static Savings list_collectives(Arena *arena, const Account *account) {
    const Trace *trace = account->profile->trace;
    Savings collectives = {0};
    VEC_EACH (event, trace->events) {
        if (account->profile->is_collective[event->name]) {
            VEC_PUSH(arena, collectives,
                     (Saving){event, account->work_ns[event - trace->events.items]});
        }
    }
    return collectives;
}

/** A watch charges a steady cost to any one step, so the step must be found by its samples. */
static void find_samples(const Account *account, NameId function, int64_t *ns) {
    const Profile *profile = account->profile;
    const Trace *trace = profile->trace;
    AUTO_ARENA scratch = {0};
    bool *is_inside = NEW_ARRAY(&scratch, bool, trace->levels.count);
    for (StackId id = NO_STACK + 1; id < trace->levels.count; id++) {
        const Level *level = &trace->levels.items[id];
        is_inside[id] = level->name == function || is_inside[level->outer];
    }
    for (size_t step = 0; step < profile->steps.count; step++) {
        ns[step] = 0;
        Slice slice;
        for (Slices slices = slices_of(profile, trace->watch->thread, account->steps[step].time);
             slices_next(&slices, &slice);) {
            ns[step] += is_inside[slice.segment.stack] ? length_of(slice.time) : 0;
        }
    }
}

const Occurrence *occurrence_of_cause(const Account *account, Namer *namer, Stage stage,
                                      Cause cause, const Name *code) {
    const Profile *profile = account->profile;
    AUTO_ARENA scratch = {0};
    if (cause == CAUSE_COMMUNICATION && profile->trace->has_device) {
        return occurrence_of_work(account, namer, stage, list_collectives(&scratch, account));
    }
    int64_t *ns = NEW_ARRAY(&scratch, int64_t, profile->steps.count), most_ns = 0;
    DICT(int64_t) by_stack = {.keys.arena = &scratch};
    StackId stack = NO_STACK;
    VEC_EACH (charge, account->charges) {
        if (code && charge->cause == cause && name_of_level(namer, charge->code) == code &&
            step_counts_for(&profile->steps.items[charge->step], stage)) {
            ns[charge->step] += charge->ns;
            int64_t sum = *DICT_AT(by_stack, KEY_OF(charge->code), 0) += charge->ns;
            stack = sum > most_ns ? charge->code : stack;
            most_ns = greater(most_ns, sum);
        }
    }
    for (size_t step = 0; !stack && step < profile->steps.count; step++) {
        ns[step] = account->steps[step].ns[cause];
    }
    if (stack && profile->trace->watch && cause != CAUSE_STALL) {
        find_samples(account, profile->trace->levels.items[stack].name, ns);
    }
    Occurrence *occurrence = in_telling_step(account, namer, stage, ns);
    occurrence->stack = fold_stack(namer, stack, NULL);
    return occurrence;
}
