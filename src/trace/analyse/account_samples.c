/*
 * One sample is about as long as a step, so samples can be read step by step only in long steps.
 * A step's time is given out in this order:
 *
 *   1. What was measured       garbage collections, and the time queued for a core
 *   2. The interpreter's lock  one share of every step
 *   3. What is far over the    by the step's own samples: a wait, or a stall
 *      step's prediction
 *   4. The rest                by the shares of the samples in all like steps
 *
 * Like steps are the ordinary ones of a stage. What slow steps have left over is a kind of its own,
 * since it is mostly long prompts where the batch is unknown.
 */
#include "trace/analyse/account_samples.h"

#include "base/dict.h"
#include "trace/analyse/prediction.h"
#include "trace/analyse/samples.h"
#include "trace/model/name_lists.h"

enum { SLOW_STEPS = STAGE_COUNT, POOL_COUNT };

/** The samples of like steps, and the time that is shared out by them. */
typedef struct {
    int64_t *by_stack;
    int64_t by_cause[CAUSE_COUNT], sampled_ns;
    int64_t shared_ns;
    uint32_t step; ///< One that counts, for the charges.
} Pool;

typedef struct {
    Account *account;
    const Profile *profile;
    const Trace *trace;
    Arena *scratch;
    const SampleUse *uses;
    IntervalSet starved;
    int64_t *rest_ns;   ///< By step: what has no cause yet.
    int64_t *excess_ns; ///< By step: the part of that which is far over its prediction.
    const Prediction *predictions;
    Pool pools[POOL_COUNT], all; ///< `all` has the samples of all ordinary steps.
    int64_t *usual_ns;           ///< By name: the time in each function, of those in `all`.
} Sharing;

static void give(Sharing *sharing, uint32_t step, Cause cause, int64_t ns) {
    sharing->account->steps[step].ns[cause] += ns;
    sharing->rest_ns[step] -= ns;
}

static void charge(Sharing *sharing, uint32_t step, Cause cause, SampleUse code, int64_t ns) {
    VEC_PUSH(sharing->account->arena, sharing->account->charges,
             (Charge){step, cause, code.function, code.line, ns});
}

static Slices samples_in(const Sharing *sharing, uint32_t step) {
    return slices_of(sharing->profile, sharing->trace->watch->thread,
                     sharing->account->steps[step].time);
}

static IntervalSet starved_times(Arena *arena, const Watch *watch) {
    Intervals times = {0};
    VEC_EACH (time, watch->queued) {
        VEC_PUSH(arena, times, *time);
    }
    VEC_EACH (time, watch->throttled) {
        VEC_PUSH(arena, times, *time);
    }
    return interval_set_of(arena, times);
}

/** A scheduler spins while its workers run, and loses nothing if it is queued then. */
static int64_t percent_needing_a_core(const Sharing *sharing) {
    const Watch *watch = sharing->trace->watch;
    int64_t all_ns = 0, busy_ns = 0;
    Slice slice;
    for (Slices slices = slices_of(sharing->profile, watch->thread, watch->time);
         watch->role == PROCESS_SCHEDULER && slices_next(&slices, &slice);) {
        const SampleUse *use = &sharing->uses[slice.segment.stack];
        int64_t ns = use->cause == CAUSE_REQUESTS ? 0 : sample_weight(sharing->profile, &slice);
        all_ns += ns;
        busy_ns += use->is_listed ? 0 : ns;
    }
    return all_ns ? part_of(100, busy_ns, all_ns) : 100;
}

static void give_measured(Sharing *sharing) {
    int64_t percent = percent_needing_a_core(sharing);
    for (uint32_t i = 0; i < sharing->profile->steps.count; i++) {
        Interval time = sharing->account->steps[i].time = sharing->profile->steps.items[i].time;
        sharing->rest_ns[i] = length_of(time);
        give(sharing, i, CAUSE_GC, interval_set_overlap(&sharing->profile->collections, time));
        int64_t starved_ns = part_of(interval_set_overlap(&sharing->starved, time), percent, 100);
        give(sharing, i, CAUSE_CPU_STARVED, lesser(sharing->rest_ns[i], starved_ns));
    }
}

