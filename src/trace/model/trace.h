/** One trace in memory: what the devices ran, what the host's threads did, and how the two meet. */
#pragma once

#include "base/map.h"
#include "trace/model/frame.h"
#include "trace/read/event.h"

/** A name's number in Trace.names. */
typedef uint32_t NameId;

/** The index of a stack's innermost level in Trace.levels. Equal stacks have the same. */
typedef uint32_t StackId;

enum { NO_NAME = 0, NO_STACK = 0, NO_OPERATOR = 0 };
enum { NO_STEP = UINT32_MAX, NO_LAUNCH = UINT32_MAX, NO_CALL = (1 << 30) - 1 };

/** The empty range with which our helper ends a recording, or each piece of one. */
#define NEXT_CALL_MARK "last step ended"
#define CUT_SHORT_MARK "last step cut short"

typedef enum { LEVEL_FRAME, LEVEL_MODULE, LEVEL_OPERATOR, LEVEL_RANGE } LevelKind;

/** Each is the innermost level of its sort in a stack, or NO_STACK. */
typedef struct {
    StackId code;   ///< A frame that is no library's.
    StackId frame;  ///< Any frame of a Python function.
    StackId module; ///< An nn.Module that someone wrote.
    StackId layer;  ///< Such a module, or a layer's range.
    StackId op, range;
    StackId caller;    ///< Code outside kernel libraries and dispatch shims.
    StackId call_site; ///< A frame of the model's own file; else `caller`.
    StackId compiled;  ///< Where code that torch.compile made is entered.
} Innermost;

typedef enum {
    LINE_RAN,
    LINE_COMPILED, ///< The compiler says that it made a kernel for this line.
    LINE_FUSED,    ///< The same, but the kernel may do the work of earlier lines too.
} LineKind;

/** The line that a frame is at. Only `capture --lines` and the notes on graphs know it. */
typedef struct {
    uint32_t number; ///< 0 if it is not known.
    NameId source;   ///< Or NO_NAME.
    LineKind kind;
} SourceLine;

/** Frames have lost their object addresses. Our wrappers and the steps' labels are left out. */
typedef struct {
    StackId outer; ///< Always less than the level's own index.
    NameId name;
    LevelKind kind;
    SourceLine line; ///< Only in the stacks of device events.
    Innermost innermost;
} Level;

typedef enum {
    STAGE_PREFILL,
    STAGE_DECODE,
    STAGE_MIXED,
    STAGE_UNKNOWN,
    STAGE_COUNT, ///< Of those above, which a step can have.
    NO_STAGE,    ///< That of what belongs to no step.
    ALL_STAGES,  ///< As a choice: everything, in a step or not.
    WHOLE_TRACE, ///< In a diff: a trace without steps, which counts as one.
} Stage;

/** What our helper noted of a step's batch, beside its requests. Each may be UNKNOWN. */
typedef struct {
    int64_t tokens, context_tokens;
    int64_t preempted; ///< The requests that come back after they were preempted.
} BatchCounts;

#define UNKNOWN_BATCH ((BatchCounts){UNKNOWN, UNKNOWN, UNKNOWN})

typedef struct {
    NameId label;
    Stage stage;
    uint32_t thread;
    int64_t start, end; ///< It lasts until the next one starts; the last, until its work is done.
    int64_t requests;   ///< In its batch, if the trace says; else UNKNOWN.
    BatchCounts batch;
    int64_t lost_launches; ///< Those whose kernels the profiler lost.
    bool is_left_out;      ///< It was cut short or lost kernels, so its figures are not a step's.
    bool is_cut_short;     ///< No call followed it, so it ends with its own work.
    bool is_before_pause;  ///< It is the last step of a piece of the recording.
} Step;

/** A step's time and batch, without what happened in it. */
typedef struct {
    int64_t ns;
    int64_t requests; ///< Or UNKNOWN.
} TimedStep;

typedef VEC(TimedStep) TimedSteps;

/** The operator that stands for a linear layer in a graph: its input, then its parameters. */
#define LINEAR_LAYER "nn.Linear"

/** One call of an operator that launched something. The rest is known only with `--shapes`. */
typedef struct {
    NameId name;
    NameId dims, types, strides, values; ///< Of its inputs, as the JSON arrays that the trace has.
} Operator;

