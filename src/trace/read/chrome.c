/**
 * Passes a trace's items on, and tells what is wrong with it. Damage does not end the reading: in
 *
 *   [{"ph": "X", "name": "a"}, {"ph": "X", "na<zero bytes>{"ph": "X", "name": "c"}]
 *
 * the reader skips to the next `{` at which a whole event starts, so the sink gets `a` and `c`. The
 * skipped bytes show the cause: a run of zeros is a hole in the file, and a second `"traceEvents"`
 * means that two processes wrote it.
 */
#include "trace/read/chrome.h"

#include "base/text.h"
#include "trace/read/decimal.h"

#include <errno.h>

#define REPAIR "`patch-executor trace repair IN -o OUT` saves the events that are whole"

/** What is wrong or missing in a trace that can still be read. */
typedef struct {
    struct {
        size_t count;
        size_t first_offset;
    } faults[FAULT_KIND_COUNT];
    size_t events, negative_durations, untimed_work;
    bool has_frames, has_operators, has_calls, has_device_work;
    int64_t device; ///< That of the first device work.
} Diagnostics;

static const char *const FAULT_CAUSES[FAULT_KIND_COUNT] = {
    [FAULT_ODD_BYTES] =
        "some names have control bytes or invalid UTF-8, which strict JSON readers reject",
    [FAULT_QUOTE] = "the profiler did not escape a quote in a name",
    [FAULT_BACKSLASH] = "the profiler did not escape a backslash in a name",
    [FAULT_BARE_WORD] = "the profiler wrote a bare inf, NaN or N/A, which JSON does not have",
    [FAULT_NO_VALUE] = "the profiler left a value missing",
    [FAULT_LAST_COMMA] = "the profiler wrote a comma before a closing bracket",
};

static void count_event(Diagnostics *diagnostics, const Event *event) {
    diagnostics->events++;
    diagnostics->negative_durations += event->has_duration && event->duration < 0;
    diagnostics->has_operators |= event->kind == EVENT_OPERATOR;
    diagnostics->has_frames |= event->kind == EVENT_FRAME;
    diagnostics->has_calls |= event->kind == EVENT_RUNTIME_CALL;
    if (event_is_device_work(event)) {
        diagnostics->device = diagnostics->has_device_work ? diagnostics->device : event->process;
        diagnostics->has_device_work = true;
        diagnostics->untimed_work += !event->has_start || !event->has_duration;
    }
}

/** Takes note of an item that was just read from `window`. */
static void diagnostics_add(Diagnostics *diagnostics, const ChromeItem *item,
                            const Window *window) {
    for (size_t i = 0; i < item->fault_count; i++) {
        const Fault *fault = &item->faults[i];
        if (diagnostics->faults[fault->kind].count++ == 0) {
            diagnostics->faults[fault->kind].first_offset = window_offset(window, fault->text.data);
        }
    }
    if (item->kind == ITEM_EVENT) {
        count_event(diagnostics, &item->event);
    }
}

/** The one most telling thing that the trace lacks, or NULL. */
static const char *what_is_missing(const Diagnostics *diagnostics) {
    if (!diagnostics->events) {
        return "the trace is empty: it has no events";
    }
    bool has_work =
        diagnostics->has_device_work || diagnostics->has_calls || diagnostics->has_operators;
    if (has_work) {
        return NULL;
    }
    return diagnostics->has_frames ? "the trace has no operators, only Python frames"
                                   : "the trace has no operators";
}

