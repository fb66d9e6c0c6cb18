/*
 * Whether the median step changed by more than it does between two captures of one server.
 *
 * A machine runs slower for seconds at a time, so a thousand steps in a row are not a thousand
 * samples. The spread is therefore the larger of two things, neither of which shrinks with the
 * count:
 *
 * - How far the median wanders within each capture, from one span of it to the next.
 * - What the fastest steps do not confirm. Slower code slows them too, whereas a busy machine
 * leaves a few steps alone, even if it holds up most steps of one capture.
 */
#include "trace/analyse/diff_parts.h"

/** The steps of one side, with a list for each trace. */
typedef VEC(TimedSteps) Series;

typedef struct {
    int64_t steps; ///< In the trace with the most, since ranks repeat each other's times.
    int64_t median_ns, fastest_ns, wander_ns;
    int64_t fastest_wander_ns; ///< Between the two spans whose fastest steps are the fastest.
} Distribution;

static bool has_true_times(const Capture *capture, Stage stage) {
    VEC_EACH (report, capture->reports.traces) {
        if (report->verdicts[stage].unrecorded_ns) {
            return true;
        }
    }
    return false;
}

/** With `true_ns`, they are scaled to have that median. */
static TimedSteps recorded_steps(Arena *arena, const Report *report, Stage stage, int64_t true_ns) {
    double scale =
        true_ns ? (double)true_ns / (double)greater(1, report->verdicts[stage].wall_ns) : 1;
    TimedSteps steps = {0};
    VEC_EACH (step, report->steps) {
        if (step->stage == stage && step->is_counted) {
            VEC_PUSH(arena, steps,
                     (TimedStep){(int64_t)((double)step->wall_ns * scale),
                                 true_ns ? UNKNOWN : step->requests});
        }
    }
    return steps;
}

/** Where a trace has only the median of its true times, the recorded steps give the spread. */
static Series series_of(Arena *arena, const Capture *capture, Stage stage, bool is_unrecorded) {
    Series series = {0};
    VEC_EACH (report, capture->reports.traces) {
        int64_t true_ns = is_unrecorded ? report->verdicts[stage].unrecorded_ns : 0;
        if (true_ns && report->unrecorded_steps[stage].count) {
            VEC_PUSH(arena, series, report->unrecorded_steps[stage]);
        } else if (true_ns || !is_unrecorded) {
            VEC_PUSH(arena, series, recorded_steps(arena, report, stage, true_ns));
        }
    }
    return series;
}

/** The times of the steps that have one batch size. */
typedef struct {
    Numbers times[SIDE_COUNT];
    int64_t median_ns; ///< Before; 0 unless both sides have such steps.
} Batch;

typedef struct {
    Map sizes;
    VEC(Batch) all;
    int64_t usual_ns; ///< The median before, of the sizes that both sides have; else 0.
} Batches;

static Batch *batch_of(Batches *batches, const TimedStep *step) {
    size_t number = map_add_copy(&batches->sizes, KEY_OF(step->requests));
    if (number >= batches->all.count) {
        VEC_PUSH(batches->sizes.arena, batches->all, (Batch){0});
    }
    return &batches->all.items[number];
}

static Batches batches_of(Arena *arena, const Series *sides) {
    Batches batches = {.sizes.arena = arena};
    for (Side side = BEFORE; side < SIDE_COUNT; side++) {
        VEC_EACH (steps, sides[side]) {
            VEC_EACH (step, *steps) {
                Batch *batch = batch_of(&batches, step);
                VEC_PUSH(arena, batch->times[side], step->ns);
            }
        }
    }
    Numbers shared = {0};
    VEC_EACH (batch, batches.all) {
        if (batch->times[AFTER].count) {
            batch->median_ns = median_of(batch->times[BEFORE]);
            VEC_EACH (ns, batch->times[BEFORE]) {
                VEC_PUSH(arena, shared, *ns);
            }
        }
    }
    batches.usual_ns = median_of(shared);
    return batches;
}

/** The times that a usual batch would have taken, without the steps that have no like. */
static Numbers like_times(Arena *arena, TimedSteps steps, Batches *batches) {
    Numbers times = {0};
    VEC_EACH (step, steps) {
        int64_t median_ns = batch_of(batches, step)->median_ns;
        if (median_ns || !batches->usual_ns) {
            double scale = median_ns ? (double)batches->usual_ns / (double)median_ns : 1;
            VEC_PUSH(arena, times, (int64_t)((double)step->ns * scale + 0.5));
        }
    }
    return times;
}

