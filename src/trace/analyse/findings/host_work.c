// One function keeps the device waiting, and launches little or nothing.
#include "trace/analyse/findings.h"

/**
 * Without a device, the operators' threads take the CPU from the host at random places. So a
 * function that makes as many calls in its quick steps as in the others costs what it does in
 * those.
 */
static Total without_pauses(const Search *search, const Total *work) {
    int64_t steps = search->verdict->steps;
    Total quick = {0};
    VEC_EACH (charge, search->account->charges) {
        if (charge->cause == CAUSE_HOST_WORK && charge->ns && charge->ns < work->ns / steps / 2 &&
            charge->code && name_of_level(search->namer, charge->code) == work->code &&
            search_has_step(search, charge->step)) {
            quick.ns += charge->ns;
            quick.calls += charge->calls;
            quick.count++;
        }
    }
    Total steady = *work;
    if (quick.count &&
        quick.calls * steps * 100 >= work->calls * quick.count * SAME_CALLS_PERCENT) {
        steady.count = work->count + quick.count;
        steady.ns = steady.own_ns = quick.ns / quick.count * steady.count;
        steady.detail = NO_NAME; // It is only where the pauses fell.
    }
    return steady;
}

/** No one can edit such code. */
static bool is_generated(const Search *search, const Total *work) {
    return work->stack && trace_innermost(search->trace, work->stack)->compiled == work->stack;
}

/** The costs between steps that are each a small part make one finding together, in host_gap.c. */
static bool stands_alone(const Search *search, const Total *work, int64_t gap_ns) {
    bool is_in_gap = work->between_ns > work->ns / 2;
    if (!work->code && !work->detail) {
        return search_is_share(search, work->ns, UNNAMED_WORK_PERCENT);
    }
    bool is_distinct = !is_in_gap || work->between_ns > gap_ns / INNER_FUNCTION_PARTS;
    const Innermost *in = trace_innermost(search->trace, work->stack);
    // A model's code calls operators, and recording those takes time just outside them.
    bool is_doubtful = search_is_inflated(search, work) || in->module;
    return is_distinct && !is_generated(search, work) &&
           (!is_doubtful || search_is_share(search, work->ns, LONE_FUNCTION_PERCENT));
}

static Finding word(const Search *search, const Total *work) {
    Arena *arena = search->arena;
    const Trace *trace = search->trace;
    const char *detail = work->detail ? trace_name(trace, work->detail).data : NULL;
    const char *place = work->code || !detail ? code_in_words(arena, work->code) : detail;
    const char *subject = trace->has_device    ? "The GPU waits for"
                          : trace->steps.count ? "Steps wait for"
                                               : "The thread spends its time in";
    const char *idle = trace->has_device && work->ns < work->own_ns - work->own_ns / 4
                           ? format(arena, " The GPU hides all but %s of that.",
                                    time_text(arena, work->ns / work->count))
                           : "";
    return (Finding){
        .claims[CAUSE_HOST_WORK] = work->ns,
        .count = work->count,
        .code = work->code,
        .figures = {{"host_ns", work->own_ns / work->count}, {"calls", work->calls / work->count}},
        .may_save_less = search_is_inflated(search, work),
        .summary = format(arena, "%s %s", subject, place),
        .evidence = format(
            arena, "It takes %s in %s%s%s.%s", time_text(arena, work->own_ns / work->count),
            search_steps_in_words(search, work->count), detail && work->code ? ", mostly in " : "",
            detail && work->code ? detail : "", idle),
        .advice = trace->has_device ? "Make it cheaper, or run it while the GPU works."
                                    : "Make it cheaper, or run it less often.",
    };
}

// In a watch.

static Finding word_sampled(const Search *search, const Total *work, const char *start) {
    int64_t line = search_line(search, work);
    return (Finding){
        .claims[CAUSE_HOST_WORK] = work->ns,
        .code = work->code,
        .line = line,
        .summary = format(search->arena, "%s %s %s", search_subject(search), start,
                          line_in_words(search->arena, work->code, line)),
        .evidence = format(search->arena, "By its samples, that takes %s in all.",
                           time_text(search->arena, work->ns)),
        .advice = "Make it cheaper, or run it less often.",
    };
}

/** NULL if the front end has time to spare, and no one function takes much of it. */
static const char *describe_frontend(const Search *search, const Total *largest) {
    const Verdict *verdict = search->verdict;
    int64_t busy_ns = verdict_true_ns(verdict) - verdict->ns[CAUSE_REQUESTS];
    if (search_is_share(search, busy_ns, BUSY_FRONTEND_PERCENT)) {
        return format(search->arena, "is %s idle; %s is",
                      search_is_share(search, busy_ns, NEVER_IDLE_PERCENT) ? "never" : "seldom",
                      largest->ns > verdict->ns[CAUSE_HOST_WORK] / 2 ? "most" : "much");
    }
    return search_is_sampled_share(search, largest->ns, FRONTEND_WORK_PERCENT) ? "is busy in"
                                                                               : NULL;
}

static void find_sampled_work(Search *search) {
    bool is_frontend = search->trace->watch->role == PROCESS_FRONTEND;
    int percent = search->trace->watch->role == PROCESS_SCHEDULER ? SCHEDULER_WORK_PERCENT
                                                                  : SAMPLED_WORK_PERCENT;
    VEC_EACH (work, search->totals) {
        if (work->cause != CAUSE_HOST_WORK || !work->code || is_generated(search, work) ||
            !search_is_sampled_share(search, work->ns, percent)) {
            continue;
        }
        const char *start = is_frontend ? describe_frontend(search, work) : "is busy in";
        if (start) {
            search_report(search, word_sampled(search, work, start));
        }
        if (is_frontend) {
            return; // Without its largest cost, it has time to spare.
        }
    }
}

void find_host_work(Search *search) {
    if (search->trace->watch) {
        find_sampled_work(search);
        return;
    }
    int64_t gap_ns = 0;
    VEC_EACH (work, search->totals) {
        gap_ns += work->cause == CAUSE_HOST_WORK ? work->between_ns : 0;
    }
    VEC_EACH (work, search->totals) {
        if (work->cause != CAUSE_HOST_WORK || !search_is_host_cost(search, work)) {
            continue;
        }
        Total steady = search->trace->has_device ? *work : without_pauses(search, work);
        if (search_is_host_cost(search, &steady) && stands_alone(search, &steady, gap_ns)) {
            search_report(search, word(search, &steady));
            work->ns = work->between_ns = 0;
        }
    }
}
