/*
 * Some causes show only beside other steps. Each pass here moves time from one cause to another:
 *
 *   host's time in like steps   2 2 2 250 2 2   ->   248 of the fourth is a stall
 *   the same in the first step  7 2 2 2 2 2     ->   5 happens once
 *   steps without a graph       0.2 0.2 12 12   ->   what the last two spend on launching is a miss
 *   8 recorded, 3 unrecorded    7 7 7 7         ->   5 of each is the profiler's, by count of calls
 *
 * Like steps are those of one stage that all replay a graph, or all replay none.
 */
#include "trace/analyse/account_steps.h"

#include "base/dict.h"

typedef struct {
    Account *account;
    const Profile *profile;
    Arena *scratch;
    Stage stage;
    Offsets steps;     ///< The stage's counted ones.
    bool is_of_graphs; ///< Those that replay no graph have been left out.
} Comparing;

static int64_t steady_host_ns(const StepAccount *step) {
    return step->ns[CAUSE_LAUNCHING] + step->ns[CAUSE_HOST_WORK] + step->ns[CAUSE_SYNC];
}

static bool is_of_stage(const Comparing *comparing, const Charge *charge) {
    return step_counts_for(&comparing->profile->steps.items[charge->step], comparing->stage) &&
           (!comparing->is_of_graphs || comparing->account->steps[charge->step].replays_graph);
}

/** The charge keeps the rest. A cause that has charges gets a new one, so pointers to them lapse.
 */
static void move(Account *account, Charge *charge, int64_t ns, Cause cause) {
    Charge moved = *charge;
    moved.cause = cause;
    moved.ns = ns;
    moved.between_ns = part_of(charge->between_ns, ns, charge->ns);
    account->steps[charge->step].ns[charge->cause] -= ns;
    account->steps[charge->step].ns[cause] += ns;
    charge->ns -= ns;
    charge->between_ns = lesser(charge->ns, charge->between_ns - moved.between_ns);
    charge->own_ns = greater(charge->ns, charge->own_ns - ns);
    if (ns && cause != CAUSE_PROFILER) {
        VEC_PUSH(account->arena, account->charges, moved);
    }
}

// Stalls.

/** What one function, for one cause, usually costs in a step that is not slow. */
typedef struct {
    DICT(int64_t) sums;
    int64_t steps;
} UsualCosts;

static int64_t *usual_sum(Comparing *comparing, UsualCosts *usual, const Charge *charge) {
    uint32_t key[] = {charge->cause, comparing->profile->trace->levels.items[charge->code].name};
    return DICT_AT(usual->sums, KEY_OF(key), 0);
}

static bool starts_recording(const Comparing *comparing, size_t step) {
    return !step || interval_set_overlap(&comparing->profile->overheads,
                                         comparing->profile->steps.items[step].time);
}

/** By step: how much longer the host takes than in like steps, where that is far longer; else 0. */
static int64_t *find_excesses(Comparing *comparing, bool replays_graph, int64_t *usual_steps) {
    const StepAccount *steps = comparing->account->steps;
    int64_t *excesses = NEW_ARRAY(comparing->scratch, int64_t, comparing->profile->steps.count);
    Numbers times = {0};
    VEC_EACH (index, comparing->steps) {
        if (steps[*index].replays_graph == replays_graph) {
            VEC_PUSH(comparing->scratch, times, steady_host_ns(&steps[*index]));
        }
    }
    // A first step that is unlike all the others, and has no stage to say why, is warming up.
    if (comparing->stage == STAGE_UNKNOWN && times.count == 1 && comparing->steps.count > 1 &&
        !replays_graph && !steps[0].replays_graph && !comparing->steps.items[0]) {
        times.items[0] = 0;
    }
    numbers_sort(times);
    *usual_steps = (int64_t)times.count;
    VEC_EACH (index, comparing->steps) {
        const StepAccount *step = &steps[*index];
        if (step->replays_graph != replays_graph || !times.count) {
            continue;
        }
        int64_t usual = times.items[(times.count - 1) / 2], excess = steady_host_ns(step) - usual;
        int64_t rest = length_of(step->time) - step->ns[CAUSE_REQUESTS] - excess;
        bool stands_out = excess >= SHORTEST_STALL_NS && excess / STALL_FACTOR > usual;
        if (stands_out ||
            excess >
                (starts_recording(comparing, *index) ? rest / 100 * FIRST_STEP_PERCENT : rest)) {
            excesses[*index] = excess;
            --*usual_steps;
        }
    }
    return excesses;
}