/** Adds the warnings and sets `is_invalid`. What is missing counts only if the trace `is_whole`. */
static void diagnostics_report(const Diagnostics *diagnostics, bool is_whole, Arena *arena,
                               TraceFacts *facts) {
    for (FaultKind kind = 0; kind < FAULT_KIND_COUNT; kind++) {
        size_t count = diagnostics->faults[kind].count;
        const char *warning = FAULT_CAUSES[kind];
        if (count && kind != FAULT_ODD_BYTES) {
            facts->is_invalid = true;
            warning = format(arena, "%s (%s near byte %zu)", warning,
                             count == 1 ? "once," : format(arena, "%zu times, first", count),
                             diagnostics->faults[kind].first_offset);
        }
        if (count) {
            VEC_PUSH(arena, facts->warnings, warning);
        }
    }
    size_t negative = diagnostics->negative_durations;
    if (negative) {
        VEC_PUSH(arena, facts->warnings,
                 format(arena, "%zu %s a negative duration, which no sum includes", negative,
                        negative == 1 ? "event has" : "events have"));
    }
    if (diagnostics->untimed_work) {
        VEC_PUSH(
            arena, facts->warnings,
            format(arena, "device work whose ts or dur is missing or unusable is in no sum: %zu %s",
                   diagnostics->untimed_work, diagnostics->untimed_work == 1 ? "event" : "events"));
    }
    const char *missing = is_whole && !facts->origin.is_watch ? what_is_missing(diagnostics) : NULL;
    if (missing) {
        VEC_PUSH(arena, facts->warnings, missing);
    }
}

typedef struct {
    int64_t id;
    const char *name;
    int64_t sm_count;
} Device;

typedef struct {
    ItemReader reader;
    ItemSink sink;
    TraceFacts *facts;
    Diagnostics diagnostics;
    bool is_trace; ///< It starts like one, whatever comes after.
    bool is_bare_array, is_in_distributed_info, is_in_device_properties;
    bool has_schema, is_rocprof;
    VEC(Device) devices;
    bool saw_events, has_closed;
    bool is_damaged, has_hole, has_two_documents, has_broken_annotations;
    size_t damage_offset;
    int64_t base_time; ///< What the events' times count from.
    Origin of_frames, of_watch;
    bool is_in_watch;
} Document;

static void note_opening(Document *document, const ChromeItem *item) {
    bool opens_events = item->opens_events;
    document->has_two_documents |= opens_events && document->saw_events;
    document->saw_events |= opens_events;
    document->is_bare_array |= opens_events && item->depth == 0;
    document->is_in_distributed_info = str_is(item->key, "distributedInfo");
    document->is_in_device_properties = str_is(item->key, "deviceProperties");
    if (!document->is_trace) {
        document->is_rocprof = str_is(item->key, "rocprofiler-sdk-tool");
        document->facts->is_execution_trace = document->has_schema && str_is(item->key, "nodes");
    }
    // By Kineto's first keys, a trace is known even if it ends before its events.
    document->is_trace |= (opens_events && item->depth) || document->is_in_device_properties;
}

/** Takes an item of `deviceProperties`, such as `{"id": 0, "name": "NVIDIA H200"}`. */
static void note_device(Document *document, const char *at) {
    enum { MOST_DEVICES = 1024 };
    ItemReader *reader = &document->reader;
    if (*at != '{' || document->devices.count == MOST_DEVICES) {
        return;
    }
    Scanner scanner = {.arena = &reader->scratch, .end = reader->window.end};
    Device device = {.id = UNKNOWN, .name = ""};
    for (at = scan_open(&scanner, at); at && *at != '}'; at = scan_next(&scanner, at, '}')) {
        Token key, value;
        at = scan_key(&scanner, at, &key);
        at = at ? scan_value(&scanner, at, &value) : NULL;
        if (!at) {
            return;
        }
        if (str_is(key.text, "id")) {
            decimal_read(value.text, 0, &device.id);
        } else if (str_is(key.text, "numSms")) {
            decimal_read(value.text, 0, &device.sm_count);
        } else if (str_is(key.text, "name") && value.is_string) {
            device.name = str_copy(reader->window.arena, token_text(&reader->scratch, value));
        }
    }
    VEC_PUSH(reader->window.arena, document->devices, device);
    document->facts->lists_devices = true;
}

/** ROCm numbers its devices otherwise in the events, which does not matter if all are alike. */
static const Device *working_device(const Document *document) {
    bool are_alike = true;
    VEC_EACH (device, document->devices) {
        if (device->id == document->diagnostics.device) {
            return device;
        }
        are_alike &= same(device->name, document->devices.items[0].name);
    }
    return are_alike && document->devices.count ? &document->devices.items[0] : NULL;
}

