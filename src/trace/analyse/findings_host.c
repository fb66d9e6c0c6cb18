/*
 * Finds why the host keeps the device waiting. A step's host time is of three sorts:
 *
 *   host     launch launch launch [check: waits] launch launch [waits] update_statistics()
 *   sort     ----- launching ---- ---- sync ---- - launching -         ---- host work ----
 *
 * - A sync is a wait in the middle of a step, or a loop of waits. The one that ends a step is
 * normal.
 * - Host work is time in a function that launches nothing, or in a long pause between launches.
 * - The rest is launching.
 *
 * Removing some code saves at most its own time, and at most the idle time that follows it, up to
 * the next wait: from there on, the host could only have waited longer.
 */
#include "trace/analyse/findings.h"

#include "trace/analyse/units.h"

enum {
    /** The profiler's own cost is not all in its frames, and can be mistaken for this much. */
    LEAST_HOST_FINDING_NS = 60000,
    SHORTEST_BLOCKING_WAIT_NS = 20000, ///< A shorter one found the device done.
    SHORTEST_PAUSE_NS = 100000,        ///< Between launches, for it to be host work,
    PAUSE_IN_MEDIANS = 10,             ///< and also as a multiple of the usual time between them.
    FEWEST_LAUNCHES = 16,              ///< In a step that is bound by launching.
    LAUNCH_BOUND_PERCENT = 8,
    EDGE_PERCENT = 5, ///< A wait with less of the step's device time on one side is at its edge.
    FEWEST_WAITS_IN_A_LOOP = 3,
    WAIT_ON_DEVICE_NS = 8000, ///< The copy that goes with a wait, and the gaps around it.
    /** The least that recording adds to a traced call. */
    TRACED_CALL_NS = 1000,
};

typedef struct {
    uint32_t step;
    int64_t ns;
} Saving;

/** One function's part in one sort of time, over the steps. */
typedef struct {
    StackId level;
    NameId detail; ///< What it is in, such as an operator or a runtime call.
    int64_t ns, calls;
    VEC(Saving) savings;
    // Of the time since the last wait or step:
    uint32_t step;
    int64_t until, pending_ns, idle_ns;
} Suspect;

typedef struct {
    Map keys;
    VEC(Suspect) items;
} Suspects;

typedef struct {
    Search *search;
    const Trace *trace;
    int64_t *launched_ns; ///< By stack: the device time of all that is launched in it.
    bool *launches;       ///< By stack.
    StackId *quiet_root;  ///< By stack: its outermost code that launches nothing, or NO_STACK.
    int64_t *call_ns;     ///< By call: its device time.
    Suspects syncs, work, work_parts, work_details, launching;
    int64_t *launch_idle_ns; ///< By step.
    IntervalSet host_collectives;

} HostSearch;

/** What one thread does in one step. */
typedef struct {
    uint32_t thread, step;
    Interval time;
    Numbers launches; ///< When, with the ends of `time` before and after.
    Numbers waits;    ///< When those begin that block.
    int64_t pause_ns; ///< A longer time between launches is host work.
    IntervalSet syncing;
    // Of the slices so far:
    size_t next_launch;
    Interval launching; ///< The latest that were spent launching, without a break, in one caller.
    StackId caller;
} Activity;

static Suspect *suspect_of(Suspects *suspects, const Trace *trace, StackId level, NameId detail) {
    NameId key[] = {trace->levels.items[level].name, detail};
    size_t number = map_add_copy(&suspects->keys, KEY_OF(key));
    if (number == suspects->items.count) {
        VEC_PUSH(suspects->keys.arena, suspects->items,
                 (Suspect){.level = level, .detail = detail});
    }
    return &suspects->items.items[number];
}

static void settle(Arena *arena, Suspect *suspect) {
    int64_t saving = lesser(suspect->pending_ns, suspect->idle_ns);
    if (saving) {
        VEC_PUSH(arena, suspect->savings, (Saving){suspect->step, saving});
    }
    suspect->pending_ns = 0;
}

static int64_t late_in(const HostSearch *host, uint32_t thread, Interval time) {
    return host->trace->has_device
               ? interval_set_overlap(&host->search->profile->late[thread], time)
               : time.end - time.start;
}

/** A delay at this time lasts until the next wait. Without one, it is carried into the next step.
 */