/** A call of the device's runtime or driver. For torch_npu, the start of a flow stands for one. */
typedef struct {
    int64_t correlation, time, duration;
    uint32_t thread;
    NameId name;   ///< Such as `cudaLaunchKernel`.
    NameId kernel; ///< The kernel that it names, as on ROCm; else NO_NAME.
    StackId stack;
    uint32_t op;     ///< The innermost around it: an index in Trace.operators, or NO_OPERATOR.
    uint32_t step;   ///< An index in Trace.steps, or NO_STEP.
    bool is_launch;  ///< It asks for device events. While a graph is captured, none follow.
    bool has_events; ///< And the trace has some.
    bool is_graph_replay;
} RuntimeCall;

typedef enum { DEVICE_KERNEL, DEVICE_MEMCPY, DEVICE_MEMSET, DEVICE_OPERATOR } DeviceEventKind;

/** In a graph, CUDA runs small copies and fills as kernels, such as `memcpy32_post`. */
static inline DeviceEventKind kind_of_work(DeviceEventKind kind, Str name) {
    if (str_starts(name, "memcpy")) {
        return DEVICE_MEMCPY;
    }
    return str_starts(name, "memset") ? DEVICE_MEMSET : kind;
}

/** In a trace without a device, each operator is one, with its own time as its duration. */
typedef struct {
    int64_t start, duration;
    int64_t graph_node; ///< In a graph, this rises in the order of capture; else 0.
    NameId name;
    uint32_t launch; ///< Its index in Trace.calls, or NO_LAUNCH.
    uint32_t step;   ///< Its index in Trace.steps, or NO_STEP.
    StackId stack;
    uint32_t op; ///< As in a RuntimeCall.
    uint32_t stream;
    union {
        NameId grid;       ///< Such as `[132, 1, 1]`, or NO_NAME.
        NameId collective; ///< If `names_collective`: such as `allreduce`.
    };
    uint16_t device;
    DeviceEventKind kind : 8;
    bool names_collective : 1;
    bool has_lent_stack : 1;  ///< Its stack is from a reference trace.
    bool has_noted_stack : 1; ///< Its stack was noted while its graph was captured.
    bool is_untimed : 1;      ///< Its duration was negative, and is 0 here.
    bool is_whole_graph : 1;  ///< A graph's replay, of which no kernel was recorded.
} DeviceEvent;

/** A time in which a device had nothing to do. */
typedef struct {
    int64_t duration;
    uint32_t next_event; ///< The index of the one that ended it.
} Gap;

/** What a thread is in, from `start` until its next segment starts. */
typedef struct {
    int64_t start;
    StackId stack;
    uint32_t call : 30;     ///< The outermost: an index in Trace.calls, or NO_CALL.
    uint32_t is_entry : 1;  ///< The stack's innermost level begins here.
    uint32_t is_helper : 1; ///< It is in the Python that we pasted into the server.
} Segment;

typedef struct {
    int64_t process;
    VEC(Segment) timeline; ///< By start. The last one is empty, and has no end.
} Thread;

typedef VEC(RuntimeCall) RuntimeCalls;

typedef struct {
    int64_t start, end;
} Interval;

typedef VEC(Interval) Intervals;

typedef enum {
    PROCESS_WORKER,
    PROCESS_SCHEDULER,
    PROCESS_FRONTEND,
    PROCESS_ROLE_COUNT
} ProcessRole;

typedef struct {
    uint32_t thread;
    const char *name;          ///< Or NULL.
    int64_t cpu_ns, queued_ns; ///< At the server's own switch interval; or UNKNOWN.
} WatchedThread;

/** What nvidia-smi said of one of the workers' GPUs. Each number may be UNKNOWN. */
typedef struct {
    int64_t index, busy_percent, max_mhz;
    int64_t readings, throttled_readings;
    int64_t throttled_mhz; ///< Its mean clock while throttled.
    Strings reasons;       ///< Why it was throttled, such as "power cap".
} WatchedGpu;

/** What the trace of a watch has beside its steps and its sampled stacks. */
typedef struct {
    ProcessRole role;
    uint32_t thread; ///< The one that runs the steps.
    Interval time;
    Intervals short_slices;      ///< With a short switch interval, at which samples are unbiased.
    int64_t own_interval_ns;     ///< The time outside those; or UNKNOWN.
    Intervals queued, throttled; ///< When that thread waited for a core, or its cgroup for quota.
    int64_t cores;               ///< How many it may run on; or UNKNOWN.
    VEC(WatchedThread) threads;
    VEC(WatchedGpu) gpus; ///< Of all the watched workers, whichever process this is.
} Watch;

/** What our helper found that every step must read. Each number is 0 if it is not known. */
typedef struct {
    int64_t weight_bytes;
    int64_t token_bytes; ///< Of the cache, for each token of a request's context.
    bool is_shared;      ///< Requests may share a prefix.
    int64_t bandwidth;   ///< Of the device's memory, in bytes a second.
} FloorFacts;

