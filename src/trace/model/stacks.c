/*
 * Each thread's spans are swept in order of their starts, with a list of those that are open. Most
 * spans hold none of the times that are asked about, and are dropped before sorting.
 *
 * Spans need not nest: a range starts inside the frame of `__enter__` and outlasts it. So one may
 * leave the middle of the list. Each entry knows the earliest end up to it, which tells at once
 * whether any has ended, and its stack, which is interned only when it is first needed.
 */
#include "trace/model/collection.h"

#include <assert.h>

/** Spans beyond this depth are left out, which keeps the sweep linear whatever they overlap. */
enum { DEEPEST_STACK = 2048 };

typedef struct {
    int64_t time;
    StackId *answer;
} Probe;

typedef VEC(Probe) Probes;

typedef struct {
    const HostSpan *span;
    int64_t earliest_end; ///< Of this and the entries before it.
    StackId stack;
    uint32_t event; ///< For an operator that is a piece of work.
} OpenSpan;

typedef struct {
    Trace *trace;
    OpenSpan open[DEEPEST_STACK];
    size_t depth;
    size_t interned; ///< How many entries have their `stack`.
} Sweep;

static void push(Sweep *sweep, OpenSpan entry) {
    assert(sweep->depth < DEEPEST_STACK);
    entry.earliest_end = entry.span->end;
    if (sweep->depth && sweep->open[sweep->depth - 1].earliest_end < entry.earliest_end) {
        entry.earliest_end = sweep->open[sweep->depth - 1].earliest_end;
    }
    sweep->open[sweep->depth++] = entry;
}

static void close_ended(Sweep *sweep, int64_t time) {
    size_t depth = sweep->depth;
    while (sweep->depth && sweep->open[sweep->depth - 1].earliest_end <= time) {
        sweep->depth--;
    }
    if (sweep->interned > sweep->depth) {
        sweep->interned = sweep->depth;
    }
    for (size_t i = sweep->depth; i < depth; i++) {
        if (sweep->open[i].span->end > time) {
            push(sweep, sweep->open[i]);
        }
    }
}

static void open_span(Sweep *sweep, const HostSpan *span, uint32_t event) {
    close_ended(sweep, span->start);
    if (sweep->depth < DEEPEST_STACK) {
        push(sweep, (OpenSpan){.span = span, .event = event});
    }
}

static StackId stack_at(Sweep *sweep, int64_t time) {
    close_ended(sweep, time);
    StackId stack = sweep->interned ? sweep->open[sweep->interned - 1].stack : NO_STACK;
    for (; sweep->interned < sweep->depth; sweep->interned++) {
        OpenSpan *entry = &sweep->open[sweep->interned];
        Level level = {.outer = stack, .name = entry->span->name, .kind = entry->span->kind};
        stack = entry->stack = trace_add_level(sweep->trace, level);
    }
    return stack;
}

static int compare_probes(const void *a, const void *b) {
    return COMPARE(((const Probe *)a)->time, ((const Probe *)b)->time);
}

static int compare_spans(const void *left, const void *right) {
    static const int NESTING[] = {
        [LEVEL_RANGE] = 0, [LEVEL_MODULE] = 1, [LEVEL_FRAME] = 1, [LEVEL_OPERATOR] = 2};
    const HostSpan *a = left, *b = right;
    if (a->start != b->start) {
        return COMPARE(a->start, b->start);
    }
    if (a->end != b->end) {
        return COMPARE(b->end, a->end);
    }
    int by_kind = NESTING[a->kind] - NESTING[b->kind];
    return by_kind ? by_kind : COMPARE((uint32_t)a->order, (uint32_t)b->order);
}

static bool holds_a_probe(const HostSpan *span, Probes probes) {
    size_t before = VEC_COUNT_LEADING(item, probes, item->time < span->start);
    return before < probes.count && probes.items[before].time < span->end;
}

/** Sorts the probes, and leaves the thread with the spans that matter to them, sorted too. */
static void prepare(HostThread *thread, Probes probes, bool keep_operators) {
    VEC_SORT(probes, compare_probes);
    size_t kept = 0;
    VEC_EACH (span, thread->spans) {
        if ((keep_operators && span->kind == LEVEL_OPERATOR) || holds_a_probe(span, probes)) {
            thread->spans.items[kept++] = *span;
        }
    }
    thread->spans.count = kept;
    VEC_SORT(thread->spans, compare_spans);
}