static int64_t end_of_delay(const Activity *activity, int64_t time) {
    size_t past = VEC_COUNT_LEADING(wait, activity->waits, *wait <= time);
    return past < activity->waits.count
               ? activity->waits.items[past]
               : activity->time.end + (activity->time.end - activity->time.start);
}

/** `until` is where the idle time ends that removing `time` could save. */
static void charge(HostSearch *host, Suspect *suspect, const Activity *activity, Interval time,
                   int64_t until) {
    if (!suspect->pending_ns || suspect->step != activity->step || suspect->until != until) {
        settle(host->search->scratch, suspect);
        suspect->step = activity->step;
        suspect->until = until;
        suspect->idle_ns = late_in(host, activity->thread, (Interval){time.start, until});
    }
    suspect->pending_ns += time.end - time.start;
    suspect->ns += time.end - time.start;
}

static int64_t in_median_step(const Search *search, const int64_t *by_step) {
    return median_over_steps(search->profile, search->verdict->stage, by_step, sizeof *by_step);
}

/** In the median step; 0 if that is too little to report. */
static int64_t saving_of(const Search *search, Suspect *suspect, int64_t on_device_ns) {
    int64_t least = greater(search->least_ns, LEAST_HOST_FINDING_NS);
    if (suspect->ns / search->verdict->steps < least / 2) {
        return 0;
    }
    AUTO_ARENA scratch = {0};
    settle(search->scratch, suspect);
    int64_t *by_step = NEW_ARRAY(&scratch, int64_t, search->profile->steps.count);
    VEC_EACH (saving, suspect->savings) {
        by_step[saving->step] += saving->ns;
    }
    int64_t median = in_median_step(search, by_step);
    if (search->trace->has_device) {
        median = lesser(median, search->verdict->idle_ns[OWNER_CODE] + on_device_ns);
    }
    int64_t own_ns = suspect->ns / search->verdict->steps + on_device_ns;
    return median < least ? 0 : greater(median, lesser(own_ns, most_idle(search->verdict, median)));
}

static void describe_stacks(HostSearch *host) {
    const Trace *trace = host->trace;
    VEC_EACH (event, trace->events) {
        if (event->launch != NO_LAUNCH) {
            host->call_ns[event->launch] += event->duration;
            host->launched_ns[trace->calls.items[event->launch].stack] += event->duration;
        }
    }
    VEC_EACH (call, trace->calls) {
        host->launches[call->stack] |= call->is_launch;
    }
    for (StackId id = (StackId)trace->levels.count - 1; id > NO_STACK; id--) {
        host->launched_ns[trace->levels.items[id].outer] += host->launched_ns[id];
        host->launches[trace->levels.items[id].outer] |= host->launches[id];
    }
    for (StackId id = NO_STACK + 1; id < trace->levels.count; id++) {
        StackId outer = host->quiet_root[trace->levels.items[id].outer];
        bool is_quiet_code = !host->launches[id] && trace_innermost(trace, id)->code == id;
        host->quiet_root[id] = outer || !is_quiet_code ? outer : id;
    }
}

static bool is_inside(const Trace *trace, StackId stack, StackId level) {
    while (stack > level) {
        stack = trace->levels.items[stack].outer;
    }
    return stack == level;
}

/** The outermost of the operators that the stack ends in, such as `aten::item`; or NO_STACK. */
static StackId outermost_operator(const Trace *trace, StackId stack) {
    StackId op = NO_STACK;
    for (; stack && trace->levels.items[stack].kind == LEVEL_OPERATOR;
         stack = trace->levels.items[stack].outer) {
        op = stack;
    }
    return op;
}

/** The segments of the call of `level` that is open at this time, as far as it is in the step. */
static Span segments_of_call(const Trace *trace, const Thread *thread, StackId level, int64_t time,
                             Interval step) {
    const Segment *segments = thread->timeline.items;
    size_t first = VEC_COUNT_LEADING(item, thread->timeline, item->start <= time), end = first;
    while (level && first && segments[first - 1].start >= step.start &&
           is_inside(trace, segments[first - 1].stack, level)) {
        if (segments[--first].is_entry && segments[first].stack == level) {
            break;
        }
    }
    while (level && end + 1 < thread->timeline.count && segments[end].start < step.end &&
           is_inside(trace, segments[end].stack, level) &&
           !(segments[end].is_entry && segments[end].stack == level)) {
        end++;
    }
    return (Span){first, end};
}

