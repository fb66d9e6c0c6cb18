// A wait that the step does not need empties the device's queue. waits.c says which those are.
#include "trace/analyse/findings.h"

static Finding word(const Search *search, const Total *sync) {
    Arena *arena = search->arena;
    int64_t waits = greater(1, (sync->waits + sync->count / 2) / sync->count);
    return (Finding){
        .claims[CAUSE_SYNC] = sync->ns,
        .count = sync->count,
        .code = sync->code,
        .figures = {{"waits", waits}, {"host_ns", sync->own_ns / sync->count}},
        .may_save_less = search_is_inflated(search, sync),
        .summary = format(arena, "%s%s%s in %s", count_text(arena, waits, "synchronisation"),
                          sync->detail ? ", by " : "", trace_name(search->trace, sync->detail).data,
                          code_in_words(arena, sync->code)),
        .evidence = format(arena,
                           "The host spends %s there in %s, and the GPU then stands idle until new "
                           "work is launched.",
                           time_text(arena, sync->own_ns / sync->count),
                           search_steps_in_words(search, sync->count)),
        .advice =
            "Keep the value on the GPU, or copy it through pinned memory with non_blocking=True.",
    };
}

void find_sync(Search *search) {
    VEC_EACH (sync, search->totals) {
        if (sync->cause == CAUSE_SYNC && search_is_host_cost(search, sync)) {
            search_report(search, word(search, sync));
        }
    }
}
