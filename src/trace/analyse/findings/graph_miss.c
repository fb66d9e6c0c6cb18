// Some steps of a stage replay no graph, and take far longer than those that do.
#include "trace/analyse/findings.h"

typedef struct {
    Numbers lengths[2];     ///< By whether the steps replay a graph.
    int64_t most_requests;  ///< In a step that replays one.
    int64_t least_requests; ///< In one that replays none.
    const Name *code;
} Misses;

static Misses measure(const Search *search) {
    Misses misses = {.most_requests = UNKNOWN, .least_requests = INT64_MAX};
    for (uint32_t i = 0; i < search->profile->steps.count; i++) {
        const StepAccount *step = &search->account->steps[i];
        int64_t requests = search->profile->steps.items[i].requests;
        if (!search_has_step(search, i)) {
            continue;
        }
        VEC_PUSH(search->scratch, misses.lengths[step->replays_graph], length_of(step->time));
        if (step->replays_graph) {
            misses.most_requests = greater(misses.most_requests, requests);
        } else {
            misses.least_requests = lesser(misses.least_requests, requests);
        }
    }
    VEC_EACH (total, search->totals) {
        misses.code = !misses.code && total->cause == CAUSE_GRAPH_MISS ? total->code : misses.code;
    }
    return misses;
}

static Finding word(const Search *search, const Misses *misses) {
    Arena *arena = search->arena;
    int64_t count = (int64_t)misses->lengths[false].count;
    int64_t without_ns = median_of(misses->lengths[false]),
            with_ns = median_of(misses->lengths[true]);
    bool is_by_size = misses->most_requests > 0 && misses->least_requests > misses->most_requests;
    return (Finding){
        .claims[CAUSE_GRAPH_MISS] = search->verdict->ns[CAUSE_GRAPH_MISS],
        .count = count,
        .code = misses->code,
        .figures = {{"without_graph_ns", without_ns},
                    {"with_graph_ns", with_ns},
                    {is_by_size ? "most_requests_with_graph" : NULL, misses->most_requests}},
        // A true time as short as that is not of the steps without a graph.
        .may_save_less = search->verdict->unrecorded_ns <= with_ns / 100 * SAME_STEP_PERCENT,
        .summary = is_by_size ? format(arena, "Steps of over %s replay no CUDA graph",
                                       count_text(arena, misses->most_requests, "request"))
                              : "Some steps replay no CUDA graph",
        .evidence = format(arena, "That is %s, and they take %s against %s.",
                           search_steps_in_words(search, count), time_text(arena, without_ns),
                           time_text(arena, with_ns)),
        .advice = is_by_size ? "Capture graphs for larger batches."
                             : "See what keeps those batches out of the graphs.",
    };
}

void find_graph_miss(Search *search) {
    if (search_is_share(search, search->verdict->ns[CAUSE_GRAPH_MISS], LEAST_FINDING_PERCENT)) {
        Misses misses = measure(search);
        search_report(search, word(search, &misses));
    }
}
