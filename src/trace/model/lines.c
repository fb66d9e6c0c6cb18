/*
 * In the extra step of `capture --lines`, a marker surrounds each line that runs:
 *
 *   frames    |------------- forward -------------|
 *   markers     |--- line 7 ---| |--- line 8 ---|
 *   launches        gemm             gemm
 *
 * So each launch of that step has a second stack, whose frames have their lines. Another step of
 * the stage gets those for a stack from which it launches the same work in the same order.
 *
 * Stacks are compared only from the outermost frame that has a line inwards. The callers of the
 * step function differ between steps: the profiler names a frame that began before the recording by
 * the line that it was at, and may lack such a frame altogether.
 *
 * For a line of generated code, our helper noted the model's own stack. At the end, that takes the
 * place of the generated frame.
 */
#include "trace/model/kernel_name.h"
#include "trace/model/noted_levels.h"

#include "base/dict.h"

/** Work that takes this many times as long as other work, and a margin more, is not the same. */
enum { OTHER_WORK_RATIO = 4, KERNEL_MARGIN_NS = 5000, OPERATOR_MARGIN_NS = 100000 };

/** A number for the innermost levels of a stack. Equal names in equal order have the same. */
typedef uint32_t SuffixId;
enum { NO_SUFFIX = UINT32_MAX };

typedef struct {
    uint32_t levels;
    bool is_marked; ///< A launch of the marked step has it, with a line at its outermost level.
} Suffix;

typedef struct {
    int64_t end;
    StackId frame; ///< The level that runs it, or NO_STACK.
    SourceLine line;
    size_t noted; ///< For generated code, its level; else NOT_FOUND.
} OpenLine;

/** The innermost line of generated code around a call. */
typedef struct {
    NameId frame; ///< NO_NAME if there is none.
    size_t noted;
} Generated;

/** What one step launches from the stacks that have one suffix. */
typedef struct {
    uint32_t step;
    SuffixId suffix;
    VEC(uint32_t) calls;
} Launches;

/** What one call launched. */
typedef struct {
    NameId name;             ///< NO_NAME for a graph's replay.
    int64_t ns;              ///< UNKNOWN if its length says nothing of what it is.
    bool is_other;           ///< The marked step has other work in its place.
    bool is_in_a_timed_step; ///< It is of the marked step, and another step has the same.
} Work;

typedef struct {
    Collection *collection;
    Trace *trace;
    Arena *arena;
    uint32_t step; ///< The one with the markers.
    VEC(OpenLine) open;
    StackId *with_lines;  ///< By call; NO_STACK if it has none.
    Work *work;           ///< By call.
    Generated *generated; ///< By call.
    NotedLevels noted;
    DICT(StackId) grafts;  ///< A key is a stack and a noted level.
    DICT(Suffix) suffixes; ///< A key is a suffix, and the name of the level outside it.
    DICT(StackId) copies;  ///< A key holds the arguments of one call of copy_lines.
} LineMatcher;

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

static void close_lines(LineMatcher *matcher, int64_t time) {
    while (matcher->open.count && VEC_LAST(matcher->open)->end <= time) {
        matcher->open.count--;
    }
}

static void open_line(LineMatcher *matcher, uint32_t thread, const Marker *marker) {
    Values entries = value_items(matcher->collection->annotations, "lines");
    const Value *entry =
        (size_t)marker->number < entries.count ? &entries.items[marker->number] : NULL;
    Trace *trace = matcher->trace;
    StackId stack = thread_stack_at(&trace->threads.items[thread], marker->start);
    close_lines(matcher, marker->start);
    VEC_PUSH(matcher->arena, matcher->open,
             (OpenLine){marker->end, frame_of_entry(trace, stack, entry),
                        annotation_line(trace, entry), noted_level_of(&matcher->noted, entry)});
}

static void note_generated_line(LineMatcher *matcher, size_t call) {
    VEC_EACH (line, matcher->open) {
        if (line->noted != NOT_FOUND && line->frame) {
            matcher->generated[call] =
                (Generated){matcher->trace->levels.items[line->frame].name, line->noted};
        }
    }
    // Generated code has no branches, so its work is the same however long it takes.
    if (matcher->open.count && VEC_LAST(matcher->open)->noted != NOT_FOUND) {
        matcher->work[call].ns = UNKNOWN;
    }
}

