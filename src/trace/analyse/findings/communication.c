// Collectives run with no kernel beside them.
#include "trace/analyse/findings.h"

void find_communication(Search *search) {
    int64_t exposed = search->verdict->ns[CAUSE_COMMUNICATION];
    if (!search->trace->has_device || !search_is_share(search, exposed, COMMUNICATION_PERCENT)) {
        return;
    }
    Samples collectives = {0};
    VEC_EACH (sample, search->profile->samples[OF_DEVICE]) {
        if ((search->verdict->stage == WHOLE_TRACE ||
             sample->key.stage == search->verdict->stage) &&
            search->profile->is_collective[sample->key.name]) {
            VEC_PUSH(search->scratch, collectives, *sample);
        }
    }
    Rows rows = group_samples(search->namer, collectives, BY_CALL);
    if (rows.count) {
        const RowKey *most = &rows.items[0].key;
        search_report(
            search,
            (Finding){.claims[CAUSE_COMMUNICATION] = exposed,
                      .advice = "Compare the ranks, with `capture --ranks all`.",
                      .code = most->call_site,
                      .summary = format(
                          search->arena, "Nothing runs beside the collectives, most of all %s%s",
                          most->name->brief, at_place(search->arena, most->call_site)),
                      .evidence = "Their time includes waiting for the other ranks."});
    }
}
