/*
 * The sentence that opens a diff. A step is the device's busy time and the rest, so the one of the
 * two that changed more says where to look: among the kernels, or in the host's part of the
 * account.
 */
#include "trace/analyse/diff_parts.h"

#include "trace/analyse/units.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    Arena *arena;
    const Capture *captures;
    const StageDiff *stage;
    bool has_device;
} Summarizing;

/** The sum of the rows that have one label. */
typedef struct {
    const char *label;
    const Row *row; ///< One of them; of the side after, if that has any.
    Change change;
} Sum;

typedef VEC(Sum) Sums;

typedef enum { SUM_PLACES, SUM_HOST_PLACES, SUM_KERNELS, SUM_LAYERS } SumKind;

/** A function and its module. The line is left out, as an edit moves it. */
static const char *place_label(Arena *arena, const Row *row) {
    const Frame *frame = &row->key.code->frame;
    return format(arena, "%.*s %.*s %s", STR_ARG(frame->path),
                  STR_ARG(frame->path.len ? frame->function : frame->name),
                  row->key.module ? row->key.module->full : "");
}

static Rows rows_for(const Report *report, SumKind kind) {
    return kind == SUM_HOST_PLACES ? report->host_costs
                                   : report->rows[kind == SUM_LAYERS ? BY_LAYER : BY_SITE];
}

/** NULL for a row that does not count. With a `place`, only its kernels do. */
static const char *label_of(Arena *arena, const Row *row, SumKind kind, const char *place) {
    if (kind == SUM_LAYERS) {
        return row->instances >= FEWEST_INSTANCES ? row->costliest : NULL;
    }
    if (kind == SUM_KERNELS) {
        return !place || same(place, place_label(arena, row)) ? row->key.name->full : NULL;
    }
    return place_label(arena, row);
}

/** For a layer, the sum is of what its costliest instance takes beyond the median one. */
static Sums sum_rows(const Summarizing *work, SumKind kind, const char *place) {
    Map labels = {.arena = work->arena};
    Sums sums = {0};
    Change empty = {.before.steps = work->stage->device.before.steps,
                    .after.steps = work->stage->device.after.steps};
    for (Side side = BEFORE; side < SIDE_COUNT; side++) {
        VEC_EACH (whole, work->captures[side].reports.traces) {
            const Report *report = compared_report(whole, work->stage->stage);
            Rows rows = report ? rows_for(report, kind) : (Rows){0};
            VEC_EACH (row, rows) {
                const char *label = label_of(work->arena, row, kind, place);
                if (!label) {
                    continue;
                }
                size_t number = map_add(&labels, str(label));
                if (number >= sums.count) {
                    VEC_PUSH(work->arena, sums, (Sum){.label = label, .change = empty});
                }
                sums.items[number].row = row;
                Amount *amount = amount_of(&sums.items[number].change, side);
                amount->ns += kind == SUM_LAYERS ? row->most_ns - row->median_ns : row->ns;
                amount->count += row->count;
            }
        }
    }
    return sums;
}

/** A change, which is positive if it goes the same way as `total_ns`. */
static int64_t toward(int64_t total_ns, int64_t ns) {
    return total_ns < 0 ? -ns : ns;
}

static bool is_most_of(int64_t total_ns, int64_t ns) {
    return 2 * toward(total_ns, ns) >= llabs(total_ns);
}

/** The sum that moved furthest the way that `total_ns` did; NULL if none did. */
static const Sum *largest_sum(const Summarizing *work, SumKind kind, const char *place,
                              int64_t total_ns) {
    Sums sums = sum_rows(work, kind, place);
    const Sum *largest = NULL;
    int64_t most_ns = 0;
    VEC_EACH (sum, sums) {
        if (toward(total_ns, change_ns(&sum->change)) > most_ns) {
            most_ns = toward(total_ns, change_ns(&sum->change));
            largest = sum;
        }
    }
    return largest;
}

/** Such as "1.2 ms more". */
static const char *more_or_less(Arena *arena, int64_t ns) {
    return format(arena, "%s %s", time_text(arena, llabs(ns)), ns < 0 ? "less" : "more");
}

/** Such as " in forward (model.py:4), in layer MLP". A remark in brackets is no code. */
static const char *place_in_words(Arena *arena, const Row *row, const char *layer) {
    const Name *code = row->key.code;
    layer = layer || !row->key.module ? layer : row->key.module->brief;
    return format(arena, "%s%s",
                  code->full[0] == '(' ? "" : format(arena, " in %s", code_in_words(arena, code)),
                  layer ? format(arena, " of layer %s", layer) : "");
}