static void note_value(Document *document, const ChromeItem *item) {
    TraceFacts *facts = document->facts;
    Str text = item->value.text;
    int64_t number;
    if (item->depth == 1 && str_is(item->key, "with_stack")) {
        facts->asked_for_stacks = str_among(text, "1 true");
    } else if (item->depth == 1 && str_is(item->key, "baseTimeNanoseconds") &&
               decimal_read(text, 0, &number)) {
        document->base_time = number;
    } else if (item->depth == 1 && str_is(item->key, "schema")) {
        document->has_schema = true;
    } else if (item->depth == 2 && document->is_in_device_properties) {
        note_device(document, item->text.data);
    } else if (item->depth == 2 && document->is_in_distributed_info && str_to_int(text, &number) &&
               number >= 0) {
        if (str_is(item->key, "rank")) {
            facts->rank = number;
        } else if (str_is(item->key, "world_size")) {
            facts->world_size = number;
        }
    }
}

static void note_event(Document *document, const Event *event) {
    bool is_frame = event->kind == EVENT_FRAME;
    bool is_on_host = is_frame || event->kind == EVENT_OPERATOR || event->kind == EVENT_RANGE;
    if (!is_on_host || !event->has_start || !event->has_duration || event->duration <= 0) {
        return;
    }
    Origin *origin = is_frame ? &document->of_frames : &document->facts->origin;
    int64_t end = event->start + event->duration;
    if (origin->start == origin->end) {
        *origin = (Origin){.process = event->process, .start = event->start, .end = end};
    }
    origin->start = event->start < origin->start ? event->start : origin->start;
    origin->end = end > origin->end ? end : origin->end;
}

/** A watch of an idle process has few events, so its own account of its time is taken. */
static void note_annotation(Document *document, const ChromeItem *item) {
    if (item->depth == 2) {
        document->is_in_watch = item->kind == ITEM_OPENING && str_is(item->key, "watch");
    } else if (item->depth == 3 && item->kind == ITEM_VALUE && document->is_in_watch) {
        if (str_is(item->key, "start_ns")) {
            decimal_read(item->value.text, 0, &document->of_watch.start);
        } else if (str_is(item->key, "end_ns")) {
            decimal_read(item->value.text, 0, &document->of_watch.end);
        }
    }
}

static Origin find_origin(const Document *document) {
    Origin origin = document->facts->origin, watch = document->of_watch;
    origin = origin.start < origin.end ? origin : document->of_frames;
    if (watch.start < watch.end) {
        return (Origin){origin.process, watch.start, watch.end, .is_watch = true};
    }
    return origin;
}

static void add_base_time(Origin *origin, int64_t base_time) {
    if (__builtin_add_overflow(origin->start, base_time, &origin->start) ||
        __builtin_add_overflow(origin->end, base_time, &origin->end)) {
        *origin = (Origin){0};
    }
}

static void take_item(Document *document, const ChromeItem *item) {
    if (item->kind == ITEM_EVENT) {
        document->is_trace |= item->has_phase || item->event.kind != EVENT_OTHER;
        note_event(document, &item->event);
    } else if (item->is_annotation) {
        note_annotation(document, item);
    } else if (item->kind == ITEM_OPENING) {
        note_opening(document, item);
    } else if (item->kind == ITEM_VALUE) {
        note_value(document, item);
    }
    diagnostics_add(&document->diagnostics, item, &document->reader.window);
    document->sink.take(document->sink.context, item);
}

/** What the window holds, which is at least `least` bytes unless the stream ends first. */
static Str look_ahead(Window *window, size_t least) {
    while ((size_t)(window->end - window->at) < least && window_extend(window)) {
    }
    return (Str){window->at, (size_t)(window->end - window->at)};
}

/** Passes white space, and tells whether anything follows. */
static bool has_more(Window *window) {
    do {
        window->at = scan_space(window->at);
    } while (window->at == window->end && window_extend(window));
    return window->at < window->end;
}

