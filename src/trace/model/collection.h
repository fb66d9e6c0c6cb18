#pragma once

#include "trace/model/labels.h"

/** Keeps what the model needs of each event, in little memory, until all have been read. */

/** A frame, operator or range. */
typedef struct {
    int64_t start, end;
    NameId name;
    uint32_t order : 30; ///< In the file.
    LevelKind kind : 2;
} HostSpan;

typedef struct {
    int64_t process;
    VEC(HostSpan) spans;
    int64_t last_wrapped_call; ///< When one of our wrappers was last entered; else INT64_MIN.
} HostThread;

/** Where and when a piece of device work starts, and its correlation. */
typedef struct {
    int64_t process, thread, start, correlation;
} FlowEnd;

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
    VEC(HostThread) threads;
    int64_t last_thread_key[2];
    uint32_t last_thread;
    RuntimeCalls calls;        ///< Every call of the runtime, and the start of every flow.
    VEC(int64_t) correlations; ///< Of each piece in Trace.events.
    VEC(FlowEnd) flow_ends;
    VEC(FlowEnd) uncorrelated; ///< Work that a flow may lead to; `correlation` is its index.
    VEC(int64_t) inner_ns;     ///< Without a device: by launch, the time of the operators inside.
    VEC(NpuCollective) npu_collectives;
    VEC(LabelledRange) labelled;
    bool is_last_step_cut_short;
    size_t absurd_events;
} Collection;

/** Starts collecting for the trace. Finish with collection_close. */
void collection_open(Collection *collection, Trace *trace);

/** Takes one event; `context` is the Collection. */
void collection_take(void *context, const Event *event);

void collection_close(Collection *collection);

/** Joins device work to the calls that launched it. */

/** Fills in Trace.launches and each DeviceEvent.launch, and sorts the work. */
void join_launches(Collection *collection);

// Where all calls come before any work, these two join each kernel as it comes.

void join_sort_calls(Collection *collection);

/** Among the sorted calls, the index of the earliest with this correlation, or NO_LAUNCH. */
uint32_t join_find_call(const Collection *collection, int64_t correlation);

/** The stacks of frames, operators and ranges that are open on a thread at given times. */

/** Gives each launch, piece of work and gap its stack. */
void stacks_assign(Collection *collection);

/** For a trace without a device: makes each operator a piece of work, launched by itself. */
void stacks_make_operator_events(Collection *collection);

/** Takes from each of those pieces the time of the operators directly inside it. */
void stacks_leave_own_time(Collection *collection);

/** The steps of a trace, from the ranges that label them. */

/** Fills in Trace.steps, each ending with its label for now. */
void steps_choose(Collection *collection);

/** Gives each piece of work the step that launched it, and each step its end. */
void steps_assign(Collection *collection);
