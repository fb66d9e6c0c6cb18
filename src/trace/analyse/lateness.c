/*
 * A collective ends on all ranks together, so the rank that arrives last spends the least time in
 * it. That holds even where the ranks' clocks differ:
 *
 *   rank 0   gemm |------ all-reduce ------|     700 us
 *   rank 1   gemm update_statistics |------|     100 us: it is late by 600 us
 *
 * Some rank is last in every collective, so one step proves nothing. A cause makes the same rank
 * late for the same collective in step after step, and only that much of its lateness counts.
 */
#include "base/dict.h"
#include "trace/analyse/ranks.h"

bool batches_differ(const RankStep *a, const RankStep *b) {
    return a->stage != b->stage || a->requests != b->requests;
}

/** Where one rank has fewer collectives, as many of the other's count. */
static int64_t time_in_collectives(const RankStep *step, size_t count) {
    return count == step->collectives.count
               ? step->collective_ns
               : step->collective_ns / (int64_t)step->collectives.count * (int64_t)count;
}

int64_t lateness_wait_ns(const JobStep *step, size_t rank, size_t late) {
    const RankStep *a = step->of_rank[rank], *b = step->of_rank[late];
    size_t count = (size_t)lesser((int64_t)a->collectives.count, (int64_t)b->collectives.count);
    return greater(0, time_in_collectives(a, count) - time_in_collectives(b, count));
}

int64_t lateness_longest_wait_ns(const Comparison *comparison, const JobStep *step, size_t late) {
    int64_t ns = 0;
    for (size_t rank = 0; rank < comparison->ranks.count; rank++) {
        ns = greater(ns, lateness_wait_ns(step, rank, late));
    }
    return ns;
}

/** The rank that comes last to one collective, and how long after the median of the others. */
typedef struct {
    size_t rank;
    int64_t ns;
} Arrival;

typedef VEC(Arrival) Arrivals;

/** Collectives that cannot be paired, since their counts differ, count as one. */
static Arrivals last_arrivals(const Comparison *comparison, const JobStep *step) {
    size_t count = step->of_rank[0]->collectives.count, ranks = comparison->ranks.count;
    bool are_paired = true;
    for (size_t rank = 0; rank < ranks; rank++) {
        size_t own = step->of_rank[rank]->collectives.count;
        are_paired &= own == count;
        count = own < count ? own : count;
    }
    Arrivals arrivals = {0};
    int64_t *times = NEW_ARRAY(comparison->scratch, int64_t, ranks);
    for (size_t i = 0; i < (are_paired ? count : 1); i++) {
        size_t last = 0;
        for (size_t rank = 0; rank < ranks; rank++) {
            const RankStep *own = step->of_rank[rank];
            times[rank] = are_paired ? own->collectives.items[i] : time_in_collectives(own, count);
            last = times[rank] < times[last] ? rank : last;
        }
        int64_t least = times[last];
        times[last] = times[0];
        Numbers others = {.items = times + 1, .count = ranks - 1};
        VEC_PUSH(comparison->scratch, arrivals, (Arrival){last, median_of(others) - least});
    }
    return arrivals;
}

/** The rank with the largest time, or NO_RANK if none has any. `lead` is over the next. */
static size_t leader_of(const Comparison *comparison, const int64_t *by_rank, int64_t *lead) {
    size_t first = 0;
    int64_t second = 0;
    for (size_t rank = 1; rank < comparison->ranks.count; rank++) {
        second = greater(second, lesser(by_rank[rank], by_rank[first]));
        first = by_rank[rank] > by_rank[first] ? rank : first;
    }
    *lead = by_rank[first] - second;
    return *lead > 0 ? first : NO_RANK;
}

static size_t nearly_all(JobSteps steps) {
    size_t beyond = steps.count > FEWEST_LATE_STEPS ? steps.count - FEWEST_LATE_STEPS : 0;
    return steps.count - beyond / STEPS_FOR_AN_EXCEPTION;
}

/** The most that `needed` steps reach. Those that are not in `values` have 0. */
static int64_t agreed_value(Numbers values, size_t needed) {
    numbers_sort(values);
    return !values.count || values.count < needed ? 0
                                                  : greater(0, values.items[values.count - needed]);
}

/** By how much one rank is last to one collective, in the steps in which it is. */
typedef struct {
    size_t rank;
    Numbers ns;
} LateArrivals;