static Interval time_of_call(const Trace *trace, const RuntimeCall *wait, StackId level,
                             Interval step) {
    const Thread *thread = &trace->threads.items[wait->thread];
    Span span = segments_of_call(trace, thread, level, wait->time, step);
    return span.start < span.end && span.end < thread->timeline.count
               ? (Interval){thread->timeline.items[span.start].start,
                            thread->timeline.items[span.end].start}
               : (Interval){wait->time, wait->time + wait->duration};
}

/** The waits of one function in one step. `.item()` copies and then synchronises, which is one. */
typedef struct {
    const RuntimeCall *first;
    Intervals operators; ///< Each with its wait.
    Intervals calls;     ///< Of the function, if it launches little.
    int64_t blocked_ns;
    bool is_mid_step;
} Waiter;

typedef struct {
    Interval step;
    Map functions;

    VEC(Waiter) items;
} Waiters;

static StackId waiting_level(const Trace *trace, const RuntimeCall *wait) {
    StackId op = outermost_operator(trace, wait->stack);
    return owning_level(trace, op ? trace->levels.items[op].outer : wait->stack);
}

static bool launches_little(const HostSearch *host, StackId level) {
    enum { MOST_DEVICE_PERCENT = 5 };
    return level &&
           host->launched_ns[level] < host->launched_ns[NO_STACK] / 100 * MOST_DEVICE_PERCENT;
}

static void add_wait(const HostSearch *host, Waiters *waiters, const RuntimeCall *wait,
                     bool is_mid_step) {
    const Trace *trace = host->trace;
    Arena *arena = waiters->functions.arena;
    StackId level = waiting_level(trace, wait);
    size_t number = map_add_copy(&waiters->functions, KEY_OF(trace->levels.items[level].name));
    if (number == waiters->items.count) {
        VEC_PUSH(arena, waiters->items, (Waiter){wait});
    }
    Waiter *waiter = &waiters->items.items[number];
    waiter->is_mid_step |= is_mid_step;
    waiter->blocked_ns += greater(0, wait->duration - SHORTEST_BLOCKING_WAIT_NS);
    if (!waiter->operators.count || VEC_LAST(waiter->operators)->end <= wait->time) {
        VEC_PUSH(arena, waiter->operators,
                 time_of_call(trace, wait, outermost_operator(trace, wait->stack), waiters->step));
    }
    if (launches_little(host, level) &&
        (!waiter->calls.count || VEC_LAST(waiter->calls)->end <= wait->time)) {
        VEC_PUSH(arena, waiter->calls, time_of_call(trace, wait, level, waiters->step));
    }
}

static int64_t length_of(Intervals intervals) {
    int64_t length = 0;
    VEC_EACH (interval, intervals) {
        length += interval->end - interval->start;
    }
    return length;
}

/** What would go with its waits: the whole function if it does little else, or the operators. */
static Intervals removable_time(const Waiter *waiter) {
    enum { MOST_TIME_IN_OPERATORS = 8 };
    bool does_little = (length_of(waiter->calls) - waiter->blocked_ns) / MOST_TIME_IN_OPERATORS <
                       length_of(waiter->operators) - waiter->blocked_ns;
    return waiter->calls.count && does_little ? waiter->calls : waiter->operators;
}

static void add_syncs(HostSearch *host, Activity *activity, const Waiters *waiters) {
    const Trace *trace = host->trace;
    Arena *arena = waiters->functions.arena;
    Intervals all = {0};
    VEC_EACH (waiter, waiters->items) {
        if (!waiter->is_mid_step && waiter->operators.count < FEWEST_WAITS_IN_A_LOOP) {
            continue;
        }
        StackId op = outermost_operator(trace, waiter->first->stack);
        Suspect *suspect = suspect_of(&host->syncs, trace, waiting_level(trace, waiter->first),
                                      op ? trace->levels.items[op].name : waiter->first->name);
        Intervals times = removable_time(waiter);
        if (!waiter->is_mid_step && times.items == waiter->operators.items) {
            times =
                (Intervals){.items = times.items + 1, .count = times.count - 1}; // One would stay.
        }
        int64_t until = end_of_delay(activity, VEC_LAST(times)->end);
        suspect->calls += (int64_t)waiter->operators.count;
        VEC_EACH (time, times) {
            charge(host, suspect, activity, *time, until);
            VEC_PUSH(arena, all, *time);
        }
        suspect->idle_ns += (int64_t)waiter->operators.count * WAIT_ON_DEVICE_NS;
    }
    activity->syncing = interval_set_of(arena, all);
}

