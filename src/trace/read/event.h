/** What every reader gives: events, one at a time and in any order, and facts on the whole. */
#pragma once

#include "base/error.h"

enum { UNKNOWN = -1 };

/** Each process counts its own correlation ids, so the bits above these tell processes apart. */
enum { CORRELATION_BITS = 32 };

/** The member of a trace in which our helper writes what only the running process knows. */
#define ANNOTATIONS_KEY "patchExecutor"

#define ROCPROF_ADVICE "record with PyTorch's profiler, which also sees AMD's GPUs"

typedef enum {
    EVENT_OTHER,
    EVENT_KERNEL, ///< For torch_npu, a device task that computes or communicates.
    EVENT_MEMCPY,
    EVENT_MEMSET,
    EVENT_RUNTIME_CALL, ///< A call of the device's runtime or driver, which may be a launch.
    EVENT_FRAME,        ///< A call of a Python function.
    EVENT_OPERATOR,
    EVENT_RANGE,      ///< `record_function` or NVTX, on the host.
    EVENT_FLOW_START, ///< torch_npu's launch: where and when the task `correlation` was queued.
    EVENT_FLOW_END,   ///< Where and when that task began, which is how its own event is found.
    EVENT_OVERHEAD,   ///< The device's tracer at work on itself, while the host waits.
    EVENT_METADATA,
} EventKind;

/** Its texts are unescaped, and are valid only while it is being taken. */
typedef struct {
    EventKind kind;
    Str name;
    bool has_start;
    bool has_duration;
    int64_t start, duration; ///< Nanoseconds, exact; further digits are rounded half up.
    int64_t process, thread; ///< For device work, its device and stream. A name is hashed.
    int64_t correlation;     ///< Joins device work to its launch; else UNKNOWN.
    Str kernel;              ///< The kernel that a launch names, as on ROCm; else empty.
    Str call_site;           ///< TensorPlay's frame for an operator; else empty.
    // These are as the trace's JSON has them, or empty:
    Str input_dims, input_types, input_strides, input_values; ///< Of an operator.
    Str grid, collective;                                     ///< Of a kernel.
    int64_t graph_node;  ///< For the events of a graph, this rises in the order of capture.
    bool is_whole_graph; ///< One replay, of which no kernel was recorded.
} Event;

static inline bool event_is_device_work(const Event *event) {
    return event->kind == EVENT_KERNEL || event->kind == EVENT_MEMCPY ||
           event->kind == EVENT_MEMSET;
}

typedef struct {
    void (*take)(void *context, const Event *event);
    void *context;
    /** If not NULL, called now and then with the number of bytes that were read since. */
    void (*progress)(size_t bytes);
    int64_t only_pid;    ///< If not 0, an Nsight export gives only the events of this process.
    Buffer *annotations; ///< If not NULL, it gets the member ANNOTATIONS_KEY, with that key.
} EventSink;

typedef VEC(int64_t) Pids;

/** Where and when a Chrome trace's operators and ranges ran, or else its frames. It may be empty.
 */
typedef struct {
    int64_t process;
    int64_t start, end; ///< Nanoseconds, by the clock of that machine.
    bool is_watch;      ///< Then the times are those of the whole watch, which the trace states.
} Origin;

typedef struct {
    int64_t first, last;
} IdRange;

typedef VEC(IdRange) IdRanges; ///< Of correlation ids, in rising order.

typedef struct {
    int64_t rank, world_size; ///< From the trace, a file beside it or its path; else UNKNOWN.
    const char *device_name;  ///< Or NULL.
    int64_t sm_count;         ///< That device's streaming multiprocessors (SMs), or 0.
    Origin origin;
    int64_t base_time; ///< The time of the system's clock from which the events' times count; or 0.
    bool asked_for_stacks;
    bool lists_devices;
    bool has_shared_ids;                  ///< Several processes use the same correlation ids.
    bool has_overrun;                     ///< A kernel outlasts later ones of its stream.
    IdRanges lost_launches, lost_replays; ///< Every such call in them has lost its kernels.
    bool is_execution_trace;              ///< PyTorch's graph of operators, which has no times.
    bool is_other;                        ///< It is not a trace at all, whole or damaged.
    bool is_invalid;  ///< It was read, but only through faults for which a viewer rejects it.
    Strings warnings; ///< Each a sentence without its full stop.
} TraceFacts;
