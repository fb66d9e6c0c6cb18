#include "trace/model/build.h"

#include "trace/model/gaps.h"
#include "trace/model/join.h"
#include "trace/model/stacks.h"
#include "trace/model/steps.h"
#include "trace/read/read.h"

static void warn_of_absurd_events(const Collection *collection) {
    Trace *trace = collection->trace;
    if (collection->absurd_events) {
        VEC_PUSH(&trace->arena, trace->facts.warnings,
                 format(&trace->arena, "events with a time that cannot be right are left out: %zu",
                        collection->absurd_events));
    }
}

static bool load(Trace *trace, void (*progress)(size_t bytes), bool wants_launches, Error *error) {
    CLEANUP(collection_close) Collection collection;
    collection_open(&collection, trace);
    EventSink sink = {.take = collection_take, .context = &collection, .progress = progress};
    if (!trace_read(&trace->arena, trace->path, sink, &trace->facts, error)) {
        return false;
    }
    warn_of_absurd_events(&collection);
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

typedef struct {
    Collection *collection;
    CallFilter filter;
} PartialLoad;

static void take_accepted_call(void *context, const NsightEvent *taken) {
    const PartialLoad *part = context;
    if (part->filter.accepts(part->filter.context, &taken->event)) {
        collection_take(part->collection, &taken->event);
    }
}

static void take_work_of_accepted_call(void *context, const NsightEvent *taken) {
    const PartialLoad *part = context;
    Trace *trace = part->collection->trace;
    Event event = taken->event;
    uint32_t launch = join_find_call(part->collection, event.correlation);
    if (launch == NO_LAUNCH) {
        return;
    }
    event.has_duration = true; // An untimed kernel still has its place in the order of launches.
    size_t index = trace->work.count;
    collection_take(part->collection, &event);
    part->collection->correlations.count = 0; // They are kept only for a later join.
    if (index < trace->work.count) {
        Work *work = &trace->work.items[index];
        work->launch = launch;
        part->collection->calls.items[launch].has_work = true;
        work->is_untimed = !taken->event.has_duration;
        work->is_whole_graph = taken->is_whole_graph;
        work->graph_node = taken->graph_node;
    }
}

bool trace_load_nsight_launches(Trace *trace, NsightReader *reader, CallFilter filter,
                                Error *error) {
    trace_open(trace, reader->export.path);
    CLEANUP(collection_close) Collection collection;
    collection_open(&collection, trace);
    PartialLoad part = {.collection = &collection, .filter = filter};
    if (!nsight_read_part(reader, NSIGHT_CALLS, take_accepted_call, &part, error)) {
        return false;
    }
    join_sort_calls(&collection);
    bool ok = nsight_read_part(reader, NSIGHT_WORK, take_work_of_accepted_call, &part, error);
    warn_of_absurd_events(&collection);
    trace->launches = collection.calls;
    arena_adopt(&trace->arena, &collection.arena);
    return ok;
}
