// A rank is late because its device runs the same kernels more slowly, and not just one of them.
// Or, in a watch, a GPU's clock is held down.
#include "trace/analyse/ranks.h"

typedef struct {
    double factor; ///< Of the time that the peer takes for the same calls.
    int64_t kernels, slowed_kernels;
    int64_t ns, slowed_ns;
} Slowdown;

/** How long the peer takes for as many calls as the late rank makes. */
static double peers_time(const KernelPair *pair) {
    return (double)pair->peer->ns / (double)pair->peer->count * (double)pair->late->count;
}

static Slowdown measure(const Comparison *comparison, const Lateness *lateness) {
    KernelPairs pairs = lateness_kernels(comparison, lateness);
    Slowdown slowdown = {.kernels = (int64_t)pairs.count};
    double late_ns = 0, peers_ns = 0;
    VEC_EACH (pair, pairs) {
        slowdown.ns += pair->late->ns;
        late_ns += pair->peer ? (double)pair->late->ns : 0;
        peers_ns += pair->peer ? peers_time(pair) : 0;
    }
    slowdown.factor = peers_ns > 0 ? late_ns / peers_ns : 1;
    double least = 1 + (slowdown.factor - 1) / SLOWED_KERNEL_PARTS;
    VEC_EACH (pair, pairs) {
        if (pair->peer && (double)pair->late->ns > peers_time(pair) * least) {
            slowdown.slowed_kernels++;
            slowdown.slowed_ns += pair->late->ns;
        }
    }
    return slowdown;
}

/** A larger batch makes every kernel slower too. */
static bool has_the_same_batches(const Lateness *lateness) {
    VEC_EACH (step, lateness->steps) {
        if (batches_differ((*step)->of_rank[lateness->rank], (*step)->of_rank[lateness->peer])) {
            return false;
        }
    }
    return true;
}

static Finding word(const Comparison *comparison, const Lateness *lateness,
                    const Slowdown *slowdown) {
    Arena *arena = comparison->arena;
    const char *kernels = slowdown->slowed_kernels == slowdown->kernels
                              ? "Every kernel there takes"
                              : format(arena, "Kernels with %s of its work take",
                                       share_text(arena, slowdown->slowed_ns, slowdown->ns));
    return (Finding){
        .figures = {{"percent", (int64_t)(slowdown->factor * 100)},
                    {"kernels", slowdown->slowed_kernels}},
        .summary =
            format(arena, "The others wait for %s, whose GPU takes %.2f times as long",
                   report_title(arena, comparison->ranks.items[lateness->rank]), slowdown->factor),
        .evidence = format(arena, "%s longer than on %s. %s", kernels,
                           report_title(arena, comparison->ranks.items[lateness->peer]),
                           lateness_in_words(comparison, lateness)),
        .advice = "Check that GPU's clock, power limit and temperature, and whether another "
                  "process uses it.",
    };
}

void find_slow_device(Comparison *comparison) {
    VEC_EACH (lateness, comparison->latenesses) {
        if (!comparison->ranks.items[lateness->rank]->has_device ||
            lateness->work_ns <= lateness->code_ns || !has_the_same_batches(lateness)) {
            continue;
        }
        Slowdown slowdown = measure(comparison, lateness);
        if (slowdown.factor * 100 >= SLOW_DEVICE_PERCENT &&
            slowdown.slowed_kernels >= FEWEST_SLOWED_KERNELS &&
            slowdown.slowed_ns >= slowdown.ns / 100 * SLOWED_WORK_PERCENT) {
            comparison_report(comparison, lateness->steps, lateness->rank,
                              word(comparison, lateness, &slowdown));
        }
    }
}

/** The most that the clock costs: that is, if no kernel is bound by memory. */
static int64_t cost_of_throttling(const Search *search, const WatchedGpu *gpu) {
    if (gpu->throttled_readings <= 0 || gpu->throttled_mhz <= 0 || gpu->busy_percent <= 0 ||
        gpu->throttled_mhz * 100 > gpu->max_mhz * THROTTLED_CLOCK_PERCENT) {
        return 0;
    }
    int64_t watched_ns = length_of(search->trace->watch->time);
    int64_t busy_ns = lesser(search->unclaimed[CAUSE_WORK], watched_ns / 100 * gpu->busy_percent);
    int64_t ns = lesser(busy_ns, part_of(watched_ns, gpu->throttled_readings, gpu->readings));
    return part_of(ns, gpu->max_mhz - gpu->throttled_mhz, gpu->max_mhz);
}

void find_throttled_device(Search *search) {
    const Watch *watch = search->trace->watch;
    if (!watch || watch->role != PROCESS_WORKER) {
        return;
    }
    const WatchedGpu *slowest = NULL; // The other ranks wait for it.
    int64_t most_ns = 0;
    VEC_EACH (gpu, watch->gpus) {
        int64_t ns = cost_of_throttling(search, gpu);
        slowest = ns > most_ns ? gpu : slowest;
        most_ns = greater(most_ns, ns);
    }
    if (!slowest || !search_is_share(search, most_ns, THROTTLED_DEVICE_PERCENT)) {
        return;
    }
    Arena *arena = search->arena;
    const char *which =
        slowest->index == UNKNOWN ? "A GPU" : format(arena, "GPU %lld", (long long)slowest->index);
    search_report(
        search,
        (Finding){
            .claims[CAUSE_WORK] = most_ns,
            .figures = {{"mhz", slowest->throttled_mhz}, {"max_mhz", slowest->max_mhz}},
            .summary = format(arena, "%s is throttled to %lld of %lld MHz", which,
                              (long long)slowest->throttled_mhz, (long long)slowest->max_mhz),
            .evidence = format(arena,
                               "nvidia-smi gave the reason (%s) in %lld of %s. Kernels that are "
                               "bound by memory lose less.",
                               strings_join(arena, slowest->reasons, ", "),
                               (long long)slowest->throttled_readings,
                               count_text(arena, slowest->readings, "reading")),
            .advice = "Check that GPU's power limit, cooling and clock settings.",
        });
}