/** NULL unless all kernels changed by one factor. Collectives wait, so they keep to none. */
static const char *describe_common_factor(const Summarizing *work) {
    Sums kernels = sum_rows(work, SUM_KERNELS, NULL), large = {0};
    Change all = work->stage->device;
    all.before.ns = all.after.ns = 0;
    int64_t least_ns =
        amount_step_ns(work->stage->device.before) * LEAST_ALIKE_KERNEL_PERCENT / 100;
    bool has_collectives = false;
    VEC_EACH (kernel, kernels) {
        const Change *change = &kernel->change;
        if (kernel->row->category == CATEGORY_COMMUNICATION) {
            has_collectives = true;
            continue;
        }
        all.before.ns += change->before.ns;
        all.after.ns += change->after.ns;
        if (greater(amount_step_ns(change->before), amount_step_ns(change->after)) > least_ns) {
            VEC_PUSH(work->arena, large, *kernel);
        }
    }
    double growth = change_percent(&all);
    if (large.count < FEWEST_ALIKE_KERNELS || !all.before.ns || !all.after.ns ||
        fabs(growth) < LEAST_CHANGE_PERCENT ||
        !is_most_of(change_ns(&work->stage->busy), change_ns(&all))) {
        return NULL;
    }
    VEC_EACH (kernel, large) {
        const Change *change = &kernel->change;
        if (amount_step_count(change->before) != amount_step_count(change->after) ||
            fabs(change_percent(change) - growth) * 100 > fabs(growth) * ALIKE_GROWTH_PERCENT) {
            return NULL;
        }
    }
    double factor = 1 + growth / 100;
    return format(
        work->arena, "every %s%s is %.2f times %s%s", work->has_device ? "kernel" : "operator",
        has_collectives ? " but the collectives" : "", growth > 0 ? factor : 1 / factor,
        growth > 0 ? "slower" : "faster",
        work->captures[AFTER].reports.traces.count > 1 ? ", as a mean over the ranks" : "");
}

/** The place comes first, since a kernel that replaces another there is no change in itself. */
static const char *describe_work(const Summarizing *work) {
    Arena *arena = work->arena;
    int64_t busy_ns = change_ns(&work->stage->busy);
    if (!is_most_of(busy_ns, change_ns(&work->stage->device))) {
        return format(arena, "its work overlaps %s, so it is busy for %s",
                      busy_ns < 0 ? "more" : "less", more_or_less(arena, busy_ns));
    }
    const char *factor = describe_common_factor(work);
    if (factor) {
        return factor;
    }
    const Sum *place = largest_sum(work, SUM_PLACES, NULL, busy_ns);
    const Sum *kernel = place ? largest_sum(work, SUM_KERNELS, place->label, busy_ns) : NULL;
    if (!kernel) {
        return format(arena, "the work takes %s", more_or_less(arena, busy_ns));
    }
    int64_t ns = change_ns(&place->change);
    const Sum *layer = largest_sum(work, SUM_LAYERS, NULL, busy_ns);
    bool is_one_layer = layer && is_most_of(busy_ns, change_ns(&layer->change));
    return format(arena, "the largest change is %s%s, led by %s", more_or_less(arena, ns),
                  place_in_words(arena, place->row, is_one_layer ? layer->label : NULL),
                  kernel->row->key.name->brief);
}

static const char *describe_host(const Summarizing *work, int64_t host_ns) {
    Arena *arena = work->arena;
    const Sum *place = largest_sum(work, SUM_HOST_PLACES, NULL, host_ns);
    // Samples always differ a little, so only a function with most of the change is named.
    if (work->captures[BEFORE].reports.is_watch &&
        !(place && is_most_of(host_ns, change_ns(&place->change)))) {
        return NULL;
    }
    if (!place) {
        return format(arena, "%s is spent %s", more_or_less(arena, host_ns),
                      work->has_device ? "with the device idle" : "outside operators");
    }
    return format(arena, "on the host, the largest change is %s%s",
                  more_or_less(arena, change_ns(&place->change)),
                  place_in_words(arena, place->row, NULL));
}

/**
 * Operators on a CPU are noisy, and may hide or outweigh a fix. But no noise takes a function out
 * of every step. NULL unless such a function matters, and no other took its place.
 */
static const char *describe_one_sided_function(const Summarizing *work, int64_t step_ns) {
    Sums places = sum_rows(work, SUM_HOST_PLACES, NULL);
    const Sum *largest = NULL;
    int64_t net_ns = 0, ns = 0;
    VEC_EACH (place, places) {
        const Change *change = &place->change;
        Amount present = change->before.count ? change->before : change->after;
        if (change->before.count && change->after.count) {
            continue;
        }
        net_ns += change_ns(change);
        if (present.count >= present.steps && llabs(change_ns(change)) > llabs(ns)) {
            largest = place;
            ns = change_ns(change);
        }
    }
    int64_t before_ns = amount_step_ns(work->stage->times.median.before);
    if (!largest || llabs(ns) * 100 < before_ns * ONE_SIDED_FUNCTION_PERCENT ||
        !is_most_of(ns, net_ns) || (step_ns && !is_most_of(step_ns / 2, ns))) {
        return NULL;
    }
    return format(work->arena, "only the steps %s spend %s%s", ns < 0 ? "before" : "after",
                  time_text(work->arena, llabs(ns)),
                  place_in_words(work->arena, largest->row, NULL));
}

