/*
 * Joins each device event to the runtime call that launched it, by the id that both carry:
 *
 *   host     cudaLaunchKernel (correlation 7)   cudaGraphLaunch (correlation 8)
 *   device          gemm (7)                           norm (8)  gemm (8)  add (8)
 *
 * torch_npu's tasks carry none. There, a flow starts at the launch and ends where the task starts.
 */
#include "trace/model/collection.h"

#include <stdlib.h>

static int compare_flow_ends(const void *left, const void *right) {
    const FlowEnd *a = left, *b = right;
    if (a->start != b->start) {
        return COMPARE(a->start, b->start);
    }
    return a->process != b->process ? COMPARE(a->process, b->process)
                                    : COMPARE(a->thread, b->thread);
}

static const FlowEnd *find_flow_end(const Collection *collection, const FlowEnd *place) {
    return bsearch(place, collection->flow_ends.items, collection->flow_ends.count, sizeof *place,
                   compare_flow_ends);
}

/** They are filed under a process of their own, but run on the trace's one device. */
static void add_npu_collectives(Collection *collection) {
    Trace *trace = collection->trace;
    VEC_EACH (collective, collection->npu_collectives) {
        const FlowEnd *end = find_flow_end(collection, &collective->place);
        if (end) {
            VEC_PUSH(&collection->arena, collection->correlations, end->correlation);
            VEC_PUSH(&trace->arena, trace->events,
                     (DeviceEvent){.start = collective->place.start,
                                   .duration = collective->duration,
                                   .name = collective->name,
                                   .launch = NO_LAUNCH,
                                   .step = NO_STEP,
                                   .kind = DEVICE_KERNEL});
        }
    }
}

/** The SDMA tasks that carry out a collective have no flow, and their time is counted in it. */
static void drop_parts_of_npu_collectives(Trace *trace) {
    int64_t collectives_end = INT64_MIN;
    size_t kept = 0;
    VEC_EACH (event, trace->events) {
        Str name = trace_name(trace, event->name);
        if (str_starts(name, NPU_COLLECTIVE_PREFIX) &&
            event->start + event->duration > collectives_end) {
            collectives_end = event->start + event->duration;
        }
        if (event->launch != NO_LAUNCH || event->start >= collectives_end ||
            !str_is(name, "SDMA")) {
            trace->events.items[kept++] = *event;
        }
    }
    trace->events.count = kept;
}

/** Gives torch_npu's tasks the correlation of the flow that ends where they start. */
static void follow_flows(Collection *collection) {
    if (!collection->flow_ends.count) {
        return;
    }
    VEC_SORT(collection->flow_ends, compare_flow_ends);
    VEC_EACH (task, collection->uncorrelated) {
        const FlowEnd *end = find_flow_end(collection, task);
        if (end) {
            collection->correlations.items[task->correlation] = end->correlation;
        }
    }
    add_npu_collectives(collection);
}

static int compare_correlations(const void *left, const void *right) {
    const RuntimeCall *a = left, *b = right;
    return a->correlation != b->correlation ? COMPARE(a->correlation, b->correlation)
                                            : COMPARE(a->time, b->time);
}

void join_sort_calls(Trace *trace) {
    VEC_SORT(trace->calls, compare_correlations);
}

uint32_t join_find_call(const Trace *trace, int64_t correlation) {
    size_t before = VEC_COUNT_LEADING(item, trace->calls, item->correlation < correlation);
    bool is_found = correlation != UNKNOWN && before < trace->calls.count &&
                    trace->calls.items[before].correlation == correlation;
    return is_found ? (uint32_t)before : NO_LAUNCH;
}

/** While a graph is captured, such a call is all that a trace has of its work. */
static bool is_named_as_launch(Str name) {
    return str_contains(name, "Launch") || str_contains(name, "Memcpy") ||
           str_contains(name, "Memset");
}

static int compare_call_order(const void *left, const void *right, void *calls) {
    uint32_t first = *(const uint32_t *)left, second = *(const uint32_t *)right;
    const RuntimeCall *a = (RuntimeCall *)calls + first, *b = (RuntimeCall *)calls + second;
    if (a->thread != b->thread) {
        return COMPARE(a->thread, b->thread);
    }
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(first, second);
}

