/** The passes that make a Trace of the events that were read. load.c runs them, in this order. */
#pragma once

#include "base/value.h"
#include "trace/model/labels.h"

/** The first four are those of LevelKind. The others are in no stack. */
typedef enum {
    SPAN_FRAME,
    SPAN_MODULE,
    SPAN_OPERATOR,
    SPAN_RANGE,
    SPAN_WRAPPER,
    SPAN_HELPER, ///< A frame of one of the helper's modules.
    SPAN_CALL
} SpanKind;

/** Something that a thread is in for a while. */
typedef struct {
    int64_t start, end;
    uint32_t name;       ///< A NameId; for a call, its index in Trace.calls.
    uint32_t order : 28; ///< In the file.
    SpanKind kind : 3;
    uint32_t has_inputs : 1; ///< An operator with shapes: `name` is in Collection.signatures.
} HostSpan;

/** A range with which our helper ties a time to an entry of its annotations. */
typedef struct {
    int64_t start, end;
    int64_t number; ///< In its name.
} Marker;

typedef VEC(Marker) Markers; ///< By start, outer ones first.

/** The mark with which our helper ends a recording, or one piece of it. */
typedef struct {
    int64_t time;
    uint32_t thread;
    bool is_cut_short; ///< No call followed the step before it.
} EndMark;

/** The range in which our helper notes a step's batch. */
typedef struct {
    int64_t time;
    uint32_t thread;
    int64_t requests;
    BatchCounts batch;
} BatchMark;

typedef struct {
    VEC(HostSpan) spans;
    Markers lines, graphs;     ///< `line N FILE:LINE`, and `graph ID` around a replay.
    int64_t last_wrapped_call; ///< When one of our wrappers was last entered; else INT64_MIN.
} ThreadSpans;

/** Where and when a device event starts, and its correlation. */
typedef struct {
    int64_t process, thread, start, correlation;
} FlowEnd;

/** The operator that stands for any C++ kernel of Inductor's, until its line gives its name. */
#define CPP_KERNEL "cpp_fused"

#define NPU_COLLECTIVE_PREFIX "hcom_"

/** An event that is one of torch_npu's collectives, if a flow ends at it. */
typedef struct {
    FlowEnd place;
    int64_t duration;
    NameId name;
} NpuCollective;

typedef struct {
    Step step; ///< Its `end` is that of the label's own range.
    uint8_t writer;
    LabelRole role;
    // steps_make finds these:
    uint32_t index; ///< In Trace.steps.
    bool has_launches;
    bool is_ended;  ///< By the next one's start.
    Interval pause; ///< From the mark that ends its piece to the next one's start; else empty.
} LabelledRange;

typedef struct {
    Label label;
    bool is_read;
} KnownLabel;

typedef struct {
    Arena arena; ///< Freed when the model is complete.
    Trace *trace;
    LabelReader *label_reader;
    VEC(KnownLabel) labels_by_name;
    Map thread_keys, device_keys;
    VEC(ThreadSpans) threads; ///< Numbered as Trace.threads.
    int64_t last_thread_key[2];
    uint32_t last_thread;
    Map signatures;            ///< Each key is the bytes of an Operator.
    VEC(int64_t) correlations; ///< Of each of Trace.events.
    VEC(FlowEnd) flow_ends;
    VEC(FlowEnd) uncorrelated; ///< Events that a flow may lead to; `correlation` is their index.
    VEC(int64_t) inner_ns;     ///< Without a device: by call, the time of the operators inside.
    VEC(NpuCollective) npu_collectives;
    VEC(LabelledRange) labelled;
    VEC(EndMark) end_marks;
    VEC(BatchMark) batch_marks;
    int64_t first_line; ///< When the first marker of a line starts; else INT64_MAX.
    size_t absurd_events;
    const Value *annotations; ///< What our helper added to the trace, or NULL.
} Collection;

/** The number of the event's thread, which is added if it is new. */
uint32_t collection_thread_of(Collection *collection, const Event *event);

/** Reads the counts in a range's name. False if it is no such mark. */
bool batch_mark_read(Str name, BatchMark *mark);

/** Takes the trace's member ANNOTATIONS_KEY, or warns that it cannot be used. Unless it is empty,
 * the markers are moved out of the spans. */
void annotations_read(Collection *collection, Str member);

/** Sets Trace.watch if the annotations have one, and moves its ranges out of the spans. */
void watch_read(Collection *collection);

/** The whole number that `value` is, unless that is negative or no value; else UNKNOWN. */
int64_t annotation_number(const Value *value);

/** The `line` and `source` of an entry in the annotations. */
SourceLine annotation_line(Trace *trace, const Value *entry);

/** What an operator's span stands for. That of any other span has only its name. */
static inline Operator span_signature(const Collection *collection, const HostSpan *span) {
    Operator signature = {.name = span->name};
    if (span->has_inputs) {
        memcpy(&signature, collection->signatures.keys.items[span->name].data, sizeof signature);
    }
    return signature;
}

/** Ends each kernel that overruns its stream where the next one starts. */
void losses_cut_overruns(Collection *collection);

/** Gives each device event its launch, and sorts the events and the calls. */
void join_launches(Collection *collection);

/** Where all calls come before any device event, these two join each as it comes. */
void join_sort_calls(Trace *trace);
uint32_t join_find_call(const Trace *trace, int64_t correlation); ///< Or NO_LAUNCH.

/**
 * Makes each thread's timeline, and gives each call and device event its stack. With
 * `operators_are_events`, each operator becomes a device event, launched by itself.
 */
void stacks_make(Collection *collection, bool operators_are_events);

/** Fills in Trace.steps, and gives each device event the step that launched it. */
void steps_make(Collection *collection);

/** Gives each step the batch that was noted in it. */
void batches_give_out(Collection *collection);

/** Takes from each operator that became an event the time of those directly inside it. */
void stacks_leave_own_time(Collection *collection);

/** Gives the lines of the extra step of `capture --lines` to the same work in other steps. */
void lines_give_out(Collection *collection);

/** Ends the trace before that step, which the following of lines made slow. */
void lines_remove_step(Collection *collection);

/** Gives the events of each noted graph's replay the stacks of their nodes. */
void graph_notes_give_out(Collection *collection);

/** Leaves out the steps that lost kernels, where their stage has a whole one. */
void losses_leave_out_steps(Collection *collection);
