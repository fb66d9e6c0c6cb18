// The device waits between steps for many functions, none of which is large on its own.
#include "trace/analyse/findings.h"

typedef struct {
    Total sum;
    const Total *largest;
    int64_t functions;
} HostGap;

static HostGap measure(const Search *search) {
    HostGap gap = {0};
    VEC_EACH (work, search->totals) {
        if (work->cause == CAUSE_HOST_WORK && work->between_ns) {
            gap.sum.ns += work->between_ns;
            gap.sum.own_ns += work->own_ns;
            gap.sum.calls += work->calls;
            gap.sum.count = greater(gap.sum.count, work->count);
            gap.functions++;
            if (!gap.largest || work->between_ns > gap.largest->between_ns) {
                gap.largest = work;
            }
        }
    }
    return gap;
}

static Finding word(const Search *search, const HostGap *gap) {
    Arena *arena = search->arena;
    int64_t steps = search->verdict->steps;
    return (Finding){
        .claims[CAUSE_HOST_WORK] = gap->sum.ns,
        .count = gap->sum.count,
        .code = gap->largest->code,
        .figures = {{"functions", gap->functions},
                    {"largest_ns", gap->largest->between_ns / steps}},
        .may_save_less = search_is_inflated(search, &gap->sum),
        .summary = format(arena, "The GPU waits between steps, for %s",
                          count_text(arena, gap->functions, "function")),
        .evidence = format(arena, "The largest is %s, with %s a step.",
                           code_in_words(arena, gap->largest->code),
                           search_step_time(search, gap->largest->between_ns)),
        .advice =
            "Overlap scheduling hides this, by preparing a step while the one before it runs.",
    };
}

void find_host_gap(Search *search) {
    HostGap gap = measure(search);
    // Where the host cannot even launch in time, overlap scheduling would hide nothing.
    bool can_be_hidden = search->verdict->ns[CAUSE_LAUNCHING] < gap.sum.ns;
    if (search->trace->steps.count && can_be_hidden && gap.functions > 1 &&
        search_is_host_cost(search, &gap.sum) &&
        search_is_share(search, gap.sum.ns, HOST_GAP_PERCENT)) {
        search_report(search, word(search, &gap));
    }
}
