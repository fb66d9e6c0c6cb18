/*
 * A batch that is too large for one CUDA graph is padded to the size of the next, so its work
 * jumps:
 *
 *   requests   127   128   129   130
 *   work, ms  16.4  16.4  24.8  24.8
 *
 * Attention is left out, since its time follows the requests' lengths and not their number.
 */
#include "trace/analyse/savings.h"

/** The steps that replay a graph for one number of requests. */
typedef struct {
    int64_t requests;
    Numbers works, lengths; ///< Of each step.
    int64_t work_ns;        ///< The median.
    Savings work;           ///< Its events, each with all of its time.
} Batch;

typedef VEC(Batch) Batches;

static int compare_batches(const void *left, const void *right) {
    const Batch *a = left, *b = right;
    return COMPARE(a->requests, b->requests);
}

/** The smallest first. */
static Batches list_batches(const Search *search) {
    const Profile *profile = search->profile;
    Savings *by_step = NEW_ARRAY(search->scratch, Savings, profile->steps.count);
    Categorizer categorizer = {.arena = search->scratch, .trace = search->trace};
    VEC_EACH (event, search->trace->events) {
        if (search_has_work(search, event) && search->account->steps[event->step].replays_graph &&
            !event->is_whole_graph &&
            categorize(&categorizer, event->name, NO_STACK) != CATEGORY_ATTENTION) {
            VEC_PUSH(search->scratch, by_step[event->step],
                     (Saving){event, search_unclaimed_ns(search, event)});
        }
    }
    Map sizes = {.arena = search->scratch};
    Batches batches = {0};
    for (size_t i = 0; i < profile->steps.count; i++) {
        const StepTimes *step = &profile->steps.items[i];
        if (!by_step[i].count || step->requests <= 0) {
            continue;
        }
        size_t number = map_add(&sizes, KEY_OF(step->requests));
        if (number >= batches.count) {
            VEC_PUSH(search->scratch, batches, (Batch){step->requests});
        }
        Batch *batch = &batches.items[number];
        VEC_PUSH(search->scratch, batch->works, savings_ns(search, by_step[i]));
        VEC_PUSH(search->scratch, batch->lengths, length_of(search->account->steps[i].time));
        VEC_EACH (saving, by_step[i]) {
            VEC_PUSH(search->scratch, batch->work, *saving);
        }
    }
    VEC_EACH (batch, batches) {
        batch->work_ns = median_of(batch->works);
    }
    VEC_SORT(batches, compare_batches);
    return batches;
}

/** The batches after one that fits its graph, as far as they do more work than their size needs. */
typedef struct {
    const Batch *fitting, *last;
    int64_t steps;
    Savings savings;
} Jump;

static Jump measure(const Search *search, Batches batches, const Batch *fitting) {
    Jump jump = {fitting, fitting};
    int64_t fitting_ns = fitting->work_ns;
    if (fitting->works.count < FEWEST_STEPS_AT_A_JUMP) {
        if (fitting == batches.items) {
            return jump;
        }
        fitting_ns = greater(fitting_ns, fitting[-1].work_ns);
    }
    for (const Batch *batch = fitting + 1; batch <= VEC_LAST(batches); batch++) {
        double needed = (double)fitting_ns * (double)batch->requests / (double)fitting->requests;
        if ((double)batch->work_ns * 100 <= needed * PADDING_PERCENT) {
            break;
        }
        double padding = 1 - needed / (double)batch->work_ns;
        VEC_EACH (work, batch->work) {
            VEC_PUSH(search->scratch, jump.savings,
                     (Saving){work->event, (int64_t)((double)work->ns * padding)});
        }
        jump.steps += (int64_t)batch->works.count;
        jump.last = batch;
    }
    return jump;
}

static Finding word(const Search *search, const Jump *jump) {
    Arena *arena = search->arena;
    const Batch *fitting = jump->fitting, *padded = fitting + 1;
    int64_t fitting_ns = median_of(fitting->lengths), padded_ns = median_of(padded->lengths);
    return (Finding){
        .figures = {{"fitting_requests", fitting->requests},
                    {"padded_requests", padded->requests},
                    {"fitting_step_ns", fitting_ns},
                    {"padded_step_ns", padded_ns}},
        .summary =
            format(arena, "From %lld to %s, a step goes from %s to %s",
                   (long long)fitting->requests, count_text(arena, padded->requests, "request"),
                   time_text(arena, fitting_ns), time_text(arena, padded_ns)),
        .evidence = format(arena,
                           "In %s, the GPU does more work than the larger batch explains, as when "
                           "a batch is padded to the size of the next CUDA graph.",
                           search_steps_in_words(search, jump->steps)),
        .advice =
            format(arena, "Capture graphs for more sizes above %lld, or limit the batch to that.",
                   (long long)fitting->requests),
    };
}

void find_graph_padding(Search *search) {
    // In the other stages, the number of requests does not say how many tokens there are.
    if (search->verdict->stage != STAGE_DECODE) {
        return;
    }
    Batches batches = list_batches(search);
    for (size_t i = 0; i < batches.count; i++) {
        Jump jump = measure(search, batches, &batches.items[i]);
        if (jump.steps >= FEWEST_STEPS_AT_A_JUMP &&
            search_is_share(search, savings_ns(search, jump.savings), LEAST_FINDING_PERCENT)) {
            search_report_savings(search, word(search, &jump), jump.savings);
        }
        i = jump.steps ? (size_t)(jump.last - batches.items) - 1 : i;
    }
}
