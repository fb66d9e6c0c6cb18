// Keeps what the model needs of each event, in little memory, and then runs the passes.
#include "trace/model/load.h"

#include "trace/model/collection.h"
#include "trace/read/read.h"

/** A wrapper's file is /dev/null, which can be opened. Older traces use a name of ours. */
#define WRAPPER_FILE "/dev/null("
#define NAMED_WRAPPER_FILE "<patch-executor>("
/** The one function in the wrapper's file that is no wrapper. */
#define COMPILE_CHECK "): _our_compiling"
#define HELPER_FOLDER "<patch-executor>/"
/** A live capture ends with this empty range if no next call ended its last step. */
#define ADDRESS " at 0x"

/** With longer events, about 18 hours, the sums could overflow. */
static const int64_t LONGEST_EVENT = INT64_C(1) << 46;
static const int64_t LATEST_TIME = INT64_C(1) << 61;

static void collection_open(Collection *collection, Trace *trace) {
    *collection = (Collection){.trace = trace, .first_line = INT64_MAX};
    collection->thread_keys.arena = collection->device_keys.arena = &collection->arena;
    collection->signatures.arena = &collection->arena;
    collection->label_reader = label_reader_open(&collection->arena);
}

static void collection_close(Collection *collection) {
    label_reader_close(collection->label_reader);
    arena_free(&collection->arena);
}

uint32_t collection_thread_of(Collection *collection, const Event *event) {
    int64_t *key = collection->last_thread_key;
    if (collection->threads.count && key[0] == event->process && key[1] == event->thread) {
        return collection->last_thread;
    }
    key[0] = event->process;
    key[1] = event->thread;
    size_t number = map_add_copy(&collection->thread_keys, KEY_OF(collection->last_thread_key));
    if (number == collection->threads.count) {
        VEC_PUSH(&collection->arena, collection->threads,
                 (ThreadSpans){.last_wrapped_call = INT64_MIN});
        VEC_PUSH(&collection->trace->arena, collection->trace->threads,
                 (Thread){.process = event->process});
    }
    return collection->last_thread = (uint32_t)number;
}

static NameId optional_name(Trace *trace, Str name) {
    return name.len ? trace_add_name(trace, name) : NO_NAME;
}

static void add_span(Collection *collection, const Event *event, NameId name, SpanKind kind) {
    bool has_inputs = kind == SPAN_OPERATOR && event->input_dims.len;
    if (has_inputs) {
        Operator signature = {.name = name,
                              .dims = trace_add_name(collection->trace, event->input_dims),
                              .types = optional_name(collection->trace, event->input_types),
                              .strides = optional_name(collection->trace, event->input_strides),
                              .values = optional_name(collection->trace, event->input_values)};
        name = (uint32_t)map_add_copy(&collection->signatures, KEY_OF(signature));
    }
    uint32_t number = collection_thread_of(collection, event);
    ThreadSpans *thread = &collection->threads.items[number];
    VEC_PUSH(&collection->arena, thread->spans,
             (HostSpan){.start = event->start,
                        .end = event->start + event->duration,
                        .name = name,
                        .order = (uint32_t)thread->spans.count,
                        .kind = kind,
                        .has_inputs = has_inputs});
}

/** `<built-in method get of dict object at 0x7f12>` loses its address. */
static NameId add_frame_name(Trace *trace, Str name) {
    const char *space =
        name.len && name.data[name.len - 1] == '>' ? memrchr(name.data, ' ', name.len) : NULL;
    size_t kept = space ? (size_t)(space - name.data) : 0;
    char plain[512];
    if (kept < strlen(" at") || kept >= sizeof plain ||
        !str_starts(str_from(name, kept -= strlen(" at")), ADDRESS)) {
        return trace_add_name(trace, name);
    }
    memcpy(plain, name.data, kept);
    plain[kept] = '>';
    return trace_add_name(trace, (Str){plain, kept + 1});
}

static Label label_of(Collection *collection, NameId name, bool is_frame) {
    while (collection->labels_by_name.count <= name) {
        VEC_PUSH(&collection->arena, collection->labels_by_name, (KnownLabel){0});
    }
    KnownLabel *known = &collection->labels_by_name.items[name];
    if (!known->is_read) {
        Str text = trace_name(collection->trace, name);
        known->label = is_frame ? label_read_frame(collection->label_reader, text)
                                : label_read(collection->label_reader, text.data);
        known->is_read = true;
    }
    return known->label;
}