/** The short slices hide this wait, so their steps get the share that it has in the others. */
static void give_lock_wait(Sharing *sharing) {
    const Profile *profile = sharing->profile;
    LockWait wait = samples_find_lock_wait(profile, sharing->uses);
    int64_t own_ns = 0, all_ns = 0;
    VEC_EACH (step, profile->steps) {
        own_ns += length_of(step->time) - interval_set_overlap(&profile->short_slices, step->time);
    }
    if (wait.ns < SHORTEST_SAMPLED_NS || wait.ns < own_ns / 100 * LEAST_FINDING_PERCENT) {
        return;
    }
    uint32_t counted = 0;
    for (uint32_t i = 0; i < profile->steps.count; i++) {
        int64_t ns = part_of(length_of(profile->steps.items[i].time), wait.ns, own_ns);
        ns = lesser(ns, sharing->rest_ns[i]);
        give(sharing, i, CAUSE_GIL, ns);
        all_ns += profile->steps.items[i].is_counted ? ns : 0;
        counted = profile->steps.items[i].is_counted ? i : counted;
    }
    charge(sharing, counted, CAUSE_GIL, wait.code, all_ns);
    sharing->account->lock_holder = wait.holder;
}

static void find_excesses(Sharing *sharing) {
    sharing->predictions = predict_steps(sharing->scratch, sharing->profile, sharing->rest_ns,
                                         &sharing->profile->short_slices);
    for (uint32_t i = 0; i < sharing->profile->steps.count; i++) {
        StepAccount *step = &sharing->account->steps[i];
        int64_t predicted_ns = sharing->predictions[i].ns;
        // A delay in the queue is learnt at the sampler's next tick, and leaves the caches cold.
        Interval after = {step->time.end, step->time.end + SAMPLE_NS};
        int64_t excess_ns = sharing->rest_ns[i] - predicted_ns;
        int64_t sure_ns = excess_ns - interval_set_overlap(&sharing->starved, after) -
                          step->ns[CAUSE_CPU_STARVED] / 2;
        if (predicted_ns && sure_ns >= SHORTEST_STALL_NS && sure_ns > predicted_ns) {
            sharing->excess_ns[i] = excess_ns;
        }
    }
}

static void add_sample(Sharing *sharing, Pool *pool, StackId stack, int64_t ns) {
    pool->by_stack[stack] += ns;
    pool->by_cause[sharing->uses[stack].cause] += ns;
    pool->sampled_ns += ns;
}

static Pool *pool_of(Sharing *sharing, uint32_t step) {
    Stage stage = sharing->profile->steps.items[step].stage;
    return &sharing->pools[stage < STAGE_COUNT ? stage : STAGE_UNKNOWN];
}

static NameId function_of(const Sharing *sharing, StackId stack) {
    return sharing->trace->levels.items[sharing->uses[stack].function].name;
}

static void pool_ordinary_steps(Sharing *sharing) {
    for (uint32_t i = 0; i < sharing->profile->steps.count; i++) {
        Slice slice;
        for (Slices slices = samples_in(sharing, i);
             !sharing->excess_ns[i] && slices_next(&slices, &slice);) {
            int64_t ns = sample_weight(sharing->profile, &slice);
            add_sample(sharing, pool_of(sharing, i), slice.segment.stack, ns);
            add_sample(sharing, &sharing->all, slice.segment.stack, ns);
            sharing->usual_ns[function_of(sharing, slice.segment.stack)] += ns;
        }
    }
}

// Slow steps.

/** The samples of one step in one function. */
typedef struct {
    SampleUse use; ///< That of the longest.
    int64_t ns, longest_ns;
} Stay;

/** Where a slow step was. In it, only the lists of names say what is a wait. */
typedef struct {
    Stay waits[CAUSE_COUNT]; ///< Compiling is among them.
    Stay longest;            ///< Of the others.
    int64_t sampled_ns, other_ns;
} Whereabouts;

static void add_stay(Stay *stay, SampleUse use, int64_t ns) {
    stay->ns += ns;
    if (ns > stay->longest_ns) {
        stay->longest_ns = ns;
        stay->use = use;
    }
}

