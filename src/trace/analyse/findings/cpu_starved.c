// The thread that runs the steps is ready, and gets no core. Only a watch shows that.
#include "trace/analyse/findings.h"

static int64_t throttled_in_steps(const Search *search) {
    IntervalSet throttled = interval_set_of(search->scratch, search->trace->watch->throttled);
    int64_t ns = 0;
    for (uint32_t i = 0; i < search->profile->steps.count; i++) {
        if (search_has_step(search, i)) {
            ns += interval_set_overlap(&throttled, search->account->steps[i].time);
        }
    }
    return ns;
}

static Finding word(const Search *search, int64_t ns, int64_t throttled_ns) {
    Arena *arena = search->arena;
    int64_t cores = search->trace->watch->cores;
    Finding finding = {
        .claims[CAUSE_CPU_STARVED] = ns,
        .figures = {{"throttled_ns", throttled_ns}, {cores > 0 ? "cores" : NULL, cores}},
    };
    if (throttled_ns > ns / 2) {
        finding.summary = format(arena, "%s is held back by its CPU quota", search_subject(search));
        finding.evidence =
            format(arena, "Its cgroup was throttled for %s.", time_text(arena, throttled_ns));
        finding.advice = "Raise the container's CPU limit, or run fewer threads in it.";
        return finding;
    }
    finding.summary = format(arena, "%s waits for a free core", search_subject(search));
    finding.evidence = format(
        arena, "It was ready to run but queued for %s%s.", time_text(arena, ns),
        cores > 0 ? format(arena, ", and may use %s", count_text(arena, cores, "core")) : "");
    finding.advice = "Give it more cores, or move other processes off them.";
    return finding;
}

void find_cpu_starved(Search *search) {
    int64_t ns = search->unclaimed[CAUSE_CPU_STARVED];
    if (!ns) {
        return;
    }
    int64_t throttled_ns = lesser(ns, throttled_in_steps(search));
    if (search_is_share(search, ns, CPU_STARVED_PERCENT) ||
        (throttled_ns > ns / 2 && search_is_share(search, throttled_ns, THROTTLED_PERCENT))) {
        search_report(search, word(search, ns, throttled_ns));
    }
}
