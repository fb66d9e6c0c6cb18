// Reads what our helper added to the trace. docs/capture-protocol.md has the format.
#include "trace/model/collection.h"

enum { ANNOTATIONS_FORMAT = 1 };

/** With longer steps, about 18 hours, the sums could overflow. */
static const int64_t LONGEST_STEP = INT64_C(1) << 46;

int64_t annotation_number(const Value *value) {
    int64_t number;
    bool is_number = value && value->text && str_to_int(str(value->text), &number);
    return is_number && number >= 0 ? number : UNKNOWN;
}

void annotations_read(Collection *collection, Str member) {
    if (!member.len) {
        return;
    }
    Trace *trace = collection->trace;
    str_cut(&member, ':');
    const Value *annotations = json_value_parse(&collection->arena, member);
    if (annotation_number(value_get(annotations, "format")) != ANNOTATIONS_FORMAT) {
        VEC_PUSH(&trace->arena, trace->facts.warnings,
                 annotations ? "the member " ANNOTATIONS_KEY " is ignored: its format is unknown"
                             : "the member " ANNOTATIONS_KEY " is ignored: it is not valid JSON");
        return;
    }
    collection->annotations = annotations;
    const Value *unrecorded = value_get(annotations, "unrecorded_wall_ns");
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        int64_t ns = annotation_number(value_get(unrecorded, stage_name(stage)));
        trace->unrecorded_ns[stage] = ns == UNKNOWN || ns > LONGEST_STEP ? 0 : ns;
    }
}