/** The stack again, in which each frame has its line if that is among the first `open`. */
static StackId add_lines(LineMatcher *matcher, StackId stack, size_t open) {
    if (stack == NO_STACK) {
        return NO_STACK;
    }
    // An inner level has a higher number, so lines of frames that are not in the stack are passed.
    const OpenLine *lines = matcher->open.items;
    while (open && (lines[open - 1].frame > stack || lines[open - 1].frame == NO_STACK)) {
        open--;
    }
    SourceLine line =
        open && lines[open - 1].frame == stack ? lines[open - 1].line : (SourceLine){0};
    Level level = matcher->trace->levels.items[stack];
    StackId outer = add_lines(matcher, level.outer, open);
    return trace_add_level_at(matcher->trace, outer, level.name, level.kind, line);
}

/** Adds the suffix that reaches out to the stack's outermost line, if it has any. */
static void mark_suffix(LineMatcher *matcher, StackId stack) {
    const Level *levels = matcher->trace->levels.items;
    SuffixId suffix = NO_SUFFIX, outermost = NO_SUFFIX;
    for (uint32_t count = 1; stack; stack = levels[stack].outer, count++) {
        uint32_t key[] = {suffix, levels[stack].name};
        suffix = (SuffixId)DICT_INDEX(matcher->suffixes, KEY_OF(key), (Suffix){.levels = count});
        outermost = levels[stack].line.number ? suffix : outermost;
    }
    if (outermost != NO_SUFFIX) {
        matcher->suffixes.items[outermost].is_marked = true;
    }
}

/** The longest marked suffix of the stack, or NO_SUFFIX. */
static SuffixId find_suffix(const LineMatcher *matcher, StackId stack) {
    const Level *levels = matcher->trace->levels.items;
    SuffixId suffix = NO_SUFFIX, longest = NO_SUFFIX;
    for (; stack; stack = levels[stack].outer) {
        uint32_t key[] = {suffix, levels[stack].name};
        size_t found = map_find(&matcher->suffixes.keys, KEY_OF(key));
        if (found >= matcher->suffixes.count) {
            break;
        }
        suffix = (SuffixId)found;
        longest = matcher->suffixes.items[suffix].is_marked ? suffix : longest;
    }
    return longest;
}

/** The calls that have events are in order of thread, and then of time. */
static void read_marked_step(LineMatcher *matcher) {
    Trace *trace = matcher->trace;
    uint32_t thread = UINT32_MAX;
    size_t next = 0;
    VEC_EACH (call, trace->calls) {
        if (call->step != matcher->step || !call->has_events) {
            continue;
        }
        if (call->thread != thread) {
            thread = call->thread;
            next = matcher->open.count = 0;
        }
        Markers markers = matcher->collection->threads.items[thread].lines;
        for (; next < markers.count && markers.items[next].start <= call->time; next++) {
            open_line(matcher, thread, &markers.items[next]);
        }
        close_lines(matcher, call->time);
        size_t index = (size_t)(call - trace->calls.items);
        matcher->with_lines[index] = add_lines(matcher, call->stack, matcher->open.count);
        mark_suffix(matcher, matcher->with_lines[index]);
        note_generated_line(matcher, index);
        // An operator that is written in Python was slowed by the following of its own lines.
        if (next < markers.count && markers.items[next].start < call->time + call->duration) {
            matcher->work[index].ns = UNKNOWN;
        }
    }
}

static bool is_far_longer(const Trace *trace, Work a, Work b) {
    int64_t margin = trace->has_device ? KERNEL_MARGIN_NS : OPERATOR_MARGIN_NS;
    return a.ns != UNKNOWN && b.ns != UNKNOWN && (a.ns - margin) / OTHER_WORK_RATIO > b.ns;
}

static NameId shapes_of(const Trace *trace, uint32_t call) {
    return trace->operators.items[trace->calls.items[call].op].dims;
}

static bool is_same_launch(const LineMatcher *matcher, uint32_t call, uint32_t marked_call) {
    const Trace *trace = matcher->trace;
    Work own = matcher->work[call], marked = matcher->work[marked_call];
    NameId shapes = shapes_of(trace, call);
    if (own.name != marked.name || (shapes && shapes == shapes_of(trace, marked_call))) {
        return own.name == marked.name;
    }
    // Other shapes may only be those of another batch, so the lengths decide. But an operator on a
    // CPU lasts far longer whenever the system interrupts it.
    bool may_be_interrupted = !trace->has_device && !shapes && marked.is_in_a_timed_step;
    return !is_far_longer(trace, marked, own) &&
           (may_be_interrupted || !is_far_longer(trace, own, marked));
}