static void find_late_rank(const Comparison *comparison, JobSteps steps, size_t needed,
                           Lateness *lateness) {
    DICT(LateArrivals) all = {.keys.arena = comparison->scratch};
    VEC_EACH (step, steps) {
        Arrivals arrivals = last_arrivals(comparison, *step);
        VEC_EACH (arrival, arrivals) {
            size_t key[] = {arrival->rank, (size_t)(arrival - arrivals.items)};
            LateArrivals *late = DICT_AT(all, KEY_OF(key), (LateArrivals){arrival->rank});
            VEC_PUSH(comparison->scratch, late->ns, arrival->ns);
        }
    }
    int64_t *by_rank = NEW_ARRAY(comparison->scratch, int64_t, comparison->ranks.count);
    VEC_EACH (late, all) {
        by_rank[late->rank] += agreed_value(late->ns, needed);
    }
    lateness->rank = leader_of(comparison, by_rank, &lateness->ns);
}

static int64_t median_in_collectives(const Comparison *comparison, JobSteps steps, size_t rank) {
    Numbers times = {0};
    VEC_EACH (step, steps) {
        VEC_PUSH(comparison->scratch, times, (*step)->of_rank[rank]->collective_ns);
    }
    return median_of(times);
}

static void find_peer(const Comparison *comparison, JobSteps steps, Lateness *lateness) {
    lateness->collective_ns = median_in_collectives(comparison, steps, lateness->rank);
    lateness->peers_collective_ns = -1;
    for (size_t rank = 0; rank < comparison->ranks.count; rank++) {
        int64_t ns = median_in_collectives(comparison, steps, rank);
        if (rank != lateness->rank && ns > lateness->peers_collective_ns) {
            lateness->peer = rank;
            lateness->peers_collective_ns = ns;
        }
    }
}

/** On a CPU, the system slows any code down for a while, so only a far longer time counts. */
static int64_t excess_of(int64_t ns, int64_t peers_ns, bool has_device) {
    return has_device || ns / SLOWER_ON_A_CPU_FACTOR >= peers_ns ? ns - peers_ns : 0;
}

/** How much longer one function takes than on the peer, in the steps that have it. */
typedef struct {
    const Name *code;
    Numbers ns;
} Excesses;

static void find_causes(const Comparison *comparison, JobSteps steps, Lateness *lateness) {
    bool has_device = comparison->ranks.items[lateness->rank]->has_device;
    DICT(Excesses) functions = {.keys.arena = comparison->scratch};
    Numbers work = {0};
    // The first step counts here, since code between steps makes a rank late for the next.
    VEC_EACH (step, lateness->steps) {
        const RankStep *late = (*step)->of_rank[lateness->rank];
        const RankStep *peer = (*step)->of_rank[lateness->peer];
        VEC_PUSH(comparison->scratch, work,
                 excess_of(late->ns[CAUSE_WORK], peer->ns[CAUSE_WORK], has_device));
        VEC_EACH (delay, late->delays) {
            const HostDelay *peers = rank_step_delay(peer, delay->code);
            Excesses *function =
                DICT_AT(functions, str(delay->code->full), (Excesses){delay->code});
            VEC_PUSH(comparison->scratch, function->ns,
                     excess_of(delay->ns, peers ? peers->ns : 0, has_device));
        }
    }
    int64_t work_ns = agreed_value(work, nearly_all(steps));
    lateness->work_ns = work_ns > lateness->ns / EXPLAINING_PARTS ? work_ns : 0;
    VEC_EACH (function, functions) {
        int64_t ns = agreed_value(function->ns, nearly_all(steps));
        if (ns > greater(lateness->code_ns, lateness->ns / EXPLAINING_PARTS)) {
            lateness->code = function->code;
            lateness->code_ns = ns;
        }
    }
}

static bool is_beyond_noise(const Comparison *comparison, JobSteps steps, size_t needed,
                            const Lateness *lateness) {
    Numbers walls = {0}, profilers = {0};
    VEC_EACH (step, lateness->steps) {
        const RankStep *late = (*step)->of_rank[lateness->rank];
        VEC_PUSH(comparison->scratch, walls, late->wall_ns - late->ns[CAUSE_PROFILER]);
        VEC_PUSH(comparison->scratch, profilers, late->ns[CAUSE_PROFILER]);
    }
    int64_t percent = median_of(walls) / 100;
    bool has_large_cause = lateness->code_ns > percent * LONE_FUNCTION_PERCENT &&
                           lateness->ns > lateness->code_ns / EXPLAINING_PARTS;
    if (needed < nearly_all(steps) && !has_large_cause) {
        return false;
    }
    bool has_cause = lateness->work_ns || lateness->code;
    if (!comparison->ranks.items[lateness->rank]->has_device) {
        return has_cause && steps.count >= FEWEST_LATE_STEPS &&
               (has_large_cause || lateness->ns > percent * LATE_ON_A_CPU_PERCENT);
    }
    return (has_cause || lateness->ns > median_of(profilers)) &&
           lateness->ns > percent * LEAST_FINDING_PERCENT &&
           lateness->ns > lateness->peers_collective_ns / 100 * LATE_PERCENT_OF_COLLECTIVES;
}

