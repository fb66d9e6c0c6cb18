/*
 * Turns each thread's spans into a timeline of stacks:
 *
 *   spans      |------------ step ------------|
 *                 |--- aten::mm ---|
 *                    |- launch -|
 *   timeline   |A |B |B, call   |B |A         |     A is `step`, and B is `step; aten::mm`
 *
 * The spans are swept in order of their starts, with a list of those that are open. They need not
 * nest: a range starts inside the frame of `__enter__` and outlasts it. So one may leave the middle
 * of the list. Each entry knows the earliest end up to it, which tells at once when one next ends.
 */
#include "trace/model/collection.h"

enum {
    /** A stack that would grow beyond this many levels goes on from its inner half. */
    DEEPEST_STACK = 2048,
    HALF_STACK = DEEPEST_STACK / 2,
    /** No more spans outlast one that began before them. This keeps the sweep linear. */
    MOST_OUTLASTING = 64,
};

/** Up to release 0.3.0, the helper's frames have the patched file's name and these functions. */
#define HELPER_FUNCTIONS "is_compiling enter leave_all around"

typedef struct {
    const HostSpan *span;
    uint32_t op;    ///< For an operator, its index in Trace.operators once it has one.
    uint32_t event; ///< For an operator that became a device event, the index of its call.
    // These hold for this entry together with those before it:
    int64_t earliest_end;
    Segment state;
    bool is_in_hook;           ///< It is within a call that our wrapper made to the helper.
    uint32_t levels;           ///< In `state.stack`.
    StackId inner_half;        ///< Those beyond the first HALF_STACK, as a stack of their own.
    size_t innermost_operator; ///< Its depth, from 1; 0 if there is none.
} OpenSpan;

typedef struct {
    Collection *collection;
    Trace *trace;
    uint32_t thread;
    VEC(OpenSpan) open; ///< The first stands for nothing. Those beyond `depth` are closed.
    size_t depth;
    bool has_cut_stack;
} Sweep;

static void add_level(Sweep *sweep, OpenSpan *entry) {
    if (entry->levels == DEEPEST_STACK) {
        entry->state.stack = entry->inner_half;
        entry->inner_half = NO_STACK;
        entry->levels = HALF_STACK;
        sweep->has_cut_stack = true;
    }
    NameId name = span_signature(sweep->collection, entry->span).name;
    LevelKind kind = (LevelKind)entry->span->kind;
    entry->state.stack = trace_add_level(sweep->trace, entry->state.stack, name, kind);
    if (++entry->levels > HALF_STACK) {
        entry->inner_half = trace_add_level(sweep->trace, entry->inner_half, name, kind);
    }
}

/** The helper's frames are in no stack, and nor are those of the Python that its hooks call. */
static bool is_level(const OpenSpan *entry) {
    SpanKind kind = entry->span->kind;
    return kind < SPAN_WRAPPER && !(kind == SPAN_FRAME && entry->is_in_hook);
}

static void push(Sweep *sweep, OpenSpan entry) {
    if (sweep->depth + 1 == sweep->open.count) {
        VEC_PUSH(&sweep->collection->arena, sweep->open, entry);
    }
    const OpenSpan *outer = &sweep->open.items[sweep->depth++];
    const HostSpan *span = entry.span;
    entry.earliest_end = span->end < outer->earliest_end ? span->end : outer->earliest_end;
    entry.innermost_operator =
        span->kind == SPAN_OPERATOR ? sweep->depth : outer->innermost_operator;
    entry.state = outer->state;
    entry.levels = outer->levels;
    entry.inner_half = outer->inner_half;
    bool is_called_by_wrapper = outer->span && outer->span->kind == SPAN_WRAPPER;
    entry.is_in_hook = outer->is_in_hook || (is_called_by_wrapper && span->kind == SPAN_HELPER);
    entry.state.is_helper |= entry.is_in_hook;
    if (span->kind == SPAN_CALL) {
        entry.state.call = outer->state.call == NO_CALL ? span->name : outer->state.call;
    } else if (is_level(&entry)) {
        add_level(sweep, &entry);
    }
    if (is_called_by_wrapper && span->kind == SPAN_FRAME && !entry.is_in_hook) {
        const Frame *frame = trace_frame(sweep->trace, entry.state.stack);
        bool is_wrapped = str_ends(trace_name(sweep->trace, outer->span->name),
                                   frame->function.len ? frame->function.data : "\n");
        entry.state.is_helper |= !is_wrapped && str_among(frame->function, HELPER_FUNCTIONS);
    }
    sweep->open.items[sweep->depth] = entry;
}