/** Whether both steps agree on another call of the same operator from the same lines. */
static bool has_like_repeat(const LineMatcher *matcher, const Launches *own, const Launches *marked,
                            size_t index) {
    uint32_t call = marked->calls.items[index];
    for (size_t i = 0; i < marked->calls.count; i++) {
        uint32_t other = marked->calls.items[i];
        if (matcher->with_lines[other] == matcher->with_lines[call] &&
            matcher->work[other].name == matcher->work[call].name &&
            is_same_launch(matcher, own->calls.items[i], other)) {
            return true;
        }
    }
    return false;
}

static bool is_same_work(const LineMatcher *matcher, const Launches *a, const Launches *b) {
    bool is_same = a->calls.count == b->calls.count;
    for (size_t i = 0; is_same && i < a->calls.count; i++) {
        uint32_t call = a->calls.items[i], marked = b->calls.items[i];
        // The marked step may be interrupted too, so one slow call of many is still a match.
        bool may_be_interrupted = !matcher->trace->has_device &&
                                  matcher->work[call].name == matcher->work[marked].name &&
                                  matcher->work[marked].ns > matcher->work[call].ns;
        is_same = is_same_launch(matcher, call, marked) ||
                  (may_be_interrupted && has_like_repeat(matcher, a, b, i));
    }
    return is_same;
}

/** The stack again, with the lines that `marked` has in its innermost `levels`. */
static StackId copy_lines(LineMatcher *matcher, StackId stack, StackId marked, uint32_t levels) {
    if (!levels) {
        return stack;
    }
    uint32_t key[] = {stack, marked, levels};
    size_t known = map_find(&matcher->copies.keys, KEY_OF(key));
    if (known < matcher->copies.count) {
        return matcher->copies.items[known];
    }
    Trace *trace = matcher->trace;
    Level own = trace->levels.items[stack], other = trace->levels.items[marked];
    StackId outer = copy_lines(matcher, own.outer, other.outer, levels - 1);
    StackId copy = trace_add_level_at(trace, outer, own.name, own.kind, other.line);
    return *DICT_AT(matcher->copies, KEY_OF(key), copy);
}

static void copy_to_launches(LineMatcher *matcher, const Launches *launches,
                             const Launches *marked) {
    bool is_same = is_same_work(matcher, launches, marked);
    for (size_t i = 0; i < launches->calls.count; i++) {
        uint32_t call = launches->calls.items[i];
        matcher->work[call].is_other = !is_same;
        if (is_same) {
            matcher->work[marked->calls.items[i]].is_in_a_timed_step = true;
            matcher->generated[call] = matcher->generated[marked->calls.items[i]];
            matcher->with_lines[call] = copy_lines(matcher, matcher->trace->calls.items[call].stack,
                                                   matcher->with_lines[marked->calls.items[i]],
                                                   matcher->suffixes.items[marked->suffix].levels);
        }
    }
}

static void copy_to_other_steps(LineMatcher *matcher) {
    const Trace *trace = matcher->trace;
    Stage stage = trace->steps.items[matcher->step].stage;
    SuffixId *suffixes = NEW_ARRAY(matcher->arena, SuffixId, trace->levels.count);
    for (StackId stack = 0; stack < trace->levels.count; stack++) {
        suffixes[stack] = find_suffix(matcher, stack);
    }
    DICT(Launches) all = {.keys.arena = matcher->arena};
    VEC_EACH (call, trace->calls) {
        if (call->has_events && call->step != NO_STEP && suffixes[call->stack] != NO_SUFFIX &&
            trace->steps.items[call->step].stage == stage) {
            uint32_t key[] = {call->step, suffixes[call->stack]};
            Launches *launches =
                DICT_AT(all, KEY_OF(key), (Launches){call->step, suffixes[call->stack]});
            VEC_PUSH(matcher->arena, launches->calls, (uint32_t)(call - trace->calls.items));
        }
    }
    // The second pass knows which of the marked step's work a later step has too.
    for (int pass = 0; pass < 2; pass++) {
        VEC_EACH (launches, all) {
            uint32_t key[] = {matcher->step, launches->suffix};
            size_t marked = map_find(&all.keys, KEY_OF(key));
            if (marked != NOT_FOUND && launches->step != matcher->step) {
                copy_to_launches(matcher, launches, &all.items[marked]);
            }
        }
    }
}

/** Without a device, if an operator does not match, neither do the operators inside it. */
static void take_back_from_inner_operators(LineMatcher *matcher) {
    const RuntimeCall *other = NULL;
    for (size_t i = 0; i < matcher->trace->calls.count; i++) {
        const RuntimeCall *call = &matcher->trace->calls.items[i];
        if (other && call->thread == other->thread && call->time < other->time + other->duration) {
            matcher->with_lines[i] = NO_STACK;
            matcher->work[i].is_other = true;
        } else if (matcher->work[i].is_other) {
            other = call;
        }
    }
}