/** The steps that start a recording are left out, if there are others. */
static JobSteps settled_steps(const Comparison *comparison, JobSteps steps) {
    JobSteps settled = {0};
    VEC_EACH (step, steps) {
        bool starts_recording = false;
        for (size_t rank = 0; rank < comparison->ranks.count; rank++) {
            starts_recording |= (*step)->of_rank[rank]->starts_recording;
        }
        if (!starts_recording) {
            VEC_PUSH(comparison->scratch, settled, *step);
        }
    }
    return settled.count ? settled : steps;
}

static bool add_if_agreed(Comparison *comparison, JobSteps steps, JobSteps settled, size_t needed) {
    Lateness lateness = {.steps = steps};
    find_late_rank(comparison, settled, needed, &lateness);
    if (lateness.rank == NO_RANK) {
        return false;
    }
    find_peer(comparison, settled, &lateness);
    find_causes(comparison, settled, &lateness);
    if (!is_beyond_noise(comparison, settled, needed, &lateness)) {
        return false;
    }
    VEC_PUSH(comparison->scratch, comparison->latenesses, lateness);
    return true;
}

/** Noise can hide a lateness in some steps. Most are enough if a large cause is in nearly all. */
static bool add_lateness(Comparison *comparison, JobSteps steps) {
    JobSteps settled = settled_steps(comparison, steps);
    return add_if_agreed(comparison, steps, settled, nearly_all(settled)) ||
           add_if_agreed(comparison, steps, settled, settled.count / 2 + 1);
}

/** A rank may be late in one stage only, as when it does more for each prompt. */
static void add_lateness_in_stage(Comparison *comparison, Stage stage) {
    JobSteps steps = {0};
    VEC_EACH (step, comparison->steps) {
        bool is_of_stage = true;
        for (size_t rank = 0; rank < comparison->ranks.count; rank++) {
            is_of_stage &= (*step)->of_rank[rank]->stage == stage;
        }
        if (is_of_stage) {
            VEC_PUSH(comparison->scratch, steps, *step);
        }
    }
    if (settled_steps(comparison, steps).count >= FEWEST_LATE_STEPS) {
        add_lateness(comparison, steps);
    }
}

void lateness_find(Comparison *comparison) {
    VEC_EACH (step, comparison->steps) {
        int64_t *by_rank = NEW_ARRAY(comparison->scratch, int64_t, comparison->ranks.count), lead;
        Arrivals arrivals = last_arrivals(comparison, *step);
        VEC_EACH (arrival, arrivals) {
            by_rank[arrival->rank] += arrival->ns;
        }
        (*step)->late = leader_of(comparison, by_rank, &lead);
    }
    if (!add_lateness(comparison, comparison->steps)) {
        for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
            add_lateness_in_stage(comparison, stage);
        }
    }
}

const char *lateness_in_words(const Comparison *comparison, const Lateness *lateness) {
    Arena *arena = comparison->arena;
    bool has_steps = comparison->ranks.items[lateness->rank]->steps.count;
    int64_t parts = lateness->steps.items[0]->of_rank[lateness->rank]->parts;
    return format(arena, "It waits least in collectives, %s%s against up to %s.",
                  time_text(arena, lateness->collective_ns * parts), has_steps ? " a step" : "",
                  time_text(arena, lateness->peers_collective_ns * parts));
}

KernelPairs lateness_kernels(const Comparison *comparison, const Lateness *lateness) {
    Rows peers = comparison->ranks.items[lateness->peer]->rows[BY_KERNEL];
    Map names = {.arena = comparison->scratch};
    VEC_EACH (row, peers) {
        map_add(&names, str(row->key.name->full));
    }
    KernelPairs pairs = {0};
    VEC_EACH (row, comparison->ranks.items[lateness->rank]->rows[BY_KERNEL]) {
        size_t number = map_find(&names, str(row->key.name->full));
        if (row->category != CATEGORY_COMMUNICATION) {
            VEC_PUSH(comparison->scratch, pairs,
                     (KernelPair){row, number == NOT_FOUND ? NULL : &peers.items[number]});
        }
    }
    return pairs;
}