/** `calls` are those of the thread in the step. */
static void read_calls(HostSearch *host, Arena *arena, Activity *activity, Span calls) {
    int64_t all_ns = 0, before_ns = 0;
    for (size_t i = calls.start; i < calls.end; i++) {
        all_ns += host->call_ns[i];
    }
    Numbers pauses = {0};
    Waiters waiters = {activity->time, .functions.arena = arena};
    VEC_PUSH(arena, activity->launches, activity->time.start);
    for (size_t i = calls.start; i < calls.end; i++) {
        const RuntimeCall *call = &host->trace->calls.items[i];
        if (host->search->profile->call_kinds[i] == CALL_WAIT) {
            if (call->duration > SHORTEST_BLOCKING_WAIT_NS) {
                VEC_PUSH(arena, activity->waits, call->time);
            }
            add_wait(host, &waiters, call,
                     lesser(before_ns, all_ns - before_ns) > all_ns / 100 * EDGE_PERCENT);
        }
        if (call->is_launch) {
            VEC_PUSH(arena, pauses, call->time - *VEC_LAST(activity->launches));
            VEC_PUSH(arena, activity->launches, call->time);
        }
        before_ns += host->call_ns[i];
    }
    VEC_PUSH(arena, activity->launches, activity->time.end);
    int64_t usual = pauses.count >= FEWEST_LAUNCHES ? median_of(pauses) : 0;
    activity->pause_ns = greater(SHORTEST_PAUSE_NS, PAUSE_IN_MEDIANS * usual);
    add_syncs(host, activity, &waiters);
}

static void add_work(HostSearch *host, const Activity *activity, const Slice *slice) {
    const Trace *trace = host->trace;
    StackId stack = slice->segment.stack, own = owning_level(trace, stack);
    const Innermost *in = trace_innermost(trace, stack);
    own = in->op > own && in->caller ? in->caller : own; // A shim only passed the call on.
    StackId root = host->quiet_root[stack] ? host->quiet_root[stack] : own;
    Suspect *suspect = suspect_of(&host->work, trace, root, NO_NAME);
    charge(host, suspect, activity, slice->time, end_of_delay(activity, slice->time.start));
    suspect->calls += slice->is_entry;
    int64_t ns = slice->time.end - slice->time.start;
    suspect_of(&host->work_parts, trace, own, trace->levels.items[root].name)->ns += ns;
    if (slice->segment.call != NO_CALL || stack != own) {
        NameId detail = slice->segment.call == NO_CALL
                            ? trace->levels.items[stack].name
                            : trace->calls.items[slice->segment.call].name;
        suspect_of(&host->work_details, trace, root, detail)->ns += ns;
    }
}

static void end_launching(HostSearch *host, Activity *activity) {
    Interval time = activity->launching;
    if (time.start < time.end) {
        host->launch_idle_ns[activity->step] += late_in(host, activity->thread, time);
        suspect_of(&host->launching, host->trace, activity->caller, NO_NAME)->ns +=
            time.end - time.start;
    }
}

static void add_slice(HostSearch *host, Activity *activity, const Slice *slice) {
    const Innermost *in = trace_innermost(host->trace, slice->segment.stack);
    uint32_t call = slice->segment.call;
    bool is_wait = call != NO_CALL && host->search->profile->call_kinds[call] == CALL_WAIT;
    // A thread waits for gloo in no call that the trace has, while another runs the collective.
    is_wait |= interval_set_overlap(&host->host_collectives, slice->time) >
               (slice->time.end - slice->time.start) / 2;
    if (slice->owner != OWNER_CODE || is_wait || (!host->trace->has_device && in->op) ||
        interval_set_overlap(&activity->syncing, slice->time)) {
        return;
    }
    while (activity->launches.items[activity->next_launch] <= slice->time.start) {
        activity->next_launch++;
    }
    const int64_t *launch = &activity->launches.items[activity->next_launch];
    bool is_pause = launch[0] - launch[-1] > activity->pause_ns;
    if (is_pause || host->quiet_root[slice->segment.stack]) {
        add_work(host, activity, slice);
    }
    if (!is_pause) {
        if (activity->caller != in->caller || activity->launching.end != slice->time.start) {
            end_launching(host, activity);
            activity->caller = in->caller;
            activity->launching.start = slice->time.start;
        }
        activity->launching.end = slice->time.end;
    }
}

