// The steps wait for another process of the server, such as its scheduler.
#include "trace/analyse/findings.h"

static Finding word(const Search *search, const Total *waiting) {
    Arena *arena = search->arena;
    int64_t each_ns = waiting->ns / waiting->count;
    return (Finding){
        .claims[CAUSE_OTHER_PROCESS] = waiting->ns,
        .count = waiting->count,
        .code = waiting->code,
        .figures = {{"each_ns", each_ns}},
        .summary = format(arena, "Steps wait for another process, in %s",
                          code_in_words(arena, waiting->code)),
        .evidence = format(arena, "The wait takes %s in %s.", time_text(arena, each_ns),
                           search_steps_in_words(search, waiting->count)),
        .advice = "This trace cannot show whether that process is slow or has no requests. Look at "
                  "the one that sends the work.",
    };
}

/** All the waits are one finding, which processes.c joins to the other process. */
static void find_sampled_waits(Search *search) {
    int64_t ns = search->unclaimed[CAUSE_OTHER_PROCESS];
    VEC_EACH (total, search->totals) {
        if (total->cause == CAUSE_OTHER_PROCESS && search->trace->watch->role == PROCESS_WORKER &&
            search_is_sampled_share(search, ns, SAMPLED_WAIT_PERCENT)) {
            Total all = {.code = total->code, .ns = ns, .count = search->verdict->steps};
            search_report(search, word(search, &all));
            return;
        }
    }
}

void find_other_process(Search *search) {
    if (search->trace->watch) {
        find_sampled_waits(search);
        return;
    }
    VEC_EACH (total, search->totals) {
        if (total->cause == CAUSE_OTHER_PROCESS && search->trace->steps.count &&
            search_is_share(search, total->ns, OTHER_PROCESS_PERCENT)) {
            search_report(search, word(search, total));
        }
    }
}
