/*
 * A step must wait for the device once, for its results. Any other wait that empties the device's
 * queue is a sync, since the device then stands idle until the host has launched more:
 *
 *   host     upload [waits] prepare launch [waits] launch launch [waits] reply [waits]
 *   device   ==============               =========      ================
 *                   a sync                 a sync                results       found it idle
 *
 * In the middle of a step, a wait for what was only just launched is a sync too, even if the device
 * has finished it. It keeps the host from ever getting ahead.
 */
#include "trace/analyse/waits.h"

/** One operator's wait. `.item()` copies and then synchronises, which is one. */
typedef struct {
    const RuntimeCall *call;
    Interval time;      ///< Of the operator.
    int64_t waited_ns;  ///< In the runtime's calls.
    int64_t blocked_ns; ///< In which the device worked.
    int64_t before_ns;  ///< The device time that the step has launched before it.
    bool drains;        ///< The device is idle as it returns.
} Wait;

typedef struct {
    Arena *arena;
    const Profile *profile;
    const Trace *trace;
    const Culprits *culprits;
    const Thread *thread;
    Waits *result;
    // Of one step:
    Interval step;
    int64_t all_ns;
    VEC(Wait) waits;
} Reading;

/** The outermost of the operators that the stack ends in, such as `aten::item`; or NO_STACK. */
static StackId outermost_operator(const Trace *trace, StackId stack) {
    StackId op = NO_STACK;
    for (; stack && trace->levels.items[stack].kind == LEVEL_OPERATOR;
         stack = trace->levels.items[stack].outer) {
        op = stack;
    }
    return op;
}

static StackId waiting_function(const Trace *trace, const RuntimeCall *wait) {
    StackId op = outermost_operator(trace, wait->stack);
    return owning_level(trace, op ? trace->levels.items[op].outer : wait->stack);
}

/** The call of `level` that the wait is in, as far as it is in the step. */
static Interval call_around(const Reading *reading, const RuntimeCall *wait, StackId level) {
    const Segment *segments = reading->thread->timeline.items;
    size_t count = reading->thread->timeline.count;
    size_t first = VEC_COUNT_LEADING(it, reading->thread->timeline, it->start <= wait->time);
    size_t end = first;
    while (level && first && segments[first - 1].start >= reading->step.start &&
           stack_is_inside(reading->trace, segments[first - 1].stack, level)) {
        if (segments[--first].is_entry && segments[first].stack == level) {
            break;
        }
    }
    while (level && end + 1 < count && segments[end].start < reading->step.end &&
           stack_is_inside(reading->trace, segments[end].stack, level) &&
           !(segments[end].is_entry && segments[end].stack == level)) {
        end++;
    }
    return first < end && end < count ? (Interval){segments[first].start, segments[end].start}
                                      : (Interval){wait->time, wait->time + wait->duration};
}

static void add_wait(Reading *reading, const RuntimeCall *call, int64_t before_ns) {
    const IntervalSet *busy = &reading->profile->busy;
    if (!reading->waits.count || VEC_LAST(reading->waits)->time.end <= call->time) {
        Interval time = call_around(reading, call, outermost_operator(reading->trace, call->stack));
        VEC_PUSH(reading->arena, reading->waits, (Wait){call, time, .before_ns = before_ns});
    }
    Wait *wait = VEC_LAST(reading->waits);
    int64_t end = call->time + call->duration;
    wait->waited_ns += call->duration;
    wait->blocked_ns += interval_set_overlap(busy, (Interval){call->time, end});
    wait->drains = interval_set_overlap(busy, (Interval){end, end + SHORTEST_BLOCKING_WAIT_NS}) <
                   SHORTEST_BLOCKING_WAIT_NS;
}

static bool blocks(const Wait *wait) {
    return wait->blocked_ns >= SHORTEST_BLOCKING_WAIT_NS;
}

static bool is_at_edge(const Reading *reading, int64_t before_ns) {
    return lesser(before_ns, reading->all_ns - before_ns) <= reading->all_ns / 100 * EDGE_PERCENT;
}

static NameId function_of(const Reading *reading, const Wait *wait) {
    return reading->trace->levels.items[waiting_function(reading->trace, wait->call)].name;
}