typedef struct {
    Arena arena;
    const char *path;
    int64_t pid;           ///< If it is one of several processes in its file; else UNKNOWN.
    Strings skipped_paths; ///< No call site is in a file whose path has such a part.
    TraceFacts facts;
    bool has_device, has_frames;
    bool lacks_steps;             ///< Some steps ran on threads whose operators were not recorded.
    bool has_lines;               ///< Some level has its line.
    int64_t unlike_lines_step_ns; ///< Work without lines, as the step of --lines differed.
    const char *graph_notes; ///< "on", "off" or why they were turned off; NULL if not asked for.
    bool lacks_graph_notes;  ///< Some replayed graph has no notes.
    int64_t unrecorded_ns[STAGE_COUNT]; ///< The median step without the profiler; 0 if unknown.
    TimedSteps unrecorded_steps[STAGE_COUNT]; ///< The steps behind that median, in order.
    FloorFacts floor;
    Map names, level_keys;
    VEC(struct ParsedName *) parsed_names; ///< By NameId, for those that levels have.
    VEC(Level) levels;
    VEC(Thread) threads;
    VEC(Step) steps; ///< By start.
    VEC(Operator) operators;
    RuntimeCalls calls;      ///< By thread, then time. Without a device, the operators follow.
    VEC(DeviceEvent) events; ///< By start.
    VEC(Gap) gaps;           ///< By end.
    Intervals pauses;    ///< Between the pieces of a recording, by start. They are in no figure.
    Intervals overheads; ///< When the device's tracer was busy with itself.
    Intervals loadings;  ///< When the driver loaded a kernel for its first use.
    Intervals host_collectives; ///< Those that run on the host, as gloo's do.
    Intervals collections;      ///< Of Python's garbage collector.
    Watch *watch;               ///< NULL unless its stacks are samples.
} Trace;

/** "worker", "scheduler" or "frontend". */
const char *process_role_name(ProcessRole role);

/** "prefill", "decode", "mixed" or "unknown"; "all" for ALL_STAGES, and "whole" for WHOLE_TRACE. */
const char *stage_name(Stage stage);

/** A name's text, which ends in a NUL. */
static inline Str trace_name(const Trace *trace, NameId name) {
    return trace->names.keys.items[name];
}

static inline const Innermost *trace_innermost(const Trace *trace, StackId stack) {
    return &trace->levels.items[stack].innermost;
}

/** The name of a stack's innermost level, taken apart. An operator's has no parts. */
const Frame *trace_frame(const Trace *trace, StackId stack);

/** The stage of the step that launched the event, or NO_STAGE. */
static inline Stage event_stage(const Trace *trace, const DeviceEvent *event) {
    return event->step == NO_STEP ? NO_STAGE : trace->steps.items[event->step].stage;
}

/** How much of the `ns` before this time comes after the latest pause. In a pause, it is 0. */
int64_t trace_recorded_before(const Trace *trace, int64_t time, int64_t ns);

/** The stack that a thread has at this time. */
StackId thread_stack_at(const Thread *thread, int64_t time);

/** Makes an empty trace, which must then stay where it is. */
void trace_open(Trace *trace, const char *path);

/** The number of a name, which is added if it is new. */
NameId trace_add_name(Trace *trace, Str name);

/** The stack that has this level inside `outer`, which is added if it is new. */
StackId trace_add_level(Trace *trace, StackId outer, NameId name, LevelKind kind);

/** The same, for a frame that is at this line. */
StackId trace_add_level_at(Trace *trace, StackId outer, NameId name, LevelKind kind,
                           SourceLine line);

/**
 * The stack of a graph's replay, with the call itself as a level, for a node's stack to go inside.
 * Of the levels outside it, only a range counts as the innermost of its sort.
 */
StackId trace_add_replay(Trace *trace, const RuntimeCall *replay);

/** Sorts the device events by their start, and then by their launch. */
void trace_sort_events(Trace *trace);

/** Frees all that the trace holds. */
void trace_free(Trace *trace);

/** Goes through device events in the order of their starts, and keeps each device's union. */
typedef struct {
    Arena *arena;
    VEC(int64_t) ends; ///< By device: when its events so far end; INT64_MIN if it has had none.
} BusyTime;

typedef struct {
    int64_t idle_ns; ///< The gap before the event.
    int64_t busy_ns; ///< How much the event adds to the union.
} BusyGrowth;

BusyGrowth busy_time_add(BusyTime *time, const DeviceEvent *event);
