#include "trace/model/build.h"

#include "trace/model/gaps.h"
#include "trace/model/join.h"
#include "trace/model/stacks.h"
#include "trace/model/steps.h"
#include "trace/read/read.h"

static bool load(Trace *trace, void (*progress)(size_t bytes), bool wants_launches, Error *error) {
    CLEANUP(collection_close) Collection collection;
    collection_open(&collection, trace);
    EventSink sink = {.take = collection_take, .context = &collection, .progress = progress};
    if (!trace_read(&trace->arena, trace->path, sink, &trace->facts, error)) {
        return false;
    }
    if (collection.absurd_events) {
        VEC_PUSH(&trace->arena, trace->facts.warnings,
                 format(&trace->arena, "events with a time that cannot be right are left out: %zu",
                        collection.absurd_events));
    }
    steps_choose(&collection);
    if (!trace->has_device && !wants_launches) {
        stacks_make_operators_work(&collection);
        steps_assign(&collection); // A last step lasts to the end of its whole operators.
        stacks_leave_own_time(&collection);
        return true;
    }
    join_launches(&collection);
    steps_assign(&collection);
    gaps_find(trace);
    stacks_assign(&collection);
    return true;
}

bool trace_load(Trace *trace, const char *path, void (*progress)(size_t bytes), Error *error) {
    trace_open(trace, path);
    return load(trace, progress, false, error);
}

bool trace_load_launches(Trace *trace, const char *path, void (*progress)(size_t bytes),
                         Error *error) {
    trace_open(trace, path);
    return load(trace, progress, true, error);
}