/** `calls` are all those of the thread. */
static void search_thread(HostSearch *host, uint32_t thread, Span calls) {
    const Profile *profile = host->search->profile;
    RuntimeCalls own = {.items = host->trace->calls.items + calls.start,
                        .count = calls.end - calls.start};
    for (uint32_t i = 0; i < profile->steps.count; i++) {
        const StepTimes *step = &profile->steps.items[i];
        if (!step->is_counted || step->stage != host->search->verdict->stage) {
            continue;
        }
        AUTO_ARENA scratch = {0};
        Activity activity = {.thread = thread, .step = i, .time = step->time};
        size_t first = VEC_COUNT_LEADING(call, own, call->time < step->time.start);
        size_t end = VEC_COUNT_LEADING(call, own, call->time < step->time.end);
        bool is_its_step = host->trace->steps.count && host->trace->steps.items[i].thread == thread;
        if (first < end || is_its_step) {
            read_calls(host, &scratch, &activity, (Span){calls.start + first, calls.start + end});
            Slice slice;
            for (Slices slices = slices_of(profile, thread, step->time);
                 slices_next(&slices, &slice);) {
                add_slice(host, &activity, &slice);
            }
            end_launching(host, &activity);
        }
    }
}

/** The one with over half of `whole_ns`, of those with this level's name or this detail. */
static const Suspect *find_main(const Trace *trace, const Suspects *suspects, NameId name,
                                bool by_detail, int64_t whole_ns) {
    VEC_EACH (suspect, suspects->items) {
        NameId key = by_detail ? suspect->detail : trace->levels.items[suspect->level].name;
        if (key == name && suspect->ns > whole_ns / 2) {
            return suspect;
        }
    }
    return NULL;
}

static const char *place_in_words(const Search *search, StackId level) {
    return level ? code_in_words(search->arena, name_of_level(search->namer, level))
                 : "code that the trace does not name";
}

static void report_work(HostSearch *host, const Suspect *root, int64_t saving) {
    Search *search = host->search;
    const Trace *trace = host->trace;
    NameId name = trace->levels.items[root->level].name;
    const Suspect *part = find_main(trace, &host->work_parts, name, true, root->ns);
    const Suspect *detail = find_main(trace, &host->work_details, name, false, root->ns);
    // A comprehension or a lambda is better known by the function around it.
    bool is_named = part && !str_starts(trace_frame(trace, part->level)->function, "<");
    StackId level = is_named ? part->level : root->level;
    if (!level && !detail && saving < verdict_step_ns(search->verdict) / 10) {
        return; // With no name to look for, it must be large to be of use.
    }
    Buffer evidence = {.arena = search->arena};
    buffer_format(&evidence, "%s takes %s a step outside %s", place_in_words(search, root->level),
                  time_text(search->arena, root->ns / search->verdict->steps),
                  trace->has_device ? "launching" : "operators");
    if (detail) {
        buffer_format(&evidence, ", mostly in %s", trace_name(trace, detail->detail).data);
    }
    buffer_format(&evidence, ". %s",
                  root->calls * TRACED_CALL_NS * 10 > root->ns
                      ? MAY_SAVE_LESS
                      : "It makes few calls, so recording slows it little.");
    const char *place =
        level || !detail ? place_in_words(search, level) : trace_name(trace, detail->detail).data;
    Str caller = trace->levels.items[level].name == name
                     ? str("")
                     : trace_frame(trace, root->level)->function;
    search_report(search,
                  (Finding){.kind = FINDING_HOST_WORK,
                            .ns = saving,
                            .code = level ? name_of_level(search->namer, level) : NULL,
                            .summary = format(search->arena, "%s waits for %s%s%.*s",
                                              trace->has_device ? "The GPU" : "Each step", place,
                                              caller.len ? ", inside " : "", STR_ARG(caller)),
                            .evidence = buffer_str(&evidence).data});
}