static void add_segment(Sweep *sweep, int64_t start, bool is_entry) {
    Thread *thread = &sweep->trace->threads.items[sweep->thread];
    Segment segment = sweep->open.items[sweep->depth].state;
    segment.start = start;
    segment.is_entry = is_entry;
    // One without a length is kept only to count a call.
    if (thread->timeline.count && VEC_LAST(thread->timeline)->start == start &&
        !VEC_LAST(thread->timeline)->is_entry) {
        thread->timeline.count--;
    }
    VEC_PUSH(&sweep->trace->arena, thread->timeline, segment);
}

static void close_until(Sweep *sweep, int64_t time) {
    while (sweep->depth && sweep->open.items[sweep->depth].earliest_end <= time) {
        size_t depth = sweep->depth;
        int64_t end = sweep->open.items[depth].earliest_end;
        while (sweep->open.items[sweep->depth].earliest_end <= end) {
            sweep->depth--;
        }
        for (size_t i = sweep->depth + 1, kept = 0; i <= depth && kept < MOST_OUTLASTING; i++) {
            if (sweep->open.items[i].span->end > end) {
                push(sweep, sweep->open.items[i]);
                kept++;
            }
        }
        add_segment(sweep, end, false);
    }
}

static uint32_t add_operator(Sweep *sweep, const HostSpan *span) {
    VEC_PUSH(&sweep->trace->arena, sweep->trace->operators,
             span_signature(sweep->collection, span));
    return (uint32_t)sweep->trace->operators.count - 1;
}

static void place_call(Sweep *sweep, RuntimeCall *call) {
    const OpenSpan *top = &sweep->open.items[sweep->depth];
    OpenSpan *around = &sweep->open.items[top->innermost_operator];
    if (top->innermost_operator && call->is_launch && around->op == NO_OPERATOR) {
        around->op = add_operator(sweep, around->span);
    }
    call->stack = top->state.stack;
    call->op = call->is_launch ? around->op : NO_OPERATOR;
}

static void add_to_outer_operator(Sweep *sweep, const HostSpan *span) {
    const OpenSpan *outer = &sweep->open.items[sweep->open.items[sweep->depth].innermost_operator];
    if (outer->span) {
        int64_t *inner_ns = &sweep->collection->inner_ns.items[outer->event];
        int64_t overlap =
            (span->end < outer->span->end ? span->end : outer->span->end) - span->start;
        int64_t own = outer->span->end - outer->span->start - *inner_ns;
        *inner_ns += overlap < own ? overlap : own;
    }
}

/** Returns the index of the call that stands for its launch. */
static uint32_t add_operator_event(Sweep *sweep, const HostSpan *span) {
    Trace *trace = sweep->trace;
    add_to_outer_operator(sweep, span);
    RuntimeCall call = {.time = span->start,
                        .duration = span->end - span->start,
                        .thread = sweep->thread,
                        .name = span_signature(sweep->collection, span).name,
                        .stack = sweep->open.items[sweep->depth].state.stack,
                        .op = span->has_inputs ? add_operator(sweep, span) : NO_OPERATOR,
                        .is_launch = true,
                        .has_events = true};
    VEC_PUSH(&trace->arena, trace->events,
             (DeviceEvent){.start = span->start,
                           .duration = span->end - span->start,
                           .name = call.name,
                           .launch = (uint32_t)trace->calls.count,
                           .step = NO_STEP,
                           .kind = DEVICE_OPERATOR});
    VEC_PUSH(&trace->arena, trace->calls, call);
    while (sweep->collection->inner_ns.count < trace->calls.count) {
        VEC_PUSH(&sweep->collection->arena, sweep->collection->inner_ns, 0);
    }
    return (uint32_t)trace->calls.count - 1;
}