static Whereabouts whereabouts_of(Sharing *sharing, uint32_t step) {
    AUTO_ARENA scratch = {0};
    DICT(Stay) stays = {.keys.arena = &scratch};
    Whereabouts where = {0};
    Slice slice;
    for (Slices slices = samples_in(sharing, step); slices_next(&slices, &slice);) {
        StackId stack = slice.segment.stack;
        int64_t ns = length_of(slice.time) -
                     interval_set_overlap(&sharing->profile->collections, slice.time);
        if (!stack) {
            continue;
        }
        SampleUse use = sharing->uses[stack];
        ns = greater(
            0, ns - (use.is_listed ? 0 : interval_set_overlap(&sharing->starved, slice.time)));
        where.sampled_ns += ns;
        if (use.is_listed) {
            add_stay(&where.waits[use.cause], use, ns);
        } else {
            NameId function = function_of(sharing, stack);
            Stay *stay = DICT_AT(stays, KEY_OF(function), (Stay){0});
            add_stay(stay, use, ns);
            where.longest = stay->ns > where.longest.ns ? *stay : where.longest;
            where.other_ns += ns;
        }
    }
    return where;
}

/** A step that is long where all steps are, as in the wait for the device, has much to do. */
static bool is_usual(const Sharing *sharing, const Whereabouts *where) {
    NameId function = sharing->trace->levels.items[where->longest.use.function].name;
    return part_of(where->sampled_ns, sharing->usual_ns[function], sharing->all.sampled_ns) >
           where->longest.ns / UNUSUAL_FACTOR;
}

static bool is_in_model(const Trace *trace, StackId stack) {
    return name_is_in(trace_frame(trace, trace_innermost(trace, stack)->call_site)->path,
                      "model paths");
}

/** Without a batch to go by, only a long stay in one function outside the model is a stall. */
static int64_t stall_in(const Sharing *sharing, uint32_t step, const Whereabouts *where) {
    int64_t excess_ns = sharing->excess_ns[step];
    const Stay *longest = &where->longest;
    if (longest->ns > excess_ns / 2 && is_usual(sharing, where)) {
        return 0;
    }
    if (sharing->predictions[step].is_fitted) {
        return excess_ns >= SHORTEST_STALL_NS ? excess_ns : 0;
    }
    bool stands_out = longest->ns >= SHORTEST_SAMPLED_NS && longest->ns > excess_ns / 2 &&
                      !is_in_model(sharing->trace, longest->use.function);
    return stands_out ? lesser(excess_ns, longest->ns) : 0;
}

static void give_excess(Sharing *sharing, uint32_t step) {
    Whereabouts where = whereabouts_of(sharing, step);
    int64_t *excess_ns = &sharing->excess_ns[step], all_ns = *excess_ns;
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
        const Stay *wait = &where.waits[cause];
        // The samples may miss a tick at each end of a long wait.
        int64_t missed_ns = wait->ns > where.sampled_ns / 2 ? 2 * (int64_t)SAMPLE_NS : 0;
        int64_t usual_ns = part_of(sharing->predictions[step].ns, sharing->all.by_cause[cause],
                                   sharing->all.sampled_ns);
        int64_t ns = lesser(*excess_ns, wait->ns + missed_ns - usual_ns);
        if (ns > 0) {
            give(sharing, step, cause, ns);
            charge(sharing, step, cause, wait->use, ns);
            *excess_ns -= ns;
        }
    }
    sharing->account->steps[step].idle_ns = sharing->account->steps[step].ns[CAUSE_REQUESTS];
    int64_t stall_ns = *excess_ns > all_ns / 2 ? stall_in(sharing, step, &where) : 0;
    if (stall_ns) {
        bool has_code = where.longest.ns > where.other_ns / 2;
        give(sharing, step, CAUSE_STALL, stall_ns);
        charge(sharing, step, CAUSE_STALL, has_code ? where.longest.use : (SampleUse){0}, stall_ns);
        *excess_ns = 0;
        return;
    }
    Slice slice;
    for (Slices slices = samples_in(sharing, step); slices_next(&slices, &slice);) {
        if (!sharing->uses[slice.segment.stack].is_listed) {
            add_sample(sharing, &sharing->pools[SLOW_STEPS], slice.segment.stack,
                       sample_weight(sharing->profile, &slice));
        }
    }
}

// The rest.

