/** One trace in memory: its device work, each piece with the stack and the step of its launch. */
#pragma once

#include "base/map.h"
#include "trace/read/event.h"

/** A name's number in Trace.names. */
typedef uint32_t NameId;
enum { NO_NAME = 0 };

/** The index of a stack's innermost level in Trace.levels. Equal stacks have the same. */
typedef uint32_t StackId;
enum { NO_STACK = 0 };

/** How the name of a LEVEL_MODULE starts. */
#define MODULE_PREFIX "nn.Module: "

typedef enum { LEVEL_FRAME, LEVEL_MODULE, LEVEL_OPERATOR, LEVEL_RANGE } LevelKind;

/** Frames have lost their object addresses. Our wrappers and the steps' labels are left out. */
typedef struct {
    StackId outer; ///< Always less than the level's own index.
    NameId name;
    LevelKind kind;
} Level;

typedef enum { STAGE_PREFILL, STAGE_DECODE, STAGE_MIXED, STAGE_UNKNOWN, STAGE_COUNT } Stage;

enum { NO_STEP = UINT32_MAX, NO_LAUNCH = UINT32_MAX };

typedef struct {
    NameId label;
    Stage stage;
    uint32_t thread;
    int64_t start, end; ///< It lasts until the next one starts; the last, until its work is done.
    bool is_left_out;   ///< It was cut short, so its length is not a step's.
} Step;

/** A call that gives the device work. In a trace of a graph's capture, no work may follow. */
typedef struct {
    int64_t correlation, time;
    uint32_t thread;
    NameId name;   ///< Such as `cudaLaunchKernel`.
    NameId kernel; ///< The kernel that it names, as on ROCm; else NO_NAME.
    StackId stack;
    bool is_graph_replay, has_events;
} RuntimeCall;

typedef VEC(RuntimeCall) RuntimeCalls;

typedef enum { DEVICE_KERNEL, DEVICE_MEMCPY, DEVICE_MEMSET, DEVICE_OPERATOR } DeviceEventKind;

/** In a trace without a device, each operator is a piece, with its own time as its duration. */
typedef struct {
    int64_t start, duration;
    NameId name;
    uint32_t launch; ///< Its index in Trace.launches, or NO_LAUNCH.
    uint32_t step;   ///< Its index in Trace.steps, or NO_STEP.
    StackId stack;
    uint32_t stream;
    uint16_t device;
    DeviceEventKind kind : 8;
    bool has_lent_stack : 1; ///< Its stack is from another trace.
    // Only trace_load_nsight_launches sets the rest.
    bool is_untimed : 1;     ///< Its duration was negative, and is 0 here.
    bool is_whole_graph : 1; ///< A graph's replay, of which no kernel was recorded.
    int64_t graph_node;      ///< In a graph, this rises in the order of capture; else 0.
} DeviceEvent;

/** A time in which a device had nothing to do. */
typedef struct {
    int64_t start, duration;
    uint32_t next_event; ///< The index of the work that ended it.
    StackId stack;       ///< What the thread that launched that work was in, halfway through.
} Gap;

typedef struct {
    Arena arena;
    const char *path;
    TraceFacts facts;
    bool has_device, has_frames;
    Map names, level_keys;
    VEC(Level) levels;
    VEC(Step) steps;         ///< By start.
    RuntimeCalls calls;      ///< By thread, then time.
    VEC(DeviceEvent) events; ///< By start.
    VEC(Gap) gaps;           ///< The longest ones, by length.
} Trace;

/** "prefill", "decode", "mixed" or "unknown". */
const char *stage_name(Stage stage);

/** A name's text, which ends in a NUL. */
static inline Str trace_name(const Trace *trace, NameId name) {
    return trace->names.keys.items[name];
}

/** The stage of the step that launched the work; STAGE_COUNT if none did. */
static inline Stage event_stage(const Trace *trace, const DeviceEvent *event) {
    return event->step == NO_STEP ? STAGE_COUNT : trace->steps.items[event->step].stage;
}

/** Makes an empty trace, which must then stay where it is. */
void trace_open(Trace *trace, const char *path);

/** The number of a name, which is added if it is new. */
NameId trace_add_name(Trace *trace, Str name);

/** The stack that ends in this level, which is added if it is new. */
StackId trace_add_level(Trace *trace, Level level);

/** The stack of `to` that is the same as a stack of `from`, which is added if it is new. */
StackId trace_copy_stack(Trace *to, const Trace *from, StackId stack);

/** Sorts the work by its start. */
void trace_sort_events(Trace *trace);

/** Frees all that the trace holds. */
void trace_free(Trace *trace);