static void add_labelled(Collection *collection, const Event *event, NameId name, Label label) {
    Step step = {.label = name,
                 .stage = label.stage,
                 .requests = label.requests,
                 .batch = UNKNOWN_BATCH,
                 .thread = collection_thread_of(collection, event),
                 .start = event->start,
                 .end = event->start + event->duration};
    VEC_PUSH(&collection->arena, collection->labelled,
             (LabelledRange){.step = step, .writer = label.writer, .role = label.role});
}

static void take_wrapped_call(Collection *collection, const Event *event) {
    uint32_t number = collection_thread_of(collection, event);
    ThreadSpans *thread = &collection->threads.items[number];
    if (thread->last_wrapped_call < event->start) {
        thread->last_wrapped_call = event->start;
    }
}

static void take_frame(Collection *collection, const Event *event, Str text) {
    collection->trace->has_frames = true;
    if (str_starts(text, HELPER_FOLDER) || str_ends(text, COMPILE_CHECK)) {
        add_span(collection, event, trace_add_name(collection->trace, text), SPAN_HELPER);
        return;
    }
    if (str_starts(text, WRAPPER_FILE) || str_starts(text, NAMED_WRAPPER_FILE)) {
        add_span(collection, event, trace_add_name(collection->trace, text), SPAN_WRAPPER);
        take_wrapped_call(collection, event);
        return;
    }
    NameId name = add_frame_name(collection->trace, text);
    add_span(collection, event, name, str_starts(text, MODULE_PREFIX) ? SPAN_MODULE : SPAN_FRAME);
    Label label = label_of(collection, name, true);
    if (label.writer != NO_WRITER && event->kind == EVENT_FRAME) {
        add_labelled(collection, event, name, label);
    }
}

static Interval interval_of(const Event *event) {
    return (Interval){event->start, event->start + event->duration};
}

/** Some profilers write a step's label as an operator. */
static void take_operator_or_range(Collection *collection, const Event *event) {
    bool is_cut_short = str_is(event->name, CUT_SHORT_MARK);
    if (is_cut_short || str_is(event->name, NEXT_CALL_MARK)) {
        VEC_PUSH(&collection->arena, collection->end_marks,
                 (EndMark){event->start, collection_thread_of(collection, event), is_cut_short});
        if (!is_cut_short) {
            take_wrapped_call(collection, event);
        }
        return;
    }
    BatchMark mark;
    if (batch_mark_read(event->name, &mark)) {
        mark.time = event->start;
        mark.thread = collection_thread_of(collection, event);
        VEC_PUSH(&collection->arena, collection->batch_marks, mark);
        return;
    }
    if (str_is(event->name, "garbage collection")) {
        VEC_PUSH(&collection->trace->arena, collection->trace->collections, interval_of(event));
    }
    if (str_starts(event->name, "gloo:")) {
        VEC_PUSH(&collection->trace->arena, collection->trace->host_collectives,
                 interval_of(event));
    }
    NameId name = trace_add_name(collection->trace, event->name);
    Label label = label_of(collection, name, false);
    if (label.writer == NO_WRITER) {
        add_span(collection, event, name, event->kind == EVENT_RANGE ? SPAN_RANGE : SPAN_OPERATOR);
    } else {
        add_labelled(collection, event, name, label);
    }
}

static FlowEnd flow_end_at(const Event *event, int64_t correlation) {
    return (FlowEnd){.process = event->process,
                     .thread = event->thread,
                     .start = event->start,
                     .correlation = correlation};
}

static void take_device_event(Collection *collection, const Event *event, DeviceEventKind kind) {
    Trace *trace = collection->trace;
    size_t device = map_add_copy(&collection->device_keys, KEY_OF(event->process));
    if (event->correlation == UNKNOWN) {
        VEC_PUSH(&collection->arena, collection->uncorrelated,
                 flow_end_at(event, (int64_t)trace->events.count));
    }
    VEC_PUSH(&collection->arena, collection->correlations, event->correlation);
    VEC_PUSH(&trace->arena, trace->events,
             (DeviceEvent){.start = event->start,
                           .duration = event->duration,
                           .name = trace_add_name(trace, event->name),
                           .launch = NO_LAUNCH,
                           .step = NO_STEP,
                           .stream = (uint32_t)event->thread,
                           .graph_node = event->graph_node,
                           .grid = optional_name(trace, event->collective.len ? event->collective
                                                                              : event->grid),
                           .names_collective = event->collective.len > 0,
                           .is_whole_graph = event->is_whole_graph,
                           .device = (uint16_t)device,
                           .kind = kind});
    trace->has_device = true;
}

