// Kernels end sooner than the host can launch the next.
#include "trace/analyse/findings.h"

static Finding word(const Search *search, const Total *largest) {
    Arena *arena = search->arena;
    const Verdict *verdict = search->verdict;
    return (Finding){
        .claims[CAUSE_LAUNCHING] = verdict->ns[CAUSE_LAUNCHING],
        .code = largest->code,
        .figures = {{"launches", verdict->launches},
                    {"busy_ns", verdict_busy_ns(verdict) / verdict->steps}},
        .may_save_less = !verdict->unrecorded_ns,
        .summary = format(arena, "The GPU outruns the host's %lld launches%s%s",
                          (long long)verdict->launches, largest->code ? ", most in " : "",
                          largest->code ? code_in_words(arena, largest->code) : ""),
        .evidence = format(arena, "Their kernels take %s, and the GPU waits for %s between them.",
                           search_step_time(search, verdict_busy_ns(verdict)),
                           search_step_time(search, verdict->ns[CAUSE_LAUNCHING])),
        .advice = "A CUDA graph or fused kernels need fewer launches.",
    };
}

void find_launch_bound(Search *search) {
    if (!search->trace->has_device) {
        return; // Only compiled code's own overhead is launching there, and no user can change it.
    }
    const Verdict *verdict = search->verdict;
    int64_t ns = verdict->ns[CAUSE_LAUNCHING];
    Total all = {.ns = ns, .count = verdict->steps};
    if (verdict->launches < FEWEST_LAUNCHES || !search_is_host_cost(search, &all) ||
        !search_is_share(search, ns, LAUNCH_BOUND_PERCENT)) {
        return;
    }
    VEC_EACH (total, search->totals) {
        if (total->cause == CAUSE_LAUNCHING) {
            search_report(search, word(search, total));
            return;
        }
    }
}
