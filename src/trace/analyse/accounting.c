/*
 * The device's side of the account: where each step lies, and what the device does in it.
 *
 *   host     | launch, launch .. waits | update_statistics() | launch |
 *   device      ========= ==== ========                               ^=====
 *   cause       work     ^ work         ------- a delay --------------^ work
 *                        queued
 *
 * A gap is a delay of the thread that launches the next kernel, until that launch has returned.
 * account_host.c finds the cause of each delay, and account_steps.c then compares the steps.
 */
#include "trace/analyse/accounting.h"

#include "trace/analyse/account_host.h"
#include "trace/analyse/account_samples.h"
#include "trace/analyse/account_steps.h"

typedef struct {
    Account *account;
    const Profile *profile;
    const Trace *trace;
    Arena *scratch;
    VEC(uint32_t) steps; ///< Those of the profile's process. Their times follow each other.
    size_t passed;       ///< How many of them end before the latest gap.
    Delays *delays;      ///< By thread.
} Accounting;

static Interval time_of(const DeviceEvent *event) {
    return (Interval){event->start, event->start + event->duration};
}

static bool is_on_our_device(const Accounting *work, const DeviceEvent *event) {
    return work->trace->has_device && event->device == work->profile->device;
}

static int64_t launched_at(const Trace *trace, const DeviceEvent *event) {
    const RuntimeCall *launch = &trace->calls.items[event->launch];
    return launch->time + launch->duration;
}

/** Whether the event stood behind work that the trace lacks. `idle_from` is when the last ended. */
static bool was_queued(const Trace *trace, const DeviceEvent *event, int64_t idle_from) {
    if (event->kind == DEVICE_MEMCPY) { // Its call may block until it has run.
        int64_t called_at = trace->calls.items[event->launch].time;
        return event->start > greater(idle_from, called_at) + LONGEST_IDLE_WAIT_NS;
    }
    return event->start > greater(idle_from, launched_at(trace, event)) + SHORTEST_QUEUEING_NS;
}

/**
 * Where a recording starts, the device may still be busy with what was launched before. A little
 * of the first step's work may get past that, on another stream.
 */
static int64_t end_of_unrecorded_work(const Accounting *work, uint32_t index) {
    const Trace *trace = work->trace;
    int64_t start = work->profile->steps.items[index].time.start, idle_from = start;
    int64_t all_ns = 0, before_ns = 0, work_end = work->account->steps[index].time.end;
    size_t first = VEC_COUNT_LEADING(event, trace->events, event->start < start);
    size_t end = VEC_COUNT_LEADING(event, trace->events, event->start < work_end);
    for (size_t i = first; i < end; i++) {
        all_ns +=
            is_on_our_device(work, &trace->events.items[i]) ? trace->events.items[i].duration : 0;
    }
    for (size_t i = first; i < end && before_ns <= all_ns / 100 * EDGE_PERCENT; i++) {
        const DeviceEvent *event = &trace->events.items[i];
        if (is_on_our_device(work, event)) {
            bool is_its_own =
                profile_step_of(work->profile, event) == index && event->launch != NO_LAUNCH;
            start = is_its_own && was_queued(trace, event, idle_from) ? event->start : start;
            idle_from = greater(idle_from, time_of(event).end);
            before_ns += event->duration;
        }
    }
    return start;
}

/** Until the steps are placed, the end of each one's time is that of its device work. */
static void see_work_of_steps(Accounting *work) {
    const Trace *trace = work->trace;
    for (size_t i = 0; i < work->profile->steps.count; i++) {
        work->account->steps[i].time.end = INT64_MIN;
    }
    VEC_EACH (event, trace->events) {
        uint32_t index = profile_step_of(work->profile, event);
        if (index != NO_STEP && is_on_our_device(work, event)) {
            StepAccount *step = &work->account->steps[index];
            step->time.end = greater(step->time.end, time_of(event).end);
            step->replays_graph |=
                event->launch != NO_LAUNCH && trace->calls.items[event->launch].is_graph_replay;
        }
    }
}

static void place_steps(Accounting *work) {
    const Profile *profile = work->profile;
    StepAccount *steps = work->account->steps;
    see_work_of_steps(work);
    for (uint32_t i = 0; i < profile->steps.count; i++) {
        if (profile->steps.items[i].is_of_process) {
            VEC_PUSH(work->scratch, work->steps, i);
        } else { // Its device is not followed.
            steps[i].time = profile->steps.items[i].time;
            steps[i].ns[CAUSE_MISSING] = length_of(steps[i].time);
        }
    }
    int64_t end = INT64_MIN;
    VEC_EACH (index, work->steps) {
        const StepTimes *step = &profile->steps.items[*index];
        bool is_first =
            index == work->steps.items || work->trace->steps.items[index[-1]].is_before_pause;
        int64_t start =
            greater(end, is_first ? end_of_unrecorded_work(work, *index) : step->time.start);
        int64_t next_start =
            index == VEC_LAST(work->steps) ? INT64_MAX : profile->steps.items[index[1]].time.start;
        end = greater(start, greater(lesser(step->time.end, next_start), steps[*index].time.end));
        steps[*index].time = (Interval){start, end};
    }
}

