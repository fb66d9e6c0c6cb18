/** Where one trace's time goes, by stack and by step. Every table and finding is made from this. */
#pragma once

#include "trace/analyse/cost.h"
#include "trace/analyse/intervals.h"
#include "trace/analyse/thresholds.h"

/** Who is to answer for a time in which the device is idle, or a thread is busy. */
typedef enum {
    OWNER_CODE,     ///< The server's, in the sample's stack.
    OWNER_DEVICE,   ///< The next kernel was already queued.
    OWNER_PROFILER, ///< The profiler, or our helper.
    OWNER_MISSING,  ///< The host waits for a device that seems idle, so the trace lacks kernels.
    OWNER_COUNT,
} Owner;

/** It has no padding, so that its bytes can be a Map's key. */
typedef struct {
    NameId name; ///< Of the device event; on the host, of the runtime call if there is one.
    StackId stack;
    Operator op;
    NameId grid;
    uint32_t product;  ///< See products.h.
    uint32_t position; ///< From 1 in a sequence; else 0.
    uint8_t stage;     ///< NO_STAGE if no step that counts has it.
    uint8_t owner;
    bool has_launch, has_lent_stack;
} SampleKey;

/** The sum of all the time that has one key. There are far fewer of these than of events. */
typedef struct {
    SampleKey key;
    int64_t count, ns;
    // For device events:
    Category category;
    Cost cost; ///< Of all its operator's calls, if it is the longest of that operator's kernels.
} Sample;

typedef VEC(Sample) Samples;

typedef enum { OF_DEVICE, OF_IDLE, OF_HOST, OF_WAITS, OF_SEQUENCE, SAMPLE_KIND_COUNT } SampleKind;

typedef struct {
    Interval time;      ///< On the host.
    int64_t latest_end; ///< Of this step and all before it.
    uint32_t thread;    ///< In a trace without steps, the one that does the most.
    Stage stage;        ///< WHOLE_TRACE for the one that stands for a trace without steps.
    bool is_of_process; ///< Of Profile.process.
    bool is_counted;    ///< It is also whole, so it sets its stage's figures.
    int64_t requests;   ///< Or UNKNOWN.
    int64_t launches, lost_launches;
} StepTimes;

static inline bool step_counts_for(const StepTimes *step, Stage stage) {
    return step->is_counted && (step->stage == stage || stage == ALL_STAGES);
}

typedef enum { CALL_PLAIN, CALL_WAIT, CALL_WAIT_FOR_MISSING, CALL_PROFILERS } CallKind;

/** These hold for a stack if they hold for any of its levels. */
typedef enum {
    IN_PROFILER = 1,
    IN_COMPILER = 2,
    WAITS_FOR_PROCESS = 4,
    WAITS_FOR_REQUESTS = 8,
    IN_COLLECTIVE = 16,
    IS_EVENT_LOOP = 32, ///< It waits for requests, but what it calls does not.
} StackFlag;

typedef struct {
    Arena *arena;
    const Trace *trace;
    bool with_stacks; ///< Else the stacks of OF_HOST end at their owning level.
    Samples samples[SAMPLE_KIND_COUNT];
    int64_t collective_ns[NO_STAGE + 1], exposed_ns[NO_STAGE + 1]; ///< By stage.
    int64_t missing_ns;                                            ///< In waits for missing work.

    // The figures of steps are of one process and its busiest device.
    int64_t process;
    uint16_t device;
    VEC(StepTimes) steps;           ///< Numbered as Trace.steps.
    bool *is_stepping;              ///< By thread: it runs steps, or without any, it launches.
    uint8_t *call_kinds;            ///< By call.
    uint8_t *stack_flags;           ///< By stack.
    uint32_t *event_samples;        ///< By device event: its index in the samples of OF_DEVICE.
    bool *is_collective;            ///< By NameId, for device events.
    IntervalSet busy;               ///< When any device works.
    IntervalSet overheads, missing; ///< The tracer at work on itself; waits for missing work.
    IntervalSet collections, short_slices; ///< As in Trace, and in its Watch.
} Profile;

/** All that it needs is in `arena`. */
Profile profile_make(Arena *arena, const Trace *trace, bool with_stacks);

/** The index in Profile.steps of the step that launched the event, or NO_STEP. */
uint32_t profile_step_of(const Profile *profile, const DeviceEvent *event);

/** The stage under which an event is summed: NO_STAGE if its step is left out. */
Stage counted_stage(const Trace *trace, const DeviceEvent *event);

/** The level to name for host time: a frame of code if there is one, else the best there is. */
StackId owning_level(const Trace *trace, StackId stack);

/** A part of a thread's timeline that has one owner. */
typedef struct {
    Interval time;
    Segment segment;
    Owner owner;
    bool is_entry; ///< The stack's innermost level begins here.
} Slice;

typedef struct {
    const Profile *profile;
    const Thread *thread;
    Interval rest;
    size_t next_segment;
} Slices;

Slices slices_of(const Profile *profile, uint32_t thread, Interval time);

/** False after the last. */
bool slices_next(Slices *slices, Slice *slice);

/** Whether the thread waits for the device, for another process or for requests. */
bool slice_is_wait(const Profile *profile, const Slice *slice);

/** Adds samples up by their keys. Set `keys.arena`, and leave the rest zero. */
typedef struct {
    Map keys;
    Samples samples;
} SampleSums;

/** The sample with this key. It stays valid until the next is added. */
Sample *sample_of(SampleSums *sums, SampleKey key);

SampleKey sample_key_of_event(const Trace *trace, const DeviceEvent *event);

/** This serves profile_make. */
void profile_add_host(Profile *profile);

/** Adds the samples of OF_SEQUENCE for one step. */
void profile_add_sequence(Profile *profile, uint32_t step);