/** `hcom_allReduce__868_0_1` loses its serial numbers, so that the calls add up. */
static void take_npu_collective(Collection *collection, const Event *event) {
    size_t numbers = str_find(event->name, 0, str("__"));
    Str name = {event->name.data, numbers == NOT_FOUND ? event->name.len : numbers};
    VEC_PUSH(&collection->arena, collection->npu_collectives,
             (NpuCollective){.place = flow_end_at(event, UNKNOWN),
                             .duration = event->duration,
                             .name = trace_add_name(collection->trace, name)});
}

static void take_call(Collection *collection, const Event *event) {
    Trace *trace = collection->trace;
    VEC_PUSH(
        &trace->arena, trace->calls,
        (RuntimeCall){.correlation = event->correlation,
                      .time = event->start,
                      .duration = event->has_duration && event->duration > 0 ? event->duration : 0,
                      .thread = collection_thread_of(collection, event),
                      .name = trace_add_name(trace, event->name),
                      .kernel = optional_name(trace, event->kernel),
                      .is_graph_replay = str_contains(event->name, "GraphLaunch")});
}

static void take_lasting(Collection *collection, const Event *event) {
    switch (event->kind) {
    case EVENT_KERNEL:
        take_device_event(collection, event, DEVICE_KERNEL);
        break;
    case EVENT_MEMCPY:
        take_device_event(collection, event, DEVICE_MEMCPY);
        break;
    case EVENT_MEMSET:
        take_device_event(collection, event, DEVICE_MEMSET);
        break;
    case EVENT_FRAME:
        take_frame(collection, event, event->name);
        break;
    case EVENT_OPERATOR:
    case EVENT_RANGE:
        if (event->call_site.len) {
            take_frame(collection, event, event->call_site);
        }
        take_operator_or_range(collection, event);
        break;
    case EVENT_OVERHEAD:
        // Loading a kernel lazily is called overhead too, but happens without the profiler.
        if (str_contains(event->name, "Loading")) {
            VEC_PUSH(&collection->trace->arena, collection->trace->loadings, interval_of(event));
        } else {
            VEC_PUSH(&collection->trace->arena, collection->trace->overheads, interval_of(event));
        }
        break;
    case EVENT_OTHER:
        take_npu_collective(collection, event);
        break;
    default:
        break;
    }
}

static void collection_take(void *context, const Event *event) {
    Collection *collection = context;
    bool is_other = event->kind == EVENT_OTHER && !str_starts(event->name, NPU_COLLECTIVE_PREFIX);
    if (!event->has_start || is_other || event->kind == EVENT_METADATA) {
        return;
    }
    if (event->start > LATEST_TIME || event->start < -LATEST_TIME ||
        (event->has_duration && event->duration > LONGEST_EVENT)) {
        collection->absurd_events++;
    } else if (event->kind == EVENT_RUNTIME_CALL || event->kind == EVENT_FLOW_START) {
        take_call(collection, event);
    } else if (event->kind == EVENT_FLOW_END) {
        VEC_PUSH(&collection->arena, collection->flow_ends, flow_end_at(event, event->correlation));
    } else if (event->has_duration && event->duration >= 0) {
        take_lasting(collection, event);
    }
}

static void warn_of_absurd_events(const Collection *collection) {
    Trace *trace = collection->trace;
    if (collection->absurd_events) {
        VEC_PUSH(&trace->arena, trace->facts.warnings,
                 format(&trace->arena, "events with a time that cannot be right are left out: %zu",
                        collection->absurd_events));
    }
}

static void find_gaps(Trace *trace) {
    AUTO_ARENA scratch = {0};
    BusyTime busy = {.arena = &scratch};
    for (uint32_t i = 0; i < trace->events.count; i++) {
        const DeviceEvent *event = &trace->events.items[i];
        int64_t idle =
            trace_recorded_before(trace, event->start, busy_time_add(&busy, event).idle_ns);
        if (idle) {
            VEC_PUSH(&trace->arena, trace->gaps, (Gap){.duration = idle, .next_event = i});
        }
    }
}

static bool load(Trace *trace, void (*progress)(size_t bytes), bool wants_launches, Error *error) {
    CLEANUP(collection_close) Collection collection;
    collection_open(&collection, trace);
    Buffer annotations = {.arena = &collection.arena};
    EventSink sink = {.take = collection_take,
                      .annotations = &annotations,
                      .context = &collection,
                      .progress = progress,
                      .only_pid = trace->pid == UNKNOWN ? 0 : trace->pid};
    if (!trace_read(&trace->arena, trace->path, sink, &trace->facts, error)) {
        return false;
    }
    warn_of_absurd_events(&collection);
    annotations_read(&collection, buffer_str(&annotations));
    watch_read(&collection);
    bool operators_are_events = !trace->has_device && !wants_launches;
    losses_cut_overruns(&collection);
    join_launches(&collection);
    stacks_make(&collection, operators_are_events);
    steps_make(&collection);
    batches_give_out(&collection);
    if (operators_are_events) {
        stacks_leave_own_time(&collection); // Only now: a last step lasts to its operators' end.
    }
    if (!wants_launches) { // A reference trace lends its stacks as the profiler gave them.
        lines_give_out(&collection);
        graph_notes_give_out(&collection);
    }
    lines_remove_step(&collection);
    losses_leave_out_steps(&collection);
    find_gaps(trace);
    return true;
}