static void share_out(Sharing *sharing, uint32_t step, Pool *pool, int64_t ns) {
    pool = pool->sampled_ns ? pool : &sharing->all;
    if (!pool->sampled_ns) {
        give(sharing, step, CAUSE_MISSING, ns);
        return;
    }
    if (sharing->profile->steps.items[step].is_counted) {
        pool->shared_ns += ns;
        pool->step = step;
    }
    int64_t sampled_ns = pool->sampled_ns;
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
        int64_t part = part_of(ns, pool->by_cause[cause], sampled_ns);
        give(sharing, step, cause, part);
        ns -= part;
        sampled_ns -= pool->by_cause[cause];
    }
}

static void charge_pool(Sharing *sharing, const Pool *pool, const StackId *culprits) {
    for (StackId id = NO_STACK + 1; id < sharing->trace->levels.count; id++) {
        SampleUse use = sharing->uses[id];
        int64_t ns = part_of(pool->shared_ns, pool->by_stack[id], pool->sampled_ns);
        if (use.cause == CAUSE_HOST_WORK && culprits[id] != use.function) {
            use = (SampleUse){.cause = use.cause, .function = culprits[id]};
        }
        if (ns && use.cause >= CAUSE_LAUNCHING) {
            charge(sharing, pool->step, use.cause, use, ns);
        }
    }
}

static void give_rest(Sharing *sharing) {
    for (uint32_t i = 0; i < sharing->profile->steps.count; i++) {
        if (sharing->excess_ns[i]) {
            share_out(sharing, i, &sharing->pools[SLOW_STEPS], sharing->excess_ns[i]);
        }
        share_out(sharing, i, pool_of(sharing, i), sharing->rest_ns[i]);
    }
    const StackId *culprits = samples_find_culprits(sharing->scratch, sharing->profile,
                                                    sharing->uses, sharing->all.by_stack);
    for (size_t i = 0; i < POOL_COUNT; i++) {
        charge_pool(sharing, &sharing->pools[i], culprits);
    }
    charge_pool(sharing, &sharing->all, culprits);
    sharing->account->sampled_ns = sharing->all.sampled_ns + sharing->pools[SLOW_STEPS].sampled_ns;
}

/** The true times are those at the server's own switch interval, if a stage has any. */
static void time_steps(Account *account, Stage stage) {
    const Profile *profile = account->profile;
    AUTO_ARENA scratch = {0};
    Numbers times = {0};
    for (int takes_all = 0; takes_all < 2 && !times.count; takes_all++) {
        for (size_t i = 0; i < profile->steps.count; i++) {
            const StepAccount *step = &account->steps[i];
            int64_t short_ns = interval_set_overlap(&profile->short_slices, step->time);
            if (step_counts_for(&profile->steps.items[i], stage) &&
                (takes_all || short_ns <= length_of(step->time) / 2)) {
                TimedStep timed = {length_of(step->time) - step->idle_ns,
                                   profile->steps.items[i].requests};
                VEC_PUSH(account->arena, account->unrecorded_steps[stage], timed);
                VEC_PUSH(&scratch, times, timed.ns);
            }
        }
    }
    account->unrecorded_ns[stage] = median_of(times);
}

void account_add_samples(Account *account) {
    const Profile *profile = account->profile;
    const Trace *trace = profile->trace;
    AUTO_ARENA scratch = {0};
    Sharing sharing = {account,
                       profile,
                       trace,
                       &scratch,
                       samples_read(&scratch, profile),
                       starved_times(&scratch, trace->watch),
                       .rest_ns = NEW_ARRAY(&scratch, int64_t, profile->steps.count),
                       .excess_ns = NEW_ARRAY(&scratch, int64_t, profile->steps.count),
                       .all.by_stack = NEW_ARRAY(&scratch, int64_t, trace->levels.count),
                       .usual_ns = NEW_ARRAY(&scratch, int64_t, trace->names.keys.count)};
    for (size_t i = 0; i < POOL_COUNT; i++) {
        sharing.pools[i].by_stack = NEW_ARRAY(&scratch, int64_t, trace->levels.count);
    }
    give_measured(&sharing);
    give_lock_wait(&sharing);
    find_excesses(&sharing);
    pool_ordinary_steps(&sharing);
    for (uint32_t i = 0; i < profile->steps.count; i++) {
        if (sharing.excess_ns[i]) {
            give_excess(&sharing, i);
        }
    }
    give_rest(&sharing);
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        time_steps(account, stage);
    }
}