/** One that a function repeats, as for each layer or request, is not for the step's results. */
static bool is_repeated(const Reading *reading, const Wait *wait) {
    NameId function = function_of(reading, wait);
    return (wait > reading->waits.items && function_of(reading, wait - 1) == function) ||
           (wait < VEC_LAST(reading->waits) && function_of(reading, wait + 1) == function);
}

/** It brings no results, though it may come late: a step lasts until the next one's label. */
static bool is_upload(const Reading *reading, const Wait *wait) {
    return reading->culprits->uploads[wait->call - reading->trace->calls.items];
}

/** The longest of the late waits. A step with none may wait at its start, for the one before. */
static const Wait *find_wait_for_results(const Reading *reading) {
    const Wait *best[2] = {0}; // By whether they are repeated.
    VEC_EACH (wait, reading->waits) {
        const Wait **found = &best[is_repeated(reading, wait)];
        if (!is_upload(reading, wait) &&
            wait->before_ns >= reading->all_ns / 100 * RESULTS_AFTER_PERCENT &&
            (!*found || wait->blocked_ns >= (*found)->blocked_ns)) {
            *found = wait;
        }
    }
    // A loop over the results has waited for them, if the wait after it finds the device idle.
    if (best[false] && best[true] && best[false]->drains && !blocks(best[false]) &&
        is_at_edge(reading, best[true]->before_ns)) {
        return best[true];
    }
    if (best[false] || best[true]) {
        return best[false] ? best[false] : best[true];
    }
    const Wait *longest = NULL;
    VEC_EACH (wait, reading->waits) {
        if (!is_upload(reading, wait) && is_at_edge(reading, wait->before_ns) &&
            (!longest || wait->blocked_ns > longest->blocked_ns)) {
            longest = wait;
        }
    }
    return longest;
}

/** Whether the wait before it is of the same function, which has launched nothing since. */
static bool continues_loop(const Reading *reading, const Wait *wait) {
    Numbers launches = reading->result->launches;
    size_t before = VEC_COUNT_LEADING(time, launches, *time < wait->time.start);
    return wait > reading->waits.items &&
           function_of(reading, wait - 1) == function_of(reading, wait) &&
           (!before || launches.items[before - 1] < wait[-1].time.end);
}

static bool is_sync(const Reading *reading, const Wait *wait) {
    Interval just_before = {wait->time.start - SHORTEST_BLOCKING_WAIT_NS, wait->call->time};
    bool is_for_new_work = !is_at_edge(reading, wait->before_ns) &&
                           interval_set_overlap(&reading->profile->busy, just_before);
    // A script that profiles waits once more at its end, and no work follows that.
    bool is_followed = VEC_LAST(reading->trace->events)->start >= wait->time.end;
    // It may also wait before it launches anything, for work from before the recording.
    bool is_preceded = is_upload(reading, wait) || wait->before_ns ||
                       reading->step.start > reading->profile->steps.items[0].time.start;
    return wait->drains && is_followed && is_preceded && (blocks(wait) || is_for_new_work);
}

/** What would go with the wait: its whole function if that does little else, or its operator. */
static void add_sync(Reading *reading, const Wait *wait) {
    const Trace *trace = reading->trace;
    Waits *result = reading->result;
    StackId code = waiting_function(trace, wait->call);
    StackId op = outermost_operator(trace, wait->call->stack);
    Interval time = wait->time;
    if (code && reading->culprits->launches_little[code]) {
        Interval call = call_around(reading, wait->call, code);
        int64_t waited_ns = greater(0, wait->waited_ns - SHORTEST_BLOCKING_WAIT_NS);
        bool does_little = (call.end - call.start - waited_ns) / WAITING_FUNCTION_PARTS <
                           time.end - time.start - waited_ns;
        time = does_little ? call : time;
    }
    time.start =
        greater(time.start, result->syncs.count ? VEC_LAST(result->syncs)->time.end : INT64_MIN);
    time.end = greater(time.start, time.end);
    VEC_PUSH(reading->arena, result->syncs,
             (Sync){time, code, op ? trace->levels.items[op].name : wait->call->name});
    if (blocks(wait)) {
        VEC_PUSH(reading->arena, result->catch_ups, time.start);
    }
}