static Distribution distribution_of(Arena *arena, Series series, Batches *batches) {
    Distribution result = {0};
    Numbers all = {0}, spans[SPANS_OF_A_CAPTURE] = {0}, medians = {0}, fastest = {0};
    VEC_EACH (steps, series) {
        Numbers times = like_times(arena, *steps, batches);
        result.steps = greater(result.steps, (int64_t)times.count);
        for (size_t i = 0; i < times.count; i++) {
            VEC_PUSH(arena, all, times.items[i]);
            VEC_PUSH(arena, spans[i * SPANS_OF_A_CAPTURE / times.count], times.items[i]);
        }
    }
    if (!all.count) {
        return result;
    }
    result.median_ns = median_of(all);
    result.fastest_ns = all.items[all.count * FASTEST_STEPS_PERCENT / 100];
    for (size_t i = 0; i < SPANS_OF_A_CAPTURE; i++) {
        if (spans[i].count) {
            VEC_PUSH(arena, medians, median_of(spans[i]));
            VEC_PUSH(arena, fastest, spans[i].items[spans[i].count * FASTEST_STEPS_PERCENT / 100]);
        }
    }
    numbers_sort(medians);
    numbers_sort(fastest);
    result.fastest_wander_ns = fastest.count > 1 ? fastest.items[1] - fastest.items[0] : 0;
    size_t outliers = medians.count == SPANS_OF_A_CAPTURE; // At each end.
    result.wander_ns = medians.items[medians.count - 1 - outliers] - medians.items[outliers];
    return result;
}

/** The change is beyond this if at least half of it shows in the fastest steps. */
static int64_t unconfirmed_ns(Distribution before, Distribution after) {
    int64_t change = after.median_ns - before.median_ns;
    int64_t shortfall = change - (after.fastest_ns - before.fastest_ns);
    int64_t most_ns = lesser(before.median_ns, after.median_ns) / 100 * MOST_DRIFT_PERCENT;
    return lesser(most_ns, 2 * (change < 0 ? -shortfall : shortfall));
}

static bool knows_batches(Series series) {
    VEC_EACH (steps, series) {
        if (steps->count && steps->items[0].requests != UNKNOWN) {
            return true;
        }
    }
    return false;
}

static Amount one_step(Distribution side) {
    return side.steps ? (Amount){.steps = 1, .count = 1, .ns = side.median_ns} : (Amount){0};
}

static Change change_of_fastest(Distribution before, Distribution after) {
    if (lesser(before.steps, after.steps) < FEWEST_STEPS_FOR_THE_FASTEST) {
        return (Change){0};
    }
    int64_t spread_ns = before.fastest_wander_ns + after.fastest_wander_ns;
    return (Change){.before = {1, 1, before.fastest_ns},
                    .after = {1, 1, after.fastest_ns - spread_ns}};
}

StepTimesDiff compare_step_times(Arena *arena, const Capture *captures, Stage stage,
                                 Strings *warnings) {
    AUTO_ARENA scratch = {0};
    bool is_unrecorded =
        has_true_times(&captures[BEFORE], stage) && has_true_times(&captures[AFTER], stage);
    Series sides[SIDE_COUNT] = {series_of(&scratch, &captures[BEFORE], stage, is_unrecorded),
                                series_of(&scratch, &captures[AFTER], stage, is_unrecorded)};
    Batches batches = batches_of(&scratch, sides);
    if (is_unrecorded && !batches.usual_ns && knows_batches(sides[BEFORE]) &&
        knows_batches(sides[AFTER])) {
        VEC_PUSH(arena, *warnings,
                 format(arena,
                        "the %s steps that were timed without the profiler have no batch size in "
                        "common, which may explain any change: capture both under the same load",
                        stage_name(stage)));
    }
    Distribution before = distribution_of(&scratch, sides[BEFORE], &batches);
    Distribution after = distribution_of(&scratch, sides[AFTER], &batches);
    return (StepTimesDiff){
        .median = {.before = one_step(before), .after = one_step(after)},
        .is_unrecorded = is_unrecorded,
        .fewest_steps = lesser(before.steps, after.steps),
        .spread_ns = greater(before.wander_ns + after.wander_ns, unconfirmed_ns(before, after)),
        .fastest = is_unrecorded ? change_of_fastest(before, after) : (Change){0},
    };
}
