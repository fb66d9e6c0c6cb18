/*
 * A sampled stack has two levels that are no calls: the line, and last the thread's state.
 *
 *   step; schedule; line 141; heapq.py:nsmallest; <running Python>
 */
#include "trace/analyse/samples.h"

static SampleState state_named(Str name) {
    return str_is(name, "<running Python>")   ? STATE_PYTHON
           : str_is(name, "<in native code>") ? STATE_NATIVE
           : str_is(name, "<blocked>")        ? STATE_BLOCKED
                                              : STATE_UNKNOWN;
}

static Cause cause_of(ProcessRole role, uint8_t flags, SampleState state) {
    if (flags & IN_COMPILER) {
        return CAUSE_COMPILING;
    }
    if (flags & WAITS_FOR_PROCESS) {
        return role == PROCESS_FRONTEND ? CAUSE_REQUESTS : CAUSE_OTHER_PROCESS;
    }
    // An event loop that is not blocked reads and writes its sockets.
    if (flags & WAITS_FOR_REQUESTS && !(flags & IS_EVENT_LOOP && state == STATE_NATIVE)) {
        return CAUSE_REQUESTS;
    }
    if (flags & IN_COLLECTIVE) {
        return CAUSE_COMMUNICATION;
    }
    if (role == PROCESS_WORKER) {
        return state == STATE_PYTHON ? CAUSE_HOST_WORK : CAUSE_WORK;
    }
    return state != STATE_BLOCKED      ? CAUSE_HOST_WORK
           : role == PROCESS_SCHEDULER ? CAUSE_OTHER_PROCESS
                                       : CAUSE_REQUESTS;
}

/** A comprehension or a lambda is better known by the function around it. */
static bool is_named_code(const Trace *trace, StackId id) {
    return trace_innermost(trace, id)->code == id &&
           !str_starts(trace_frame(trace, id)->function, "<");
}

SampleUse *samples_read(Arena *arena, const Profile *profile) {
    const Trace *trace = profile->trace;
    SampleUse *uses = NEW_ARRAY(arena, SampleUse, trace->levels.count);
    for (StackId id = NO_STACK + 1; id < trace->levels.count; id++) {
        const Level *level = &trace->levels.items[id];
        const Frame *frame = trace_frame(trace, id);
        SampleUse use = uses[level->outer];
        if (is_named_code(trace, id) || !is_named_code(trace, use.function) || !use.function) {
            use.function = owning_level(trace, id);
        }
        if (frame_is_line(frame) && str_equal(trace_frame(trace, level->outer)->path,
                                              trace_frame(trace, use.function)->path)) {
            use.line = level->name;
        }
        use.state = state_named(frame->name);
        uint8_t flags = profile->stack_flags[id];
        use.cause = cause_of(trace->watch->role, flags, use.state);
        // Generated code does nothing but launch, which is no fault of the function that calls it.
        if (use.cause == CAUSE_HOST_WORK && level->innermost.compiled &&
            level->innermost.compiled >= level->innermost.code) {
            use.cause = CAUSE_LAUNCHING;
        }
        use.is_listed =
            use.cause != CAUSE_HOST_WORK &&
            flags & (IN_COMPILER | WAITS_FOR_PROCESS | WAITS_FOR_REQUESTS | IN_COLLECTIVE);
        uses[id] = use;
    }
    return uses;
}

int64_t sample_weight(const Profile *profile, const Slice *slice) {
    if (!slice->segment.stack) {
        return 0;
    }
    // A collection holds the sampler off, so the sample after it stands for it too.
    return greater(0, interval_set_overlap(&profile->short_slices, slice->time) -
                          interval_set_overlap(&profile->collections, slice->time));
}

StackId *samples_find_culprits(Arena *arena, const Profile *profile, const SampleUse *uses,
                               const int64_t *ns) {
    const Trace *trace = profile->trace;
    AUTO_ARENA scratch = {0};
    int64_t *all_ns = NEW_ARRAY(&scratch, int64_t, trace->levels.count);
    int64_t *host_ns = NEW_ARRAY(&scratch, int64_t, trace->levels.count);
    for (StackId id = (StackId)trace->levels.count - 1; id > NO_STACK; id--) {
        all_ns[id] += ns[id];
        host_ns[id] += uses[id].cause == CAUSE_HOST_WORK ? ns[id] : 0;
        all_ns[trace->levels.items[id].outer] += all_ns[id];
        host_ns[trace->levels.items[id].outer] += host_ns[id];
    }
    StackId *culprits = NEW_ARRAY(arena, StackId, trace->levels.count);
    for (StackId id = NO_STACK + 1; id < trace->levels.count; id++) {
        StackId outer = culprits[trace->levels.items[id].outer];
        bool is_chosen = outer ? host_ns[id] > host_ns[outer] / INNER_FUNCTION_PARTS
                               : host_ns[id] >= all_ns[id] / 100 * ALL_HOST_WORK_PERCENT;
        culprits[id] = is_chosen && is_named_code(trace, id) ? id : outer;
    }
    for (StackId id = NO_STACK + 1; id < trace->levels.count; id++) {
        culprits[id] = culprits[id] ? culprits[id] : uses[id].function;
    }
    return culprits;
}

// The interpreter's lock.

/** What one of the other threads does in the short slices. */
typedef struct {
    int64_t python_ns, native_ns;
    StackId top; ///< The stack in which it runs the most Python.
} Activity;