static void judge_waits(Reading *reading) {
    Numbers *catch_ups = &reading->result->catch_ups;
    const Wait *for_results = find_wait_for_results(reading);
    if (!for_results) { // Without a wait, a saving could be carried on for ever.
        VEC_PUSH(reading->arena, *catch_ups, reading->step.start);
    }
    bool is_needless = false;
    VEC_EACH (wait, reading->waits) {
        // A loop's later waits find the device idle whatever its first one is, and go with that.
        is_needless = wait != for_results &&
                      (continues_loop(reading, wait) ? is_needless : is_sync(reading, wait));
        if (is_needless) {
            add_sync(reading, wait);
        } else if (wait == for_results || blocks(wait)) {
            VEC_PUSH(reading->arena, *catch_ups, wait->call->time);
        }
    }
}

static void read_step(Reading *reading, RuntimeCalls calls) {
    const RuntimeCall *all_calls = reading->trace->calls.items;
    const int64_t *call_ns = reading->culprits->call_ns;
    reading->all_ns = 0;
    reading->waits.count = 0;
    VEC_EACH (call, calls) {
        reading->all_ns += call_ns[call - all_calls];
    }
    int64_t before_ns = 0, edge_ns = reading->all_ns / 100 * EDGE_PERCENT;
    Interval main = {INT64_MAX, INT64_MIN};
    VEC_EACH (call, calls) {
        if (reading->profile->call_kinds[call - all_calls] == CALL_WAIT) {
            add_wait(reading, call, before_ns);
        }
        if (call->is_launch) {
            VEC_PUSH(reading->arena, reading->result->launches, call->time);
        }
        bool is_before_end = before_ns < reading->all_ns - edge_ns;
        before_ns += call_ns[call - all_calls];
        if (is_before_end && before_ns > edge_ns) {
            main = (Interval){lesser(main.start, call->time), call->time + call->duration};
        }
    }
    if (main.start < main.end) {
        interval_set_add(reading->arena, &reading->result->in_steps, main);
    }
    judge_waits(reading);
}

static int64_t shortest_pause(Numbers launches, size_t steps) {
    AUTO_ARENA scratch = {0};
    Numbers pauses = {0};
    for (size_t i = 1; launches.count >= steps * FEWEST_LAUNCHES && i < launches.count; i++) {
        VEC_PUSH(&scratch, pauses, launches.items[i] - launches.items[i - 1]);
    }
    return greater(SHORTEST_PAUSE_NS, PAUSE_IN_MEDIANS * median_of(pauses));
}

static size_t count_calls_before(const Trace *trace, uint32_t thread, int64_t time) {
    return VEC_COUNT_LEADING(
        call, trace->calls, call->thread < thread || (call->thread == thread && call->time < time));
}

/** How many steps are over before the thread's first call from `time` on. */
static size_t count_steps_before_call(const Profile *profile, uint32_t thread, int64_t time) {
    const RuntimeCalls *calls = &profile->trace->calls;
    size_t next = count_calls_before(profile->trace, thread, time);
    if (next == calls->count || calls->items[next].thread != thread) {
        return profile->steps.count;
    }
    return VEC_COUNT_LEADING(step, profile->steps, step->latest_end <= calls->items[next].time);
}

Waits waits_read(Arena *arena, const Profile *profile, const Culprits *culprits, uint32_t thread,
                 Span steps) {
    const Trace *trace = profile->trace;
    Waits waits = {0};
    Reading reading = {arena, profile, trace, culprits, &trace->threads.items[thread], &waits};
    int64_t end = INT64_MIN;
    for (size_t i = steps.start; i < steps.end; i++) {
        Interval time = profile->steps.items[i].time;
        // A trace without steps spans the device's work, and its first launch comes before that.
        reading.step = (Interval){trace->steps.count ? greater(end, time.start) : end, time.end};
        end = greater(end, time.end);
        size_t first = count_calls_before(trace, thread, reading.step.start);
        size_t past = count_calls_before(trace, thread, end);
        if (profile->steps.items[i].is_of_process && first < past) {
            read_step(&reading,
                      (RuntimeCalls){.items = trace->calls.items + first, .count = past - first});
        }
        // One thread of a large pool has calls in few of the steps.
        size_t over = first == past ? count_steps_before_call(profile, thread, end) : 0;
        if (over > i + 1) {
            i = over - 1;
            end = profile->steps.items[i].latest_end;
        }
    }
    numbers_sort(waits.catch_ups);
    waits.pause_ns = shortest_pause(waits.launches, steps.end - steps.start);
    return waits;
}