/** Outer ones first. A call comes last, so that it is inside all that starts with it. */
static int compare_spans(const void *left, const void *right) {
    static const int NESTING[] = {
        [SPAN_RANGE] = 0, [SPAN_MODULE] = 1,   [SPAN_WRAPPER] = 1, [SPAN_HELPER] = 1,
        [SPAN_FRAME] = 1, [SPAN_OPERATOR] = 2, [SPAN_CALL] = 3};
    const HostSpan *a = left, *b = right;
    if (a->start != b->start) {
        return COMPARE(a->start, b->start);
    }
    if (a->end != b->end && (a->kind == SPAN_CALL) == (b->kind == SPAN_CALL)) {
        return COMPARE(b->end, a->end);
    }
    int by_kind = NESTING[a->kind] - NESTING[b->kind];
    return by_kind ? by_kind : COMPARE((uint32_t)a->order, (uint32_t)b->order);
}

/** The profiler records Inductor's kernels for a CPU only as calls of a built-in function. */
static bool is_cpp_kernel(const Sweep *sweep, const HostSpan *span) {
    StackId caller = sweep->open.items[sweep->depth].state.stack;
    return span->kind == SPAN_FRAME && caller &&
           trace_innermost(sweep->trace, caller)->compiled == caller &&
           str_is(trace_name(sweep->trace, span->name), "<built-in function kernel>");
}

static void sweep_thread(Sweep *sweep, bool operators_are_events) {
    ThreadSpans *thread = &sweep->collection->threads.items[sweep->thread];
    VEC_SORT(thread->spans, compare_spans);
    VEC_EACH (span, thread->spans) {
        close_until(sweep, span->start);
        if (operators_are_events && is_cpp_kernel(sweep, span)) {
            span->kind = SPAN_OPERATOR;
            span->name = trace_add_name(sweep->trace, str(CPP_KERNEL));
        }
        OpenSpan entry = {.span = span};
        if (span->kind == SPAN_CALL) {
            place_call(sweep, &sweep->trace->calls.items[span->name]);
        } else if (span->kind == SPAN_OPERATOR && operators_are_events) {
            entry.event = add_operator_event(sweep, span);
        }
        if (span->start < span->end) {
            push(sweep, entry);
            add_segment(sweep, span->start, is_level(&sweep->open.items[sweep->depth]));
        }
    }
    close_until(sweep, INT64_MAX - 1);
}

void stacks_make(Collection *collection, bool operators_are_events) {
    Trace *trace = collection->trace;
    for (uint32_t i = 0; i < trace->calls.count; i++) {
        const RuntimeCall *call = &trace->calls.items[i];
        HostSpan span = {
            .start = call->time, .end = call->time + call->duration, .name = i, .kind = SPAN_CALL};
        VEC_PUSH(&collection->arena, collection->threads.items[call->thread].spans, span);
    }
    Sweep *sweep = NEW(&collection->arena, Sweep);
    sweep->collection = collection;
    sweep->trace = trace;
    VEC_PUSH(&collection->arena, sweep->open,
             (OpenSpan){.earliest_end = INT64_MAX, .state = {.call = NO_CALL}});
    for (; sweep->thread < trace->threads.count; sweep->thread++) {
        sweep_thread(sweep, operators_are_events);
    }
    if (sweep->has_cut_stack) {
        VEC_PUSH(
            &trace->arena, trace->facts.warnings,
            format(&trace->arena,
                   "stacks of more than %d levels are cut, and keep at least their innermost %d",
                   DEEPEST_STACK, HALF_STACK));
    }
    if (operators_are_events) {
        trace_sort_events(trace);
    }
    VEC_EACH (event, trace->events) {
        if (event->launch != NO_LAUNCH) {
            event->stack = trace->calls.items[event->launch].stack;
            event->op = trace->calls.items[event->launch].op;
        }
    }
}

void stacks_leave_own_time(Collection *collection) {
    VEC_EACH (event, collection->trace->events) {
        event->duration -= collection->inner_ns.items[event->launch];
    }
}