/** Where kernels overlap, the time is the earliest one's. A collective gets what is left. */
static void add_work(Accounting *work) {
    const Trace *trace = work->trace;
    IntervalSet computing = {0}, communicating = {0}, busy = {0};
    VEC_EACH (event, trace->events) {
        if (is_on_our_device(work, event)) {
            interval_set_add(work->scratch, &busy, time_of(event));
            if (!work->profile->is_collective[event->name]) {
                work->account->work_ns[event - trace->events.items] =
                    length_of(interval_set_add(work->scratch, &computing, time_of(event)));
            }
        }
    }
    VEC_EACH (event, trace->events) {
        if (is_on_our_device(work, event) && work->profile->is_collective[event->name]) {
            Interval added = interval_set_add(work->scratch, &communicating, time_of(event));
            work->account->work_ns[event - trace->events.items] =
                length_of(added) - interval_set_overlap(&computing, added);
        }
    }
    VEC_EACH (index, work->steps) {
        StepAccount *step = &work->account->steps[*index];
        step->ns[CAUSE_WORK] = interval_set_overlap(&computing, step->time);
        step->ns[CAUSE_COMMUNICATION] =
            interval_set_overlap(&busy, step->time) - step->ns[CAUSE_WORK];
    }
}

static void add_delay(Accounting *work, uint32_t thread, uint32_t step, Interval time) {
    if (time.start < time.end) {
        VEC_PUSH(work->scratch, work->delays[thread], (Delay){time, step});
    }
}

/** A queued kernel that does not start while the host waits is behind others that are missing. */
static void add_queued(const Profile *profile, StepAccount *step, Interval time) {
    int64_t overhead = interval_set_overlap(&profile->overheads, time);
    bool is_missing = interval_set_overlap(&profile->missing, time) > length_of(time) / 2;
    step->ns[CAUSE_PROFILER] += overhead;
    step->ns[is_missing ? CAUSE_MISSING : CAUSE_QUEUED] += length_of(time) - overhead;
}

/** `next` ends the gap. It is NULL after the last event. */
static void add_part_of_gap(Accounting *work, uint32_t index, Interval part,
                            const DeviceEvent *next) {
    const Trace *trace = work->trace;
    StepAccount *step = &work->account->steps[index];
    if (!next && trace->steps.count) {
        add_delay(work, trace->steps.items[index].thread, index, part);
    } else if (!next || next->launch == NO_LAUNCH) {
        step->ns[CAUSE_MISSING] += length_of(part);
    } else {
        int64_t launched = launched_at(trace, next);
        int64_t until =
            launched > part.start ? lesser(part.end, launched + LAUNCH_LATENCY_NS) : part.start;
        add_delay(work, trace->calls.items[next->launch].thread, index,
                  (Interval){part.start, until});
        add_queued(work->profile, step, (Interval){until, part.end});
    }
}

static void add_gap(Accounting *work, Interval gap, const DeviceEvent *next) {
    for (size_t i = work->passed; i < work->steps.count; i++) {
        Interval time = work->account->steps[work->steps.items[i]].time;
        if (time.start >= gap.end) {
            return;
        }
        work->passed += time.end <= gap.end;
        Interval part = {greater(time.start, gap.start), lesser(time.end, gap.end)};
        if (part.start < part.end) {
            add_part_of_gap(work, work->steps.items[i], part, next);
        }
    }
}

static void add_gaps(Accounting *work) {
    int64_t end = INT64_MIN;
    VEC_EACH (event, work->trace->events) {
        if (is_on_our_device(work, event) && event->duration) {
            if (end < event->start) {
                add_gap(work, (Interval){end, event->start}, event);
            }
            end = greater(end, time_of(event).end);
        }
    }
    add_gap(work, (Interval){end, INT64_MAX}, NULL);
}

/** Without a device, a step's thread answers for all of it. */
static void add_whole_steps(Accounting *work) {
    const Trace *trace = work->trace;
    VEC_EACH (index, work->steps) {
        add_delay(work, work->profile->steps.items[*index].thread, *index,
                  work->account->steps[*index].time);
    }
    VEC_EACH (event, trace->events) {
        work->account->work_ns[event - trace->events.items] = event->duration;
    }
}

Account account_make(const Profile *profile) {
    const Trace *trace = profile->trace;
    Account account = {
        .arena = profile->arena,
        .profile = profile,
        .steps = NEW_ARRAY(profile->arena, StepAccount, profile->steps.count),
        .work_ns = NEW_ARRAY(profile->arena, int64_t, trace->events.count),
    };
    if (trace->watch) {
        account_add_samples(&account);
        return account;
    }
    memcpy(account.unrecorded_steps, trace->unrecorded_steps, sizeof account.unrecorded_steps);
    AUTO_ARENA scratch = {0};
    Accounting work = {&account, profile, trace, &scratch,
                       .delays = NEW_ARRAY(&scratch, Delays, trace->threads.count)};
    place_steps(&work);
    if (trace->has_device) {
        add_work(&work);
        add_gaps(&work);
    } else {
        add_whole_steps(&work);
    }
    account_add_delays(&account, work.delays);
    account_compare_steps(&account);
    return account;
}
