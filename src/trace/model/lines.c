/*
 * In the extra step of `capture --lines`, a marker surrounds each line that runs:
 *
 *   frames    |------------- forward -------------|
 *   markers     |--- line 7 ---| |--- line 8 ---|
 *   launches        gemm             gemm
 *
 * So each launch of that step has a second stack, whose frames have their lines. Another step of
 * the stage gets those for a stack from which it launches the same work in the same order.
 */
#include "trace/model/collection.h"

typedef struct {
    int64_t end;
    StackId frame; ///< The level that runs it, or NO_STACK.
    SourceLine line;
} OpenLine;

/** What one step launches from one stack. */
typedef struct {
    uint32_t step;
    StackId stack;
    VEC(uint32_t) calls;
} Launches;

typedef struct {
    Collection *collection;
    Trace *trace;
    Arena *arena;
    uint32_t step; ///< The one with the markers.
    VEC(OpenLine) open;
    StackId *with_lines; ///< By call; NO_STACK if it has none.
    NameId *work;        ///< By call: what it launched. NO_NAME for a graph's replay.
} Lining;

/** The step in which the markers start, or NO_STEP. */
static uint32_t marked_step(const Collection *collection) {
    int64_t first = collection->first_line;
    size_t begun = VEC_COUNT_LEADING(step, collection->trace->steps, step->start <= first);
    return first == INT64_MAX || !begun ? NO_STEP : (uint32_t)begun - 1;
}

/** The innermost frame of the entry's function. The profiler shortens a frame's path. */
static StackId frame_of_entry(const Trace *trace, StackId stack, const Value *entry) {
    const char *file = value_text(entry, "file"), *function = value_text(entry, "function");
    for (; file && function && stack; stack = trace->levels.items[stack].outer) {
        const Frame *frame = trace_frame(trace, stack);
        size_t length = strlen(file);
        if (frame->path.len && frame->path.len <= length && str_is(frame->function, function) &&
            str_is(frame->path, file + length - frame->path.len)) {
            return stack;
        }
    }
    return NO_STACK;
}

static void close_lines(Lining *lining, int64_t time) {
    while (lining->open.count && VEC_LAST(lining->open)->end <= time) {
        lining->open.count--;
    }
}

static void open_line(Lining *lining, uint32_t thread, const Marker *marker) {
    Values entries = value_items(lining->collection->annotations, "lines");
    const Value *entry =
        (size_t)marker->number < entries.count ? &entries.items[marker->number] : NULL;
    Trace *trace = lining->trace;
    StackId stack = thread_stack_at(&trace->threads.items[thread], marker->start);
    close_lines(lining, marker->start);
    VEC_PUSH(lining->arena, lining->open,
             (OpenLine){marker->end, frame_of_entry(trace, stack, entry),
                        annotation_line(trace, entry)});
}

/** The stack again, in which each frame has its line if that is among the first `open`. */
static StackId add_lines(Lining *lining, StackId stack, size_t open) {
    if (stack == NO_STACK) {
        return NO_STACK;
    }
    // An inner level has a higher number, so lines of frames that are not in the stack are passed.
    const OpenLine *lines = lining->open.items;
    while (open && (lines[open - 1].frame > stack || lines[open - 1].frame == NO_STACK)) {
        open--;
    }
    SourceLine line =
        open && lines[open - 1].frame == stack ? lines[open - 1].line : (SourceLine){0};
    Level level = lining->trace->levels.items[stack];
    StackId outer = add_lines(lining, level.outer, open);
    return trace_add_level_at(lining->trace, outer, level.name, level.kind, line);
}

/** The calls that have events are in order of thread, and then of time. */
static void read_marked_step(Lining *lining) {
    Trace *trace = lining->trace;
    uint32_t thread = UINT32_MAX;
    size_t next = 0;
    VEC_EACH (call, trace->calls) {
        if (call->step != lining->step || !call->has_events) {
            continue;
        }
        if (call->thread != thread) {
            thread = call->thread;
            next = lining->open.count = 0;
        }
        Markers markers = lining->collection->threads.items[thread].lines;
        for (; next < markers.count && markers.items[next].start <= call->time; next++) {
            open_line(lining, thread, &markers.items[next]);
        }
        close_lines(lining, call->time);
        lining->with_lines[call - trace->calls.items] =
            add_lines(lining, call->stack, lining->open.count);
    }
}

