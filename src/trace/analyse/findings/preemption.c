/*
 * Requests that lost their place in the KV cache come back, and their tokens are computed again.
 * That is the device's work like any other, so it has no cause of its own. The finding has what
 * the steps that take them back work beyond a usual step.
 */
#include "trace/analyse/findings.h"

static bool resumes(const Search *search, size_t step) {
    return search->trace->steps.items[step].batch.preempted > 0;
}

/** Of the steps of all stages that take no request back; UNKNOWN if there are none. */
static int64_t usual_work_ns(const Search *search) {
    Numbers times = {0};
    for (size_t i = 0; i < search->trace->steps.count; i++) {
        if (search->profile->steps.items[i].is_counted && !resumes(search, i)) {
            VEC_PUSH(search->scratch, times, search->account->steps[i].ns[CAUSE_WORK]);
        }
    }
    return times.count ? median_of(times) : UNKNOWN;
}

static Finding word(const Search *search, int64_t ns, int64_t steps, int64_t requests) {
    Arena *arena = search->arena;
    return (Finding){
        .claims[CAUSE_WORK] = ns,
        .count = steps,
        .figures = {{"requests", requests}},
        .summary = format(arena, "%s computed again after preemption",
                          requests == 1 ? "1 request was"
                                        : format(arena, "%lld requests were", (long long)requests)),
        .evidence = format(arena, "That lengthens %s, by %s in all.",
                           search_steps_in_words(search, steps), time_text(arena, ns)),
        .advice = "The KV cache is full. Give it more memory, or run fewer requests at once.",
    };
}

/** The kinds that follow must not claim that work again, kernel by kernel. */
static void take_from_events(Search *search, int64_t usual_ns) {
    VEC_EACH (event, search->trace->events) {
        if (search_has_step(search, event->step) && resumes(search, event->step)) {
            int64_t *ns = &search->work_ns[event - search->trace->events.items];
            *ns = part_of(*ns, usual_ns, search->account->steps[event->step].ns[CAUSE_WORK]);
        }
    }
}

void find_preemption(Search *search) {
    int64_t usual_ns = usual_work_ns(search), ns = 0, steps = 0, requests = 0;
    for (uint32_t i = 0; usual_ns != UNKNOWN && i < search->trace->steps.count; i++) {
        if (search_has_step(search, i) && resumes(search, i)) {
            ns += greater(0, search->account->steps[i].ns[CAUSE_WORK] - usual_ns);
            requests += search->trace->steps.items[i].batch.preempted;
            steps++;
        }
    }
    // In a watch, the collectives that show are those on a CPU, which a shortage of it lengthens.
    int64_t whole_ns = search_running_ns(search) -
                       (search->trace->watch ? search->verdict->ns[CAUSE_COMMUNICATION] : 0);
    if (steps && ns >= whole_ns / 100 * LEAST_FINDING_PERCENT) {
        search_report(search, word(search, ns, steps, requests));
        take_from_events(search, usual_ns);
    }
}
