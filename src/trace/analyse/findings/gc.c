// Python's garbage collector stops every thread of the process.
#include "trace/analyse/findings.h"

typedef struct {
    int64_t count, longest_ns, steps;
} Collections;

static Collections measure(const Search *search) {
    const Profile *profile = search->profile;
    Collections found = {0};
    VEC_EACH (time, profile->collections) {
        size_t begun = VEC_COUNT_LEADING(step, profile->steps, step->time.start < time->end);
        if (begun && search_has_step(search, (uint32_t)begun - 1) &&
            profile->steps.items[begun - 1].time.end > time->start) {
            found.count++;
            found.longest_ns = greater(found.longest_ns, time->end - time->start);
        }
    }
    for (uint32_t i = 0; i < profile->steps.count; i++) {
        found.steps += search_has_step(search, i) && search->account->steps[i].ns[CAUSE_GC];
    }
    return found;
}

static Finding word(const Search *search, const Collections *found, int64_t ns) {
    Arena *arena = search->arena;
    return (Finding){
        .claims[CAUSE_GC] = ns,
        .count = found->steps,
        .figures = {{"collections", found->count}, {"longest_ns", found->longest_ns}},
        .summary =
            format(arena, "%s stopped %s to collect garbage, for up to %s", search_subject(search),
                   count_text(arena, found->count, "time"), time_text(arena, found->longest_ns)),
        .evidence = format(arena, "That takes %s in all.", time_text(arena, ns)),
        .advice = "gc.freeze() after start-up usually helps.",
    };
}

void find_gc(Search *search) {
    int64_t ns = search->unclaimed[CAUSE_GC];
    if (search_is_share(search, ns, LEAST_FINDING_PERCENT)) {
        Collections found = measure(search);
        if (found.count) {
            search_report(search, word(search, &found, ns));
        }
    }
}