/** Notes what the damaged bytes at the front of `text` tell of their cause. */
static void note_cause_of_damage(Document *document, Str text) {
    if (scan_is_hole(text)) {
        document->has_hole = true;
    } else if (str_starts(text, "\"traceEvents\"")) {
        document->has_two_documents |= document->saw_events;
        document->saw_events = document->is_trace = true;
    } else if (str_starts(text, "\"traceName\"")) { // Among Kineto's last keys.
        document->has_two_documents |= document->has_closed;
    }
}

/** Moves to the next whole event, as if it stood in the array of events. False if there is none. */
static bool resynchronize(Document *document) {
    ItemReader *reader = &document->reader;
    reader->depth = document->is_bare_array ? 1 : 2;
    reader->scanner.closers[0] = '}';
    reader->scanner.closers[reader->depth - 1] = ']';
    reader->is_in_events = true;
    reader->is_in_annotations = false;
    reader->needs_comma = false;
    for (Str text; (text = look_ahead(&reader->window, SHORTEST_HOLE)).len; reader->window.at++) {
        note_cause_of_damage(document, text);
        if (text.data[0] == '{' && item_is_at_event(reader)) {
            document->has_two_documents |= document->has_closed;
            document->saw_events = true;
            return true;
        }
    }
    return false;
}

static void note_damage(Document *document, const char *at) {
    if (!document->is_damaged) {
        document->is_damaged = true;
        document->damage_offset = window_offset(&document->reader.window, at);
    }
}

/** Reads all that can be read. Returns what stopped it, or ITEM_READ at the stream's end. */
static ItemOutcome read_items(Document *document) {
    ItemReader *reader = &document->reader;
    Window *window = &reader->window;
    for (;;) {
        ChromeItem item;
        ItemOutcome outcome = item_read(reader, &item);
        if (outcome == ITEM_READ) {
            take_item(document, &item);
            if (document->is_rocprof || document->facts->is_execution_trace) {
                return ITEM_READ;
            }
            if (reader->depth) {
                continue;
            }
            document->has_closed = true;
            if (!has_more(window)) {
                return ITEM_READ;
            }
            note_damage(document, window->at);
        } else if (reader->is_in_annotations && document->saw_events) {
            // They come last, so the events are whole. The rest is read for gzip's checksum.
            document->has_broken_annotations = true;
            do {
                window->at = window->end;
            } while (window_extend(window));
            return ITEM_READ;
        } else if (outcome == ITEM_DAMAGED) {
            note_damage(document, reader->scanner.failed_at);
        } else {
            return outcome;
        }
        // Only a hole at the very start can hide that a file is a trace.
        if (!document->is_trace && document->damage_offset == 0) {
            note_cause_of_damage(document, look_ahead(window, SHORTEST_HOLE));
        }
        if ((!document->is_trace && !document->has_hole) || !resynchronize(document)) {
            return ITEM_DAMAGED;
        }
    }
}

/** Sets the error for a trace with only a part of its content, and tells whether it is one. */
static bool explain_break(const Document *document, ItemOutcome outcome, Error *error) {
    SourceEnd end = document->reader.window.source->end;
    size_t offset = document->damage_offset;
    if (document->has_two_documents) {
        error_set(error, "let one rank write it (rank-guard), or give each its own file (window)",
                  "the file holds parts of two traces, as when several ranks write it at once");
    } else if (end == SOURCE_DAMAGED) {
        error_set(error, "copy or capture it again; " REPAIR, "the gzip data is damaged");
    } else if (document->has_hole) {
        error_set(error, "look for a crash or a second writer; " REPAIR,
                  "the trace is damaged near byte %zu, and has a hole of zero bytes", offset);
    } else if (document->is_damaged) {
        error_set(error, REPAIR, "the trace is damaged near byte %zu%s", offset,
                  document->has_closed && outcome != ITEM_READ ? ", or goes on after its end" : "");
    } else if (outcome == ITEM_CUT_SHORT || end == SOURCE_CUT_SHORT) {
        error_set(error,
                  "let the process finish its export before it is stopped, and check for a full "
                  "disk; " REPAIR,
                  "the trace is cut short");
    } else if (end == SOURCE_OVERLONG) {
        error_set(error, "look for a second writer; " REPAIR,
                  "the file is damaged: other bytes follow its gzip data");
    } else {
        return false;
    }
    return true;
}

