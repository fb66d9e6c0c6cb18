// Keeps what the profiler lost or mistimed out of the figures. read/audit.c has warned of it.
#include "trace/model/collection.h"
#include "trace/read/audit.h"

#include <stdlib.h>

static KernelRun run_of(const Collection *collection, uint32_t index) {
    const DeviceEvent *event = &collection->trace->events.items[index];
    return (KernelRun){.start = event->start,
                       .end = event->start + event->duration,
                       .correlation = collection->correlations.items[index]};
}

static int compare_streams(const Collection *collection, uint32_t first, uint32_t second) {
    const DeviceEvent *events = collection->trace->events.items;
    const DeviceEvent *a = &events[first], *b = &events[second];
    if (a->device != b->device || a->stream != b->stream) {
        return a->device != b->device ? COMPARE(a->device, b->device)
                                      : COMPARE(a->stream, b->stream);
    }
    const int64_t *ids = collection->correlations.items;
    return COMPARE(ids[first] >> CORRELATION_BITS, ids[second] >> CORRELATION_BITS);
}

static int compare_kernels(const void *left, const void *right, void *collection) {
    uint32_t first = *(const uint32_t *)left, second = *(const uint32_t *)right;
    int order = compare_streams(collection, first, second);
    return order ? order
                 : COMPARE(run_of(collection, first).start, run_of(collection, second).start);
}

void losses_cut_overruns(Collection *collection) {
    Trace *trace = collection->trace;
    AUTO_ARENA scratch = {0};
    VEC(uint32_t) kernels = {0};
    for (uint32_t i = 0; i < trace->events.count; i++) {
        if (trace->events.items[i].kind == DEVICE_KERNEL &&
            collection->correlations.items[i] != UNKNOWN) {
            VEC_PUSH(&scratch, kernels, i);
        }
    }
    if (!kernels.count || trace->facts.has_shared_ids) { // Then a stream may be several.
        return;
    }
    qsort_r(kernels.items, kernels.count, sizeof *kernels.items, compare_kernels, collection);
    uint32_t of_next_launch = *VEC_LAST(kernels); // Its first kernel on this stream.
    for (size_t i = kernels.count - 1; i-- > 0;) {
        uint32_t kernel = kernels.items[i], next = kernels.items[i + 1];
        if (compare_streams(collection, kernel, next) != 0) {
            of_next_launch = kernel;
            continue;
        }
        KernelRun run = run_of(collection, kernel);
        if (run.correlation != run_of(collection, next).correlation) {
            of_next_launch = next;
        }
        if (kernel_overruns(run, run_of(collection, of_next_launch))) {
            DeviceEvent *event = &trace->events.items[kernel];
            event->duration = trace->events.items[next].start - event->start;
            warn_of_overrun(&trace->arena, trace_name(trace, event->name), &trace->facts);
        }
    }
}

static bool has_lost_kernels(const TraceFacts *facts, const RuntimeCall *call) {
    IdRanges lost = call->is_graph_replay ? facts->lost_replays : facts->lost_launches;
    size_t before = VEC_COUNT_LEADING(range, lost, range->last < call->correlation);
    return call->is_launch && !call->has_events && before < lost.count &&
           lost.items[before].first <= call->correlation;
}

typedef struct {
    int64_t process, time;
} Moment;

static int compare_moments(const void *left, const void *right) {
    const Moment *a = left, *b = right;
    return a->process != b->process ? COMPARE(a->process, b->process) : COMPARE(a->time, b->time);
}

/** Such a call counts for the latest step of its process. */
static void count_lost_launches(Arena *arena, Trace *trace) {
    typedef struct {
        Moment start;
        size_t index;
    } Start;
    VEC(Start) starts = {0};
    for (size_t i = 0; i < trace->steps.count; i++) {
        const Step *step = &trace->steps.items[i];
        VEC_PUSH(arena, starts,
                 (Start){{trace->threads.items[step->thread].process, step->start}, i});
    }
    VEC_SORT(starts, compare_moments);

    VEC_EACH (call, trace->calls) {
        if (!has_lost_kernels(&trace->facts, call)) {
            continue;
        }
        Moment made = {trace->threads.items[call->thread].process, call->time};
        size_t before = VEC_COUNT_LEADING(item, starts, compare_moments(&item->start, &made) <= 0);
        if (before && starts.items[before - 1].start.process == made.process) {
            trace->steps.items[starts.items[before - 1].index].lost_launches++;
        }
    }
}

void losses_leave_out_steps(Collection *collection) {
    Trace *trace = collection->trace;
    count_lost_launches(&collection->arena, trace);
    bool has_whole_step[STAGE_COUNT] = {0};
    for (size_t i = 0; i < trace->steps.count; i++) {
        const Step *step = &trace->steps.items[i];
        has_whole_step[step->stage] |= !step->lost_launches && !step->is_left_out;
    }
    size_t left_out = 0, kept = 0;
    for (size_t i = 0; i < trace->steps.count; i++) {
        Step *step = &trace->steps.items[i];
        step->is_left_out |= step->lost_launches && has_whole_step[step->stage];
        left_out += step->lost_launches && step->is_left_out;
        kept += step->lost_launches && !step->is_left_out;
    }
    if (left_out) {
        VEC_PUSH(&trace->arena, trace->facts.warnings,
                 format(&trace->arena,
                        "%zu of %zu steps lost kernels, and %s left out of the steps' figures",
                        left_out, trace->steps.count, left_out == 1 ? "is" : "are"));
    }
    if (kept) {
        VEC_PUSH(&trace->arena, trace->facts.warnings,
                 format(&trace->arena,
                        "%zu of %zu steps lost kernels but still count, as their stage has no "
                        "whole step: its device time is too low",
                        kept, trace->steps.count));
    }
}