/** A slow step's excess is taken from the functions that took longer than they usually do. */
static void separate_stalls(Comparing *comparing, bool replays_graph) {
    Account *account = comparing->account;
    UsualCosts usual = {.sums.keys.arena = comparing->scratch};
    int64_t *excesses = find_excesses(comparing, replays_graph, &usual.steps);
    Offsets slow = {0};
    VEC_EACH (charge, account->charges) {
        if (!cause_is_steady_host(charge->cause) || !is_of_stage(comparing, charge) ||
            account->steps[charge->step].replays_graph != replays_graph) {
            continue;
        }
        if (excesses[charge->step]) {
            VEC_PUSH(comparing->scratch, slow, (size_t)(charge - account->charges.items));
        } else {
            *usual_sum(comparing, &usual, charge) += charge->ns;
        }
    }
    VEC_EACH (index, slow) {
        Charge *charge = &account->charges.items[*index];
        int64_t usual_ns = *usual_sum(comparing, &usual, charge) / greater(usual.steps, 1);
        // A step that loads kernels for longer than it stalls is one of a server's first.
        bool is_first = starts_recording(comparing, charge->step) ||
                        account->steps[charge->step].ns[CAUSE_FIRST_USE] > excesses[charge->step];
        move(account, charge, greater(0, charge->ns - usual_ns),
             is_first ? CAUSE_FIRST_USE : CAUSE_STALL);
    }
}

/** A server compiles as it warms up. Only in a later step does that come back. */
static void separate_first_compilation(Comparing *comparing) {
    Account *account = comparing->account;
    for (size_t i = 1; i < comparing->profile->steps.count; i++) {
        if (account->steps[i].ns[CAUSE_COMPILING]) {
            return;
        }
    }
    for (size_t i = 0, count = account->charges.count; i < count; i++) {
        Charge *charge = &account->charges.items[i];
        if (charge->cause == CAUSE_COMPILING) {
            move(account, charge, charge->ns, CAUSE_FIRST_USE);
        }
    }
}

/** Ranks start to record at different times, and the early ones then wait in a collective. */
static void separate_late_starts(Comparing *comparing) {
    StepAccount *steps = comparing->account->steps;
    Numbers times = {0};
    VEC_EACH (index, comparing->steps) {
        if (!starts_recording(comparing, *index)) {
            VEC_PUSH(comparing->scratch, times, steps[*index].ns[CAUSE_COMMUNICATION]);
        }
    }
    numbers_sort(times);
    VEC_EACH (index, comparing->steps) {
        if (times.count && starts_recording(comparing, *index)) {
            int64_t excess = greater(0, steps[*index].ns[CAUSE_COMMUNICATION] - *VEC_LAST(times));
            steps[*index].ns[CAUSE_COMMUNICATION] -= excess;
            steps[*index].ns[CAUSE_PROFILER] += excess;
        }
    }
}

// Missed graphs.