static ChromeOutcome conclude(Document *document, ItemOutcome outcome, const char *path,
                              Error *error) {
    const Window *window = &document->reader.window;
    SourceEnd end = window->source->end;
    // What ends before it shows what it is may have been a trace.
    bool may_be_trace = document->is_trace || document->has_hole || outcome == ITEM_CUT_SHORT;
    if (end == SOURCE_UNREADABLE) {
        errno = window->source->error_number;
        error_from_errno(error, "read the file", path);
    } else if (window->total == 0 && end == SOURCE_WHOLE) {
        error_set(error, "check that the export ran to its end, and for a full disk",
                  "the file is empty");
    } else if (document->is_rocprof) {
        document->facts->is_other = true;
        error_set(error, ROCPROF_ADVICE, "this is rocprofv3's own JSON, not a Chrome trace");
    } else if (document->facts->is_execution_trace) {
        document->facts->is_other = true;
        error_set(error, "give the file that export_chrome_trace wrote in the same run",
                  "this is an execution trace, a graph of operators without their times");
    } else if (outcome == ITEM_TOO_DEEP) {
        error_set(error, "check that this is a profiler's trace",
                  "the JSON is nested more than %d deep", DEEPEST_JSON);
    } else if (outcome == ITEM_TOO_LONG) {
        error_set(error, "check that this is a profiler's trace",
                  "one value is longer than %d MiB, near byte %zu", WIDEST_WINDOW >> 20,
                  window_offset(window, window->at));
    } else if (may_be_trace && explain_break(document, outcome, error)) {
        return CHROME_BROKEN;
    } else if (document->is_trace && document->saw_events) {
        return CHROME_WHOLE;
    } else {
        document->facts->is_other = true;
        error_set(
            error,
            "give a file that export_chrome_trace wrote; `trace report` also reads Nsight's SQLite",
            "this is not a Chrome trace");
    }
    return CHROME_FAILED;
}

ChromeOutcome chrome_read(Arena *arena, Source *source, const char *path, ItemSink sink,
                          TraceFacts *facts, Error *error) {
    AUTO_ARENA memory = {0};
    *facts = (TraceFacts){.rank = UNKNOWN, .world_size = UNKNOWN};
    Document document = {
        .reader = {.window = {.arena = &memory, .source = source, .progress = sink.progress},
                   .scanner = {.arena = &memory}},
        .sink = sink,
        .facts = facts,
    };
    Window *window = &document.reader.window;
    window_extend(window);
    if (str_starts(look_ahead(window, strlen(UTF8_BOM)), UTF8_BOM)) {
        window->at += strlen(UTF8_BOM);
    }
    ChromeOutcome outcome = conclude(&document, read_items(&document), path, error);
    arena_free(&document.reader.scratch);
    facts->origin = find_origin(&document);
    add_base_time(&facts->origin, document.base_time);
    facts->base_time = document.base_time;
    const Device *device = document.diagnostics.has_device_work ? working_device(&document) : NULL;
    facts->device_name = device && *device->name ? str_copy(arena, str(device->name)) : NULL;
    facts->sm_count = device ? device->sm_count : 0;
    if (!facts->is_other) {
        diagnostics_report(&document.diagnostics, outcome == CHROME_WHOLE, arena, facts);
    }
    if (document.has_broken_annotations) {
        facts->is_invalid = true;
        VEC_PUSH(arena, facts->warnings,
                 "the JSON breaks off in its last member, " ANNOTATIONS_KEY);
    }
    if (outcome != CHROME_WHOLE) {
        error_in_file(error, path);
    }
    return outcome;
}