bool trace_load(Trace *trace, TraceSource source, void (*progress)(size_t bytes), Error *error) {
    trace_open(trace, source.path);
    trace->pid = source.pid;
    trace->skipped_paths = source.skipped_paths;
    bool ok = load(trace, progress, false, error);
    if (source.pid != UNKNOWN) {
        trace->facts.rank = UNKNOWN; // One in the file's name cannot be that of each process.
    }
    if (source.warning) {
        VEC_PUSH(&trace->arena, trace->facts.warnings, source.warning);
    }
    return ok;
}

static void take_label(void *context, const Event *event) {
    Collection *collection = context;
    NameId name = trace_add_name(collection->trace, event->name);
    if (event->has_duration && label_of(collection, name, false).writer != NO_WRITER) {
        collection_thread_of(collection, event);
    }
}

static int compare_threads(const void *left, const void *right) {
    const Thread *a = left, *b = right;
    return COMPARE(a->process, b->process);
}

/** Numbers the processes that have labels, in order. */
static bool find_stepping(NsightReader *reader, Map *pids, Error *error) {
    CLEANUP(trace_free) Trace trace;
    trace_open(&trace, reader->export.path);
    CLEANUP(collection_close) Collection collection;
    collection_open(&collection, &trace);
    bool ok = !nsight_export_has(&reader->export, "StringIds") ||
              nsight_read_part(reader, NSIGHT_RANGES, take_label, &collection, error);
    VEC_SORT(trace.threads, compare_threads);
    VEC_EACH (thread, trace.threads) {
        map_add_copy(pids, KEY_OF(thread->process));
    }
    return ok;
}

bool trace_list_sources(Arena *arena, const char *path, TraceSources *sources, Error *error) {
    CLEANUP(nsight_close) NsightReader reader = {0};
    Map stepping = {.arena = arena};
    if (!same(path, "-") && nsight_is_meant(path) &&
        !(nsight_open(arena, path, &reader, error) && find_stepping(&reader, &stepping, error))) {
        return false;
    }
    if (stepping.keys.count < 2) {
        VEC_PUSH(arena, *sources, (TraceSource){.path = path, .pid = UNKNOWN});
        return true;
    }
    VEC_EACH (key, stepping.keys) {
        VEC_PUSH(arena, *sources, (TraceSource){.path = path});
        memcpy(&VEC_LAST(*sources)->pid, key->data, key->len);
    }
    Pids working = {0};
    bool ok = nsight_list_pids(&reader, &working, error);
    Buffer others = {.arena = arena};
    VEC_EACH (pid, working) {
        if (!map_has(&stepping, KEY_OF(*pid))) {
            buffer_format(&others, "%s pid %lld", others.len ? "," : "", (long long)*pid);
        }
    }
    if (others.len) {
        VEC_LAST(*sources)->warning =
            format(arena, "the kernels of processes without steps are in no report:%s",
                   buffer_str(&others).data);
    }
    return ok;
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

static void take_accepted_call(void *context, const Event *taken) {
    const PartialLoad *part = context;
    if (part->filter.accepts(part->filter.context, taken)) {
        collection_take(part->collection, taken);
    }
}

static void take_event_of_accepted_call(void *context, const Event *taken) {
    const PartialLoad *part = context;
    Trace *trace = part->collection->trace;
    Event event = *taken;
    uint32_t launch = join_find_call(trace, event.correlation);
    if (launch == NO_LAUNCH) {
        return;
    }
    event.has_duration = true; // An untimed kernel still has its place in the order of launches.
    size_t index = trace->events.count;
    collection_take(part->collection, &event);
    part->collection->correlations.count = 0; // They are kept only for a later join.
    if (index < trace->events.count) {
        DeviceEvent *added = &trace->events.items[index];
        added->launch = launch;
        trace->calls.items[launch].has_events = true;
        added->is_untimed = !taken->has_duration;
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
    join_sort_calls(trace);
    bool ok = nsight_read_part(reader, NSIGHT_WORK, take_event_of_accepted_call, &part, error);
    warn_of_absurd_events(&collection);
    return ok;
}