static void separate_graph_misses(Comparing *comparing) {
    Account *account = comparing->account;
    Numbers lengths[2] = {0}; // By whether they replay a graph.
    VEC_EACH (index, comparing->steps) {
        const StepAccount *step = &account->steps[*index];
        VEC_PUSH(comparing->scratch, lengths[step->replays_graph], length_of(step->time));
    }
    // Steps of an unknown stage that replay none may be prefills, which seldom have graphs.
    if (comparing->stage == STAGE_UNKNOWN || !lengths[true].count ||
        median_of(lengths[false]) < median_of(lengths[true]) / 100 * GRAPH_MISS_PERCENT) {
        return;
    }
    for (size_t i = 0, count = account->charges.count; i < count; i++) {
        Charge *charge = &account->charges.items[i];
        if (is_of_stage(comparing, charge) && !account->steps[charge->step].replays_graph) {
            // A graph would also replace the host's work between the model's launches.
            int64_t ns = charge->cause == CAUSE_LAUNCHING   ? charge->ns
                         : charge->cause == CAUSE_HOST_WORK ? charge->ns - charge->between_ns
                                                            : 0;
            int64_t between_ns = charge->cause == CAUSE_HOST_WORK ? charge->between_ns : 0;
            move(account, charge, ns, CAUSE_GRAPH_MISS);
            account->charges.items[i].between_ns = between_ns;
        }
    }
}

// The tracer's cost.

static bool is_traced(const Comparing *comparing, const Charge *charge) {
    return (cause_is_steady_host(charge->cause) || charge->cause == CAUSE_GRAPH_MISS) &&
           is_of_stage(comparing, charge);
}

static int64_t tracers_part(const Charge *charge, int64_t call_ns) {
    int64_t untraced_ns = greater(0, greater(charge->ns, charge->own_ns) - call_ns * charge->calls);
    return greater(0, charge->ns - untraced_ns);
}

/** The cost of tracing one call that best explains the excess. */
static int64_t find_cost_of_a_call(const Comparing *comparing, int64_t excess_ns) {
    int64_t low = 0, high = MOST_TRACED_CALL_NS;
    while (low < high) {
        int64_t call_ns = (low + high + 1) / 2, sum = 0;
        VEC_EACH (charge, comparing->account->charges) {
            sum += is_traced(comparing, charge) ? tracers_part(charge, call_ns) : 0;
        }
        low = sum <= excess_ns ? call_ns : low;
        high = sum <= excess_ns ? high : call_ns - 1;
    }
    return low;
}

/** The time that recording can lengthen: the host's own, and its waits for recorded peers. */
static int64_t inflatable_ns(const StepAccount *step) {
    return steady_host_ns(step) + step->ns[CAUSE_GRAPH_MISS] + step->ns[CAUSE_COMMUNICATION] +
           step->ns[CAUSE_OTHER_PROCESS];
}

/** Of all the stage's steps together. Medians are compared, as the true time is one. */
static int64_t excess_over_unrecorded(const Comparing *comparing) {
    Numbers fixed = {0}, inflatable = {0};
    int64_t all_ns = 0;
    VEC_EACH (index, comparing->steps) {
        const StepAccount *step = &comparing->account->steps[*index];
        VEC_PUSH(comparing->scratch, fixed, step->ns[CAUSE_WORK] + step->ns[CAUSE_QUEUED]);
        VEC_PUSH(comparing->scratch, inflatable, inflatable_ns(step));
        all_ns += inflatable_ns(step);
    }
    int64_t recorded = median_of(inflatable);
    int64_t spare = comparing->account->unrecorded_ns[comparing->stage] - median_of(fixed);
    return part_of(all_ns, greater(0, recorded - greater(0, spare)), recorded);
}

/** What the count of calls does not explain is taken from all that recording can lengthen. */
static void cut_to_fit(Comparing *comparing, int64_t excess_ns) {
    Account *account = comparing->account;
    int64_t all_ns = 0;
    VEC_EACH (index, comparing->steps) {
        StepAccount *step = &account->steps[*index];
        all_ns += inflatable_ns(step);
    }
    VEC_EACH (index, comparing->steps) {
        StepAccount *step = &account->steps[*index];
        int64_t ns = part_of(step->ns[CAUSE_COMMUNICATION], excess_ns, all_ns);
        step->ns[CAUSE_COMMUNICATION] -= ns;
        step->ns[CAUSE_PROFILER] += ns;
    }
    VEC_EACH (charge, account->charges) {
        if (is_traced(comparing, charge) ||
            (charge->cause == CAUSE_OTHER_PROCESS && is_of_stage(comparing, charge))) {
            move(account, charge, part_of(charge->ns, excess_ns, all_ns), CAUSE_PROFILER);
        }
    }
}