static Work *list_work(Arena *arena, const Trace *trace) {
    Work *work = NEW_ARRAY(arena, Work, trace->calls.count);
    VEC_EACH (event, trace->events) {
        if (event->launch == NO_LAUNCH || trace->calls.items[event->launch].is_graph_replay) {
            continue;
        }
        int64_t ns = event->kind == DEVICE_OPERATOR ? trace->calls.items[event->launch].duration
                                                    : event->duration;
        // A collective lasts for as long as the other ranks keep it waiting.
        bool is_collective = kernel_is_collective(trace_name(trace, event->name));
        work[event->launch] = (Work){event->name, is_collective ? UNKNOWN : ns};
    }
    return work;
}

/** The stack again, with the noted levels in place of its innermost generated frame. */
static StackId graft_model(LineMatcher *matcher, StackId stack, Generated generated) {
    size_t key[] = {stack, generated.noted}, known = map_find(&matcher->grafts.keys, KEY_OF(key));
    if (stack == NO_STACK || known < matcher->grafts.count) {
        return stack == NO_STACK ? NO_STACK : matcher->grafts.items[known];
    }
    Trace *trace = matcher->trace;
    Level level = trace->levels.items[stack];
    StackId grafted = level.name == generated.frame
                          ? noted_levels_graft(&matcher->noted, level.outer, generated.noted)
                          : trace_add_level_at(trace, graft_model(matcher, level.outer, generated),
                                               level.name, level.kind, level.line);
    return *DICT_AT(matcher->grafts, KEY_OF(key), grafted);
}

/** Where a product's sizes can change, they are known only through the tokens of its step. */
static int64_t rows_in_step(const LineMatcher *matcher, size_t level, uint32_t step) {
    const Step *steps = matcher->trace->steps.items;
    int64_t rows = noted_rows(&matcher->noted, level), tokens = steps[step].batch.tokens;
    int64_t marked_tokens = steps[matcher->step].batch.tokens;
    if (!value_is_true(matcher->noted.levels.items[level].entry, "dynamic")) {
        return rows;
    }
    if (marked_tokens == rows) {
        return tokens;
    }
    return marked_tokens == tokens && tokens != UNKNOWN ? rows : UNKNOWN;
}

static void describe_generated_work(LineMatcher *matcher, DeviceEvent *event) {
    Trace *trace = matcher->trace;
    Generated generated = matcher->generated[event->launch];
    event->stack = graft_model(matcher, event->stack, generated);
    const char *kernel = value_text(matcher->noted.levels.items[generated.noted].entry, "kernel");
    if (kernel && str_is(trace_name(trace, event->name), CPP_KERNEL)) {
        event->name = trace_add_name(trace, str(kernel));
    }
    int64_t rows = rows_in_step(matcher, generated.noted, trace->calls.items[event->launch].step);
    if (rows != UNKNOWN && !trace->operators.items[event->op].dims) {
        Operator product =
            noted_product(&matcher->noted, generated.noted, trace_name(trace, event->name), rows);
        if (product.name) {
            event->op = (uint32_t)trace->operators.count;
            VEC_PUSH(&trace->arena, trace->operators, product);
        }
    }
}

void lines_give_out(Collection *collection) {
    Trace *trace = collection->trace;
    LineMatcher matcher = {collection, trace, &collection->arena, marked_step(collection)};
    if (matcher.step == NO_STEP) {
        return;
    }
    matcher.suffixes.keys.arena = matcher.copies.keys.arena = matcher.grafts.keys.arena =
        matcher.arena;
    matcher.noted = noted_levels_read(collection, "line_levels");
    matcher.generated = NEW_ARRAY(matcher.arena, Generated, trace->calls.count);
    matcher.with_lines = NEW_ARRAY(matcher.arena, StackId, trace->calls.count);
    matcher.work = list_work(matcher.arena, trace);
    read_marked_step(&matcher);
    copy_to_other_steps(&matcher);
    if (!trace->has_device) {
        take_back_from_inner_operators(&matcher);
    }
    VEC_EACH (event, trace->events) {
        if (event->launch != NO_LAUNCH && matcher.with_lines[event->launch]) {
            event->stack = matcher.with_lines[event->launch];
            if (matcher.generated[event->launch].frame) {
                describe_generated_work(&matcher, event);
            }
        } else if (event->launch != NO_LAUNCH && matcher.work[event->launch].is_other) {
            trace->unlike_lines_step_ns += event->duration;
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
    if (marked == NO_STEP || marked == 0) { // The only step is kept, however slow.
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