static Activity activity_of(Arena *arena, const Profile *profile, const SampleUse *uses,
                            uint32_t thread, Intervals *python) {
    AUTO_ARENA scratch = {0};
    int64_t *by_stack = NEW_ARRAY(&scratch, int64_t, profile->trace->levels.count);
    Activity activity = {0};
    Slice slice;
    for (Slices slices = slices_of(profile, thread, profile->trace->watch->time);
         slices_next(&slices, &slice);) {
        StackId stack = slice.segment.stack;
        int64_t ns = sample_weight(profile, &slice);
        activity.native_ns += uses[stack].state == STATE_NATIVE ? ns : 0;
        if (ns && uses[stack].state == STATE_PYTHON) {
            activity.python_ns += ns;
            by_stack[stack] += ns;
            activity.top = by_stack[stack] > by_stack[activity.top] ? stack : activity.top;
            VEC_PUSH(arena, *python, slice.time);
        }
    }
    return activity;
}

/** The share of its time in which the thread that steps is blocked though the lock is free. */
static double share_blocked_anyway(const Profile *profile, const SampleUse *uses,
                                   const IntervalSet *lock_is_held) {
    const Watch *watch = profile->trace->watch;
    int64_t all_ns = 0, blocked_ns = 0;
    Slice slice;
    for (Slices slices = slices_of(profile, watch->thread, watch->time);
         slices_next(&slices, &slice);) {
        int64_t ns = greater(0, sample_weight(profile, &slice) -
                                    interval_set_overlap(lock_is_held, slice.time));
        all_ns += ns;
        blocked_ns += uses[slice.segment.stack].state == STATE_BLOCKED ? ns : 0;
    }
    return all_ns >= SHORTEST_SAMPLED_NS ? (double)blocked_ns / (double)all_ns : 0;
}

/** Of the time in which the thread that steps is in a function that is known to wait. */
static double share_in_waits(const Profile *profile, const SampleUse *uses) {
    const Watch *watch = profile->trace->watch;
    int64_t all_ns = 1, waits_ns = 0;
    Slice slice;
    for (Slices slices = slices_of(profile, watch->thread, watch->time);
         slices_next(&slices, &slice);) {
        int64_t ns = sample_weight(profile, &slice);
        const SampleUse *use = &uses[slice.segment.stack];
        all_ns += ns;
        waits_ns += use->state == STATE_BLOCKED && use->is_listed ? ns : 0;
    }
    return (double)waits_ns / (double)all_ns;
}

/**
 * The time that steps take in the short slices, as a share of that in the others. It is 1 unless
 * three in four of the former are quicker than the median of the latter.
 */
static double step_time_in_short_slices(const Profile *profile) {
    enum { FEWEST_STEPS = 8 };
    AUTO_ARENA scratch = {0};
    Numbers inside = {0}, outside = {0};
    VEC_EACH (step, profile->steps) {
        int64_t ns = length_of(step->time);
        int64_t short_ns = interval_set_overlap(&profile->short_slices, step->time);
        if (step->is_counted && !short_ns) {
            VEC_PUSH(&scratch, outside, ns);
        } else if (step->is_counted && short_ns == ns) {
            VEC_PUSH(&scratch, inside, ns);
        }
    }
    if (inside.count < FEWEST_STEPS || outside.count < FEWEST_STEPS) {
        return 1;
    }
    numbers_sort(inside);
    int64_t inside_ns = inside.items[inside.count * 3 / 4], outside_ns = median_of(outside);
    return inside_ns < outside_ns ? (double)inside_ns / (double)outside_ns : 1;
}

/*
 * A thread that waits for the lock is neither running nor queued. Nor is one that waits for its
 * device or its input, so what it would wait anyway is taken off: as much for each step as in the
 * short slices. And it cannot have waited for longer than the others ran Python.
 */
LockWait samples_find_lock_wait(const Profile *profile, const SampleUse *uses) {
    const Watch *watch = profile->trace->watch;
    AUTO_ARENA scratch = {0};
    Intervals python = {0};
    LockWait wait = {0};
    int64_t off_ns = 0, held_ns = 0, most_ns = 0;
    VEC_EACH (thread, watch->threads) {
        if (thread->cpu_ns == UNKNOWN) {
            continue;
        }
        int64_t runnable_ns = thread->cpu_ns + greater(0, thread->queued_ns);
        if (thread->thread == watch->thread) {
            off_ns = watch->own_interval_ns - runnable_ns;
            continue;
        }
        Activity activity = activity_of(&scratch, profile, uses, thread->thread, &python);
        int64_t ns =
            part_of(runnable_ns, activity.python_ns, activity.python_ns + activity.native_ns);
        held_ns += ns;
        if (ns > most_ns) {
            most_ns = ns;
            wait = (LockWait){.holder = thread->name, .code = uses[activity.top]};
        }
    }
    IntervalSet lock_is_held = interval_set_of(&scratch, python);
    double anyway = share_blocked_anyway(profile, uses, &lock_is_held);
    double waits = share_in_waits(profile, uses);
    double share = (anyway > waits ? anyway : waits) * step_time_in_short_slices(profile);
    off_ns -= (int64_t)(share * (double)watch->own_interval_ns);
    wait.ns = greater(0, lesser(off_ns, held_ns));
    return wait;
}