static bool is_same_work(const Lining *lining, const Launches *a, const Launches *b) {
    bool is_same = a->calls.count == b->calls.count;
    for (size_t i = 0; is_same && i < a->calls.count; i++) {
        is_same = lining->work[a->calls.items[i]] == lining->work[b->calls.items[i]];
    }
    return is_same;
}

static void copy_to_other_steps(Lining *lining) {
    const Trace *trace = lining->trace;
    Stage stage = trace->steps.items[lining->step].stage;
    Map keys = {.arena = lining->arena};
    VEC(Launches) all = {0};
    VEC_EACH (call, trace->calls) {
        if (call->has_events && call->step != NO_STEP &&
            trace->steps.items[call->step].stage == stage) {
            uint32_t key[] = {call->step, call->stack};
            size_t number = map_add_copy(&keys, KEY_OF(key));
            if (number >= all.count) {
                VEC_PUSH(lining->arena, all, (Launches){call->step, call->stack});
            }
            VEC_PUSH(lining->arena, all.items[number].calls, (uint32_t)(call - trace->calls.items));
        }
    }
    VEC_EACH (launches, all) {
        uint32_t key[] = {lining->step, launches->stack};
        size_t marked = map_find(&keys, KEY_OF(key));
        if (marked == NOT_FOUND || !is_same_work(lining, launches, &all.items[marked])) {
            continue;
        }
        for (size_t i = 0; i < launches->calls.count; i++) {
            lining->with_lines[launches->calls.items[i]] =
                lining->with_lines[all.items[marked].calls.items[i]];
        }
    }
}

void lines_give_out(Collection *collection) {
    Trace *trace = collection->trace;
    Lining lining = {collection, trace, &collection->arena, marked_step(collection)};
    if (lining.step == NO_STEP) {
        return;
    }
    lining.with_lines = NEW_ARRAY(lining.arena, StackId, trace->calls.count);
    lining.work = NEW_ARRAY(lining.arena, NameId, trace->calls.count);
    VEC_EACH (event, trace->events) {
        if (event->launch != NO_LAUNCH && !trace->calls.items[event->launch].is_graph_replay) {
            lining.work[event->launch] = event->name;
        }
    }
    read_marked_step(&lining);
    copy_to_other_steps(&lining);
    VEC_EACH (event, trace->events) {
        if (event->launch != NO_LAUNCH && lining.with_lines[event->launch]) {
            event->stack = lining.with_lines[event->launch];
        }
    }
}

static void remove_intervals_from(Intervals *intervals, int64_t end) {
    size_t kept = 0;
    VEC_EACH (interval, *intervals) {
        if (interval->start < end) {
            intervals->items[kept++] = *interval;
        }
    }
    intervals->count = kept;
}

/** Returns the new index of each call, or NO_LAUNCH. */
static const uint32_t *remove_calls_from(Arena *arena, Trace *trace, int64_t end) {
    uint32_t *moved = NEW_ARRAY(arena, uint32_t, trace->calls.count), kept = 0;
    for (size_t i = 0; i < trace->calls.count; i++) {
        moved[i] = trace->calls.items[i].time < end ? kept++ : NO_LAUNCH;
        if (moved[i] != NO_LAUNCH) {
            trace->calls.items[moved[i]] = trace->calls.items[i];
        }
    }
    trace->calls.count = kept;
    return moved;
}

void lines_remove_step(Collection *collection) {
    Trace *trace = collection->trace;
    uint32_t marked = marked_step(collection);
    if (marked == NO_STEP || marked == 0) { // Alone, it is better than nothing.
        return;
    }
    int64_t end = trace->steps.items[marked].start;
    trace->steps.count = marked;
    const uint32_t *moved = remove_calls_from(&collection->arena, trace, end);
    size_t kept = 0;
    VEC_EACH (event, trace->events) {
        bool has_launch = event->launch != NO_LAUNCH;
        if (has_launch ? moved[event->launch] != NO_LAUNCH : event->start < end) {
            event->launch = has_launch ? moved[event->launch] : NO_LAUNCH;
            trace->events.items[kept++] = *event;
        }
    }
    trace->events.count = kept;
    VEC_EACH (thread, trace->threads) {
        thread->timeline.count = VEC_COUNT_LEADING(segment, thread->timeline, segment->start < end);
        VEC_EACH (segment, thread->timeline) {
            segment->call = segment->call == NO_CALL ? NO_CALL : moved[segment->call];
        }
        VEC_PUSH(&trace->arena, thread->timeline, (Segment){.start = end, .call = NO_CALL});
    }
    remove_intervals_from(&trace->overheads, end);
    remove_intervals_from(&trace->host_collectives, end);
}