static void answer(Trace *trace, HostThread *thread, Probes probes, Sweep *sweep) {
    prepare(thread, probes, false);
    sweep->trace = trace;
    sweep->depth = sweep->interned = 0;
    size_t next = 0;
    VEC_EACH (probe, probes) {
        for (; next < thread->spans.count && thread->spans.items[next].start <= probe->time;
             next++) {
            open_span(sweep, &thread->spans.items[next], 0);
        }
        *probe->answer = stack_at(sweep, probe->time);
    }
}

void stacks_assign(Collection *collection) {
    Trace *trace = collection->trace;
    Arena *arena = &collection->arena;
    Probes *probes = NEW_ARRAY(arena, Probes, collection->threads.count);
    VEC_EACH (launch, trace->calls) {
        VEC_PUSH(arena, probes[launch->thread],
                 (Probe){.time = launch->time, .answer = &launch->stack});
    }
    VEC_EACH (gap, trace->gaps) {
        uint32_t launch = trace->events.items[gap->next_event].launch;
        if (launch != NO_LAUNCH) {
            VEC_PUSH(arena, probes[trace->calls.items[launch].thread],
                     (Probe){.time = gap->start + gap->duration / 2, .answer = &gap->stack});
        }
    }
    Sweep *sweep = NEW(arena, Sweep);
    for (size_t i = 0; i < collection->threads.count; i++) {
        answer(trace, &collection->threads.items[i], probes[i], sweep);
    }
    VEC_EACH (event, trace->events) {
        event->stack =
            event->launch == NO_LAUNCH ? NO_STACK : trace->calls.items[event->launch].stack;
    }
}

static void add_to_outer_operator(Collection *collection, Sweep *sweep, const HostSpan *span) {
    for (size_t i = sweep->depth; i-- > 0;) {
        const OpenSpan *outer = &sweep->open[i];
        if (outer->span->kind == LEVEL_OPERATOR) {
            int64_t *inner_ns = &collection->inner_ns.items[outer->event];
            int64_t overlap =
                (span->end < outer->span->end ? span->end : outer->span->end) - span->start;
            int64_t own = outer->span->end - outer->span->start - *inner_ns;
            *inner_ns += overlap < own ? overlap : own;
            return;
        }
    }
}

static uint32_t add_operator(Collection *collection, Sweep *sweep, uint32_t thread,
                             const HostSpan *span) {
    Trace *trace = sweep->trace;
    StackId stack = stack_at(sweep, span->start);
    add_to_outer_operator(collection, sweep, span);
    VEC_PUSH(&collection->arena, collection->inner_ns, 0);
    VEC_PUSH(&trace->arena, trace->events,
             (DeviceEvent){.start = span->start,
                           .duration = span->end - span->start,
                           .name = span->name,
                           .launch = (uint32_t)trace->calls.count,
                           .step = NO_STEP,
                           .stack = stack,
                           .kind = DEVICE_OPERATOR});
    VEC_PUSH(
        &trace->arena, trace->calls,
        (RuntimeCall){.time = span->start, .thread = thread, .name = span->name, .stack = stack});
    return (uint32_t)trace->events.count - 1;
}

void stacks_make_operator_events(Collection *collection) {
    Sweep *sweep = NEW(&collection->arena, Sweep);
    sweep->trace = collection->trace;
    for (uint32_t i = 0; i < collection->threads.count; i++) {
        AUTO_ARENA scratch = {0};
        HostThread *thread = &collection->threads.items[i];
        Probes starts = {0};
        VEC_EACH (span, thread->spans) {
            if (span->kind == LEVEL_OPERATOR) {
                VEC_PUSH(&scratch, starts, (Probe){.time = span->start});
            }
        }
        prepare(thread, starts, true);
        sweep->depth = sweep->interned = 0;
        VEC_EACH (span, thread->spans) {
            bool is_operator = span->kind == LEVEL_OPERATOR;
            open_span(sweep, span, is_operator ? add_operator(collection, sweep, i, span) : 0);
        }
    }
    trace_sort_events(collection->trace);
}

void stacks_leave_own_time(Collection *collection) {
    VEC_EACH (event, collection->trace->events) {
        event->duration -= collection->inner_ns.items[event->launch];
    }
}
