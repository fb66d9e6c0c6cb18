// Collectives run with no kernel beside them. ranks.c takes the waits for a late rank out of this.
#include "trace/analyse/findings.h"

static Rows collectives_by_call(const Search *search) {
    Stage stage = search->verdict->stage;
    Samples collectives = {0};
    VEC_EACH (sample, search->profile->samples[OF_DEVICE]) {
        if ((stage == WHOLE_TRACE || sample->key.stage == stage) &&
            search->profile->is_collective[sample->key.name]) {
            VEC_PUSH(search->scratch, collectives, *sample);
        }
    }
    return group_samples(search->namer, collectives, BY_CALL);
}

static Finding word(const Search *search, const RowKey *most, int64_t ns) {
    Arena *arena = search->arena;
    return (Finding){
        .claims[CAUSE_COMMUNICATION] = ns,
        .code = most->call_site,
        .summary = format(arena, "%s collectives, most of all %s%s",
                          search->trace->has_device ? "Nothing runs beside the" : "Steps wait for",
                          most->name->brief, at_place(arena, most->call_site)),
        .evidence = "Their time includes waiting for the other ranks.",
        .advice = "To see whether one rank is late, compare them with `capture --ranks all`.",
    };
}

void find_communication(Search *search) {
    int64_t ns = search->unclaimed[CAUSE_COMMUNICATION];
    // On a CPU nothing ever runs beside them, so they must be what bounds the step.
    int percent = search->trace->has_device ? COMMUNICATION_PERCENT : COMMUNICATION_BOUND_PERCENT;
    Rows rows = search_is_share(search, ns, percent) ? collectives_by_call(search) : (Rows){0};
    if (rows.count) {
        search_report(search, word(search, &rows.items[0].key, ns));
    }
}