/** Puts the calls in the order of threads and times, and returns the new index of each. */
static const uint32_t *reorder_calls(Arena *arena, RuntimeCalls calls) {
    uint32_t *order = NEW_ARRAY(arena, uint32_t, calls.count + 1);
    uint32_t *new_index = NEW_ARRAY(arena, uint32_t, calls.count + 1);
    for (uint32_t i = 0; i < calls.count; i++) {
        order[i] = i;
    }
    qsort_r(order, calls.count, sizeof *order, compare_call_order, calls.items);
    for (uint32_t i = 0; i < calls.count; i++) {
        new_index[order[i]] = i;
    }
    // In place, one cycle of the permutation at a time, since a copy would be large.
    for (uint32_t first = 0; first < calls.count; first++) {
        RuntimeCall displaced = calls.items[first];
        uint32_t at = first;
        for (uint32_t from; (from = order[at]) != first && from != at; at = from) {
            calls.items[at] = calls.items[from];
            order[at] = at;
        }
        calls.items[at] = displaced;
        order[at] = at;
    }
    return new_index;
}

/** By the index of its first call, whether an id is used by several processes. */
static const bool *find_shared_ids(Arena *arena, const Trace *trace) {
    bool *is_shared = NEW_ARRAY(arena, bool, trace->calls.count + 1);
    const RuntimeCall *calls = trace->calls.items;
    const Thread *threads = trace->threads.items;
    for (size_t i = 0, first = 0; trace->facts.has_shared_ids && i < trace->calls.count; i++) {
        first = calls[i].correlation == calls[first].correlation ? first : i;
        is_shared[first] |=
            threads[calls[i].thread].process != threads[calls[first].thread].process;
    }
    return is_shared;
}

/** A launch that names its kernel and has none yet, or a kernel that is not its launch's. */
typedef struct {
    NameId kernel;
    int64_t time;
    uint32_t index; ///< In Trace.calls, or in Trace.events.
} Unpaired;

static int compare_unpaired(const void *left, const void *right) {
    const Unpaired *a = left, *b = right;
    return a->kernel != b->kernel ? COMPARE(a->kernel, b->kernel) : COMPARE(a->time, b->time);
}

/**
 * ROCm may give a kernel the id of another launch, but its launches name their kernels. The two may
 * spell a name differently, so a kernel is a stray only if its launch also has the one it names.
 */
static void rejoin_strays(Arena *arena, Trace *trace) {
    RuntimeCall *calls = trace->calls.items;
    bool *has_its_kernel = NEW_ARRAY(arena, bool, trace->calls.count + 1);
    VEC_EACH (event, trace->events) {
        if (event->launch != NO_LAUNCH && calls[event->launch].kernel != NO_NAME) {
            has_its_kernel[event->launch] |= calls[event->launch].kernel == event->name;
        }
    }
    VEC(Unpaired) strays = {0}, launches = {0};
    for (uint32_t i = 0; i < trace->events.count; i++) {
        DeviceEvent *event = &trace->events.items[i];
        if (event->launch != NO_LAUNCH && has_its_kernel[event->launch] &&
            event->kind == DEVICE_KERNEL && !calls[event->launch].is_graph_replay &&
            calls[event->launch].kernel != event->name) {
            VEC_PUSH(arena, strays, (Unpaired){event->name, event->start, i});
            event->launch = NO_LAUNCH;
        }
    }
    for (uint32_t i = 0; strays.count && i < trace->calls.count; i++) {
        if (calls[i].kernel != NO_NAME && !calls[i].has_events) {
            VEC_PUSH(arena, launches, (Unpaired){calls[i].kernel, calls[i].time, i});
        }
    }
    VEC_SORT(strays, compare_unpaired);
    VEC_SORT(launches, compare_unpaired);
    size_t next = 0;
    VEC_EACH (stray, strays) {
        while (next < launches.count && launches.items[next].kernel < stray->kernel) {
            next++;
        }
        if (next < launches.count && compare_unpaired(&launches.items[next], stray) <= 0) {
            uint32_t launch = launches.items[next++].index;
            trace->events.items[stray->index].launch = launch;
            calls[launch].has_events = true;
        }
    }
}

void join_launches(Collection *collection) {
    Trace *trace = collection->trace;
    follow_flows(collection);
    join_sort_calls(trace);
    const bool *is_shared = find_shared_ids(&collection->arena, trace);
    for (size_t i = 0; i < trace->events.count; i++) {
        uint32_t call = join_find_call(trace, collection->correlations.items[i]);
        if (call != NO_LAUNCH && !is_shared[call]) {
            trace->events.items[i].launch = call;
            trace->calls.items[call].has_events = true;
        }
    }
    rejoin_strays(&collection->arena, trace);
    VEC_EACH (call, trace->calls) {
        call->is_launch = call->has_events || is_named_as_launch(trace_name(trace, call->name));
    }
    const uint32_t *new_index = reorder_calls(&collection->arena, trace->calls);
    VEC_EACH (event, trace->events) {
        event->launch = event->launch == NO_LAUNCH ? NO_LAUNCH : new_index[event->launch];
    }
    trace_sort_events(trace);
    if (collection->npu_collectives.count) {
        drop_parts_of_npu_collectives(trace);
    }
}