static void report_sync(Search *search, const Suspect *sync, int64_t saving) {
    int64_t steps = search->verdict->steps;
    const char *count =
        count_text(search->arena, (sync->calls + steps / 2) / steps, "synchronisation");
    search_report(
        search,
        (Finding){.kind = FINDING_SYNC,
                  .ns = saving,
                  .code = sync->level ? name_of_level(search->namer, sync->level) : NULL,
                  .summary = format(search->arena, "%s, by %s in %s", count,
                                    trace_name(search->trace, sync->detail).data,
                                    place_in_words(search, sync->level)),
                  .evidence = format(
                      search->arena,
                      "The host spends %s a step there, and the GPU then stands idle until new "
                      "work is launched. " MAY_SAVE_LESS,
                      time_text(search->arena, sync->ns / steps))});
}

static void report_launching(HostSearch *host) {
    Search *search = host->search;
    const Verdict *verdict = search->verdict;
    int64_t idle = lesser(in_median_step(search, host->launch_idle_ns),
                          verdict->idle_ns[OWNER_CODE] - search->claimed_ns);
    if (verdict->launches < FEWEST_LAUNCHES || idle < LEAST_HOST_FINDING_NS ||
        idle < verdict_step_ns(verdict) / 100 * LAUNCH_BOUND_PERCENT) {
        return;
    }
    const Suspect *most = host->launching.items.items;
    VEC_EACH (suspect, host->launching.items) {
        most = suspect->ns > most->ns ? suspect : most;
    }
    StackId level = most ? most->level : NO_STACK;
    const char *place =
        level ? format(search->arena, ", most in %s", place_in_words(search, level)) : "";
    search_report(
        search,
        (Finding){.kind = FINDING_LAUNCH_BOUND,
                  .ns = lesser(most_idle(verdict, idle), 2 * idle) +
                        verdict->idle_ns[OWNER_DEVICE] +
                        verdict->small_ns, // Fusing saves that too.
                  .code = level ? name_of_level(search->namer, level) : NULL,
                  .summary = format(search->arena, "The GPU outruns the host's %lld launches%s",
                                    (long long)verdict->launches, place),
                  .evidence = format(
                      search->arena,
                      "Their kernels take %s. A CUDA graph or fused kernels need fewer launches.%s",
                      time_text(search->arena, verdict->busy_ns),
                      verdict->unrecorded_ns ? "" : " " MAY_SAVE_LESS)});
}

void search_host(Search *search) {
    const Trace *trace = search->trace;
    Arena *scratch = search->scratch;
    Suspects none = {.keys.arena = scratch};
    HostSearch host = {
        search,
        trace,
        .launched_ns = NEW_ARRAY(scratch, int64_t, trace->levels.count),
        .launches = NEW_ARRAY(scratch, bool, trace->levels.count),
        .quiet_root = NEW_ARRAY(scratch, StackId, trace->levels.count),
        .call_ns = NEW_ARRAY(scratch, int64_t, trace->calls.count),
        none,
        none,
        none,
        none,
        none,
        .launch_idle_ns = NEW_ARRAY(scratch, int64_t, search->profile->steps.count),
        interval_set_of(scratch, trace->host_collectives),
    };
    describe_stacks(&host);
    for (size_t first = 0, end = 0; first < trace->calls.count; first = end) {
        uint32_t thread = trace->calls.items[first].thread;
        while (end < trace->calls.count && trace->calls.items[end].thread == thread) {
            end++;
        }
        if (trace->has_device ? search->profile->late[thread].count
                              : search->profile->is_stepping[thread]) {
            search_thread(&host, thread, (Span){first, end});
        }
    }
    int64_t saving;
    VEC_EACH (suspect, host.work.items) {
        if ((saving = saving_of(search, suspect, 0))) {
            report_work(&host, suspect, saving);
            search->claimed_ns += saving;
        }
    }
    VEC_EACH (suspect, host.syncs.items) {
        if ((saving = saving_of(search, suspect,
                                suspect->calls * WAIT_ON_DEVICE_NS / search->verdict->steps))) {
            report_sync(search, suspect, saving);
            search->claimed_ns += saving;
        }
    }
    if (trace->has_device) {
        report_launching(&host);
    }
}