/** What stalls, collections and compilations add to a mean step. They do not move the median. */
static int64_t change_by_pauses(const Summarizing *work) {
    Change change = work->stage->wall;
    for (Side side = BEFORE; side < SIDE_COUNT; side++) {
        amount_of(&change, side)->ns = 0;
        VEC_EACH (report, work->captures[side].reports.traces) {
            const int64_t *ns = report->stages[work->stage->stage].ns;
            amount_of(&change, side)->ns += ns[CAUSE_STALL] + ns[CAUSE_GC] + ns[CAUSE_COMPILING];
        }
    }
    return change_ns(&change);
}

static bool is_notable(const Change *change) {
    return fabs(change_percent(change)) >= LEAST_CHANGE_PERCENT;
}

/** NULL if the traces show no change that is worth a look. */
static const char *describe_cause(const Summarizing *work) {
    const StageDiff *stage = work->stage;
    const StepTimesDiff *times = &stage->times;
    bool has_steps = stage->stage != WHOLE_TRACE;
    bool is_noise = times->fewest_steps >= FEWEST_COMPARED_STEPS && !is_beyond_spread(times);
    int64_t step_ns = change_ns(&times->median), busy_ns = change_ns(&stage->busy);
    bool has_changed = is_notable(&times->median) && !is_noise;
    if (has_changed && !is_most_of(step_ns, busy_ns)) {
        return describe_host(work, step_ns - busy_ns);
    }
    if (has_steps && !work->has_device && !work->captures[BEFORE].reports.is_watch) {
        const char *function = describe_one_sided_function(work, has_changed ? step_ns : 0);
        if (function) {
            return function;
        }
    }
    if (!has_changed && has_steps &&
        llabs(change_by_pauses(work)) * 100 >
            amount_step_ns(times->median.before) * CHANGE_BY_PAUSES_PERCENT) {
        return format(work->arena, "pauses on the host take %s of the mean step",
                      more_or_less(work->arena, change_by_pauses(work)));
    }
    if (!has_changed && (!is_notable(&stage->busy) || (has_steps && !work->has_device))) {
        return NULL; // Operators on a CPU are as noisy as their steps.
    }
    // Recording lengthens an operator on a CPU, so its change may exceed the true step's.
    const char *where = work->has_device ? "on the device" : "on the host and while recorded";
    return format(work->arena, "%s, %s", where, describe_work(work));
}

static const Change *headline_change(const StageDiff *stage) {
    return stage->stage == WHOLE_TRACE ? &stage->busy : &stage->times.median;
}

static const char *describe_step(Arena *arena, const StageDiff *stage) {
    const Change *change = headline_change(stage);
    const StepTimesDiff *times = &stage->times;
    const char *subject = stage->stage == WHOLE_TRACE ? "The work"
                          : stage->stage == STAGE_UNKNOWN
                              ? "A step"
                              : format(arena, "A %s step", stage_name(stage->stage));
    const char *after = time_text(arena, amount_step_ns(change->after));
    if (!change_ns(change)) {
        return format(arena, "%s takes %s, as before", subject, after);
    }
    const char *doubt = stage->stage == WHOLE_TRACE || is_beyond_spread(times) ? ""
                        : times->fewest_steps < FEWEST_COMPARED_STEPS
                            ? ", from too few steps to tell"
                            : ", within the steps' spread";
    return format(arena, "%s went from %s to %s (%+.1f%%%s)", subject,
                  time_text(arena, amount_step_ns(change->before)), after, change_percent(change),
                  doubt);
}

/** How much a stage changed over all its steps: in their length, or else in their work. */
static double weight_of(const StageDiff *stage) {
    int64_t step_ns = is_beyond_spread(&stage->times) ? change_ns(&stage->times.median) : 0;
    return (double)greater(llabs(step_ns), llabs(change_ns(&stage->busy))) *
           (double)(stage->busy.before.steps + stage->busy.after.steps);
}

size_t find_main_stage(const TraceDiff *diff) {
    const StageDiff *most = diff->stages.items;
    VEC_EACH (stage, diff->stages) {
        most = weight_of(stage) > weight_of(most) ? stage : most;
    }
    return (size_t)(most - diff->stages.items);
}

const char *summarize_diff(Arena *arena, const Capture *captures, const TraceDiff *diff) {
    AUTO_ARENA scratch = {0};
    Summarizing work = {&scratch, captures, &diff->stages.items[diff->main_stage],
                        diff->has_device};
    const char *cause = describe_cause(&work);
    return format(arena, "%s%s%s.", describe_step(&scratch, work.stage), cause ? "; " : "",
                  cause ? cause : "");
}
