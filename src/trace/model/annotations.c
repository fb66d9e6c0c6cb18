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

SourceLine annotation_line(Trace *trace, const Value *entry) {
    int64_t number = annotation_number(value_get(entry, "line"));
    const char *source = value_text(entry, "source");
    if (number <= 0 || number > UINT32_MAX) {
        return (SourceLine){0};
    }
    const char *origin = value_text(entry, "origin");
    LineKind kind = !origin ? LINE_RAN : same(origin, "fused") ? LINE_FUSED : LINE_COMPILED;
    return (SourceLine){(uint32_t)number, source ? trace_add_name(trace, str(source)) : NO_NAME,
                        kind};
}

/** The markers of the thread among which this span belongs, or NULL if it is no marker. */
static Markers *markers_for(const Collection *collection, ThreadSpans *thread, const HostSpan *span,
                            int64_t *number) {
    if (span->kind != SPAN_OPERATOR && span->kind != SPAN_RANGE) {
        return NULL;
    }
    Str name = trace_name(collection->trace, span_signature(collection, span).name);
    if (!str_take(&name, span->kind == SPAN_OPERATOR ? "line " : "graph ") ||
        !str_take_number(&name, number)) {
        return NULL;
    }
    if (span->kind == SPAN_OPERATOR) {
        return str_contains(name, ":") ? &thread->lines : NULL;
    }
    return name.len ? NULL : &thread->graphs;
}

static int compare_markers(const void *left, const void *right) {
    const Marker *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->end, a->end);
}

static void take_markers(Collection *collection, ThreadSpans *thread) {
    size_t kept = 0;
    VEC_EACH (span, thread->spans) {
        Marker marker = {span->start, span->end};
        Markers *markers = markers_for(collection, thread, span, &marker.number);
        if (markers) {
            VEC_PUSH(&collection->arena, *markers, marker);
        } else {
            thread->spans.items[kept++] = *span;
        }
    }
    thread->spans.count = kept;
    VEC_SORT(thread->lines, compare_markers);
    VEC_SORT(thread->graphs, compare_markers);
    if (thread->lines.count && thread->lines.items[0].start < collection->first_line) {
        collection->first_line = thread->lines.items[0].start;
    }
}

/** 0 if the value is absent, or cannot be the length of a step. */
static int64_t step_time(const Value *value) {
    int64_t ns = annotation_number(value);
    return ns == UNKNOWN || ns > LONGEST_STEP ? 0 : ns;
}

static void read_unrecorded_times(Trace *trace, const Value *annotations, Stage stage) {
    const Value *medians = value_get(annotations, "unrecorded_wall_ns");
    trace->unrecorded_ns[stage] = step_time(value_get(medians, stage_name(stage)));
    Values records = value_items(annotations, "unrecorded_steps");
    VEC_EACH (record, records) {
        const char *name = value_text(record, "stage");
        TimedStep step = {.ns = step_time(value_get(record, "wall_ns")),
                          .requests = annotation_number(value_get(record, "requests"))};
        if (step.ns && name && same(name, stage_name(stage))) {
            VEC_PUSH(&trace->arena, trace->unrecorded_steps[stage], step);
        }
    }
}

/** 0 if it is absent, or too large for any device. */
static int64_t size_in(const Value *map, const char *key) {
    int64_t bytes = annotation_number(value_get(map, key));
    return bytes == UNKNOWN || bytes > INT64_C(1) << 50 ? 0 : bytes;
}

void annotations_read(Collection *collection, Str member) {
    if (!member.len) {
        return;
    }
    VEC_EACH (thread, collection->threads) {
        take_markers(collection, thread);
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
    const char *notes = value_text(annotations, "graph_notes");
    trace->graph_notes = notes ? str_copy(&trace->arena, str(notes)) : NULL;
    const Value *floor = value_get(annotations, "floor");
    trace->floor = (FloorFacts){size_in(floor, "weight_bytes"), size_in(floor, "token_bytes"),
                                value_is_true(floor, "is_shared"), size_in(floor, "bandwidth")};
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        read_unrecorded_times(trace, annotations, stage);
    }
}
