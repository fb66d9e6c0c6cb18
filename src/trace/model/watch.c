/*
 * Reads what only the trace of a watch has; docs/capture-protocol.md has the format. Its steps and
 * its ranges are on tracks of their own, as they do not nest with the sampled stacks.
 */
#include "trace/model/collection.h"

/** About 18 hours, as for any event. */
static const int64_t LONGEST_TIME = INT64_C(1) << 46;

static const char *const ROLE_NAMES[PROCESS_ROLE_COUNT] = {[PROCESS_WORKER] = "worker",
                                                           [PROCESS_SCHEDULER] = "scheduler",
                                                           [PROCESS_FRONTEND] = "frontend"};

const char *process_role_name(ProcessRole role) {
    return ROLE_NAMES[role];
}

static int64_t time_in(const Value *map, const char *key) {
    int64_t ns = annotation_number(value_get(map, key));
    return ns > LONGEST_TIME ? UNKNOWN : ns;
}

static Intervals *list_for(Trace *trace, const HostSpan *span) {
    Str name = span->kind == SPAN_RANGE ? trace_name(trace, span->name) : str("");
    return str_is(name, "short switch interval") ? &trace->watch->short_slices
           : str_is(name, "queued")              ? &trace->watch->queued
           : str_is(name, "throttled")           ? &trace->watch->throttled
                                                 : NULL;
}

static void take_ranges(Trace *trace, ThreadSpans *thread) {
    size_t kept = 0;
    VEC_EACH (span, thread->spans) {
        Intervals *list = list_for(trace, span);
        if (list) {
            VEC_PUSH(&trace->arena, *list, (Interval){span->start, span->end});
        } else {
            thread->spans.items[kept++] = *span;
        }
    }
    thread->spans.count = kept;
}

static uint32_t thread_with_id(Collection *collection, const Value *id) {
    Event event = {.process = collection->trace->facts.origin.process,
                   .thread = annotation_number(id)};
    return collection_thread_of(collection, &event);
}

static void read_threads(Collection *collection, const Value *facts) {
    Trace *trace = collection->trace;
    Values threads = value_items(facts, "threads");
    VEC_EACH (thread, threads) {
        const char *name = value_text(thread, "name");
        VEC_PUSH(&trace->arena, trace->watch->threads,
                 (WatchedThread){.thread = thread_with_id(collection, value_get(thread, "id")),
                                 .name = name ? str_copy(&trace->arena, str(name)) : NULL,
                                 .cpu_ns = time_in(thread, "own_interval_cpu_ns"),
                                 .queued_ns = time_in(thread, "own_interval_queued_ns")});
    }
}

static int64_t number_in(const Value *map, const char *key, int64_t largest) {
    int64_t number = annotation_number(value_get(map, key));
    return number > largest ? UNKNOWN : number;
}

static void read_gpus(Trace *trace, const Value *facts) {
    Values devices = value_items(facts, "devices");
    VEC_EACH (device, devices) {
        WatchedGpu gpu = {.index = number_in(device, "index", INT32_MAX),
                          .busy_percent = number_in(device, "busy_percent", 100),
                          .max_mhz = number_in(device, "max_mhz", INT32_MAX),
                          .readings = number_in(device, "readings", INT32_MAX),
                          .throttled_mhz = number_in(device, "throttled_mhz", INT32_MAX)};
        gpu.throttled_readings = number_in(device, "throttled_readings", gpu.readings);
        Values reasons = value_items(device, "reasons");
        VEC_EACH (reason, reasons) {
            if (reason->text) {
                VEC_PUSH(&trace->arena, gpu.reasons, str_copy(&trace->arena, str(reason->text)));
            }
        }
        VEC_PUSH(&trace->arena, trace->watch->gpus, gpu);
    }
}

void watch_read(Collection *collection) {
    Trace *trace = collection->trace;
    const Value *facts = value_get(collection->annotations, "watch");
    int64_t start = time_in(facts, "start_ns"), end = time_in(facts, "end_ns");
    if (start == UNKNOWN || end <= start || trace->has_device) {
        return;
    }
    Watch *watch = trace->watch = NEW(&trace->arena, Watch);
    const char *role = value_text(facts, "role");
    for (ProcessRole each = 0; role && each < PROCESS_ROLE_COUNT; each++) {
        watch->role = same(role, ROLE_NAMES[each]) ? each : watch->role;
    }
    if (watch->role != PROCESS_WORKER) {
        trace->facts.rank = UNKNOWN;
    }
    watch->time = (Interval){start, end};
    watch->thread = thread_with_id(collection, value_get(facts, "thread"));
    watch->own_interval_ns = time_in(facts, "own_interval_ns");
    watch->cores = annotation_number(value_get(facts, "cores"));
    read_threads(collection, facts);
    read_gpus(trace, facts);
    VEC_EACH (thread, collection->threads) {
        take_ranges(trace, thread);
    }
    // Without a label there was no step, though a step function may be in some samples.
    size_t kept = 0;
    VEC_EACH (range, collection->labelled) {
        if (range->writer != FUNCTION_WRITER) {
            range->step.thread = watch->thread;
            collection->labelled.items[kept++] = *range;
        }
    }
    collection->labelled.count = kept;
    VEC_EACH (mark, collection->batch_marks) {
        mark->thread = watch->thread;
    }
}