/** A true time that a step with a graph could have says nothing of those that miss one. */
static void keep_steps_like_the_timed(Comparing *comparing) {
    const StepAccount *steps = comparing->account->steps;
    Offsets with_graph = {0};
    Numbers lengths = {0};
    bool has_misses = false;
    VEC_EACH (index, comparing->steps) {
        has_misses |= steps[*index].ns[CAUSE_GRAPH_MISS] > 0;
        if (steps[*index].replays_graph) {
            VEC_PUSH(comparing->scratch, with_graph, *index);
            VEC_PUSH(comparing->scratch, lengths, length_of(steps[*index].time));
        }
    }
    if (has_misses && comparing->account->unrecorded_ns[comparing->stage] <=
                          median_of(lengths) / 100 * SAME_STEP_PERCENT) {
        comparing->steps = with_graph;
        comparing->is_of_graphs = true;
    }
}

static void separate_tracer(Comparing *comparing) {
    Account *account = comparing->account;
    keep_steps_like_the_timed(comparing);
    int64_t excess_ns = excess_over_unrecorded(comparing);
    int64_t call_ns = find_cost_of_a_call(comparing, excess_ns);
    VEC_EACH (charge, account->charges) {
        int64_t ns = is_traced(comparing, charge) ? tracers_part(charge, call_ns) : 0;
        move(account, charge, ns, CAUSE_PROFILER);
        excess_ns -= ns;
    }
    // On a CPU, recording slows the operators too, so the rest may well be theirs.
    if (comparing->profile->trace->has_device) {
        cut_to_fit(comparing, excess_ns);
    }
}

/**
 * Under overlap scheduling, the host launches one step and then waits for the one before, so it may
 * have timed a step of another stage. No step is far shorter than the device's work for it.
 */
static bool is_unrecorded_too_short(const Comparing *comparing, int64_t unrecorded_ns) {
    Numbers work = {0};
    VEC_EACH (index, comparing->steps) {
        const StepAccount *step = &comparing->account->steps[*index];
        // Recording can lengthen the waits in collectives, but then the host's step is as long too.
        bool host_is_ahead = length_of(comparing->profile->steps.items[*index].time) <
                             length_of(step->time) / 100 * LEAST_STEP_PERCENT;
        VEC_PUSH(comparing->scratch, work,
                 step->ns[CAUSE_WORK] + (host_is_ahead ? step->ns[CAUSE_COMMUNICATION] : 0));
    }
    return comparing->profile->trace->has_device &&
           unrecorded_ns < median_of(work) / 100 * LEAST_STEP_PERCENT;
}

static void compare_stage(Account *account, Stage stage) {
    const Profile *profile = account->profile;
    AUTO_ARENA scratch = {0};
    Comparing comparing = {account, profile, &scratch, stage};
    for (size_t i = 0; i < profile->steps.count; i++) {
        if (step_counts_for(&profile->steps.items[i], stage)) {
            VEC_PUSH(&scratch, comparing.steps, i);
        }
    }
    if (!comparing.steps.count) {
        return;
    }
    separate_first_compilation(&comparing);
    separate_stalls(&comparing, false);
    separate_stalls(&comparing, true);
    separate_late_starts(&comparing);
    separate_graph_misses(&comparing);
    int64_t unrecorded_ns = profile->trace->unrecorded_ns[stage];
    if (unrecorded_ns && !is_unrecorded_too_short(&comparing, unrecorded_ns)) {
        account->unrecorded_ns[stage] = unrecorded_ns;
        separate_tracer(&comparing);
    }
}

void account_compare_steps(Account *account) {
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        compare_stage(account, stage);
    }
}
