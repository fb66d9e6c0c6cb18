/*
 * The host's side of a profile: what each thread does, and who owns the device's idle time.
 *
 *   host     | sample() .. waits |  update_statistics()  | step() .. launch |
 *   device    ===================                                             ==== ====
 *                                |------- its code ------|---- its code ----|^    ^
 *                                                                    the device's own
 *
 * A gap belongs to the thread that launches the next kernel, and is split over what that thread
 * did until the launch returned. The rest, like any gap before a kernel that was already queued,
 * belongs to the device.
 */
#include "trace/analyse/profile.h"

#include "trace/model/name_lists.h"

static Interval time_of_call(const RuntimeCall *call) {
    return (Interval){call->time, call->time + call->duration};
}

/** A frame is matched as `path:function`, and anything else by its name. */
static uint8_t flags_of_level(const Trace *trace, StackId id) {
    AUTO_ARENA scratch = {0};
    const Frame *frame = trace_frame(trace, id);
    Str name =
        frame->path.len
            ? str(format(&scratch, "%.*s:%.*s", STR_ARG(frame->path), STR_ARG(frame->function)))
            : frame->name;
    return (name_is_in(name, "profiler") ? IN_PROFILER : 0) |
           (name_is_in(name, "compiler") ? IN_COMPILER : 0) |
           (name_is_in(name, "waits for another process") ? WAITS_FOR_PROCESS : 0) |
           (name_is_in(name, "calls of collectives") ? IN_COLLECTIVE : 0) |
           (name_is_in(name, "event loops") ? IS_EVENT_LOOP | WAITS_FOR_REQUESTS : 0) |
           (name_is_in(name, "waits for requests") ? WAITS_FOR_REQUESTS : 0);
}

static void flag_stacks(Profile *profile) {
    enum { IS_JUDGED = 0x80 };
    const Trace *trace = profile->trace;
    uint8_t *by_name = NEW_ARRAY(profile->arena, uint8_t, trace->names.keys.count);
    profile->stack_flags = NEW_ARRAY(profile->arena, uint8_t, trace->levels.count);
    for (StackId id = NO_STACK + 1; id < trace->levels.count; id++) {
        const Level *level = &trace->levels.items[id];
        if (!by_name[level->name]) {
            by_name[level->name] = IS_JUDGED | flags_of_level(trace, id);
        }
        uint8_t outer = profile->stack_flags[level->outer];
        // The last levels of a sample say how it is, and are no calls.
        if (outer & IS_EVENT_LOOP && (!trace->watch || trace_frame(trace, id)->path.len)) {
            outer &= (uint8_t) ~(IS_EVENT_LOOP | WAITS_FOR_REQUESTS);
        }
        profile->stack_flags[id] = outer | by_name[level->name];
    }
}

/** A copy to or from pageable memory blocks, although its call is named as asynchronous. */
static void mark_pageable_copies(Profile *profile) {
    const Trace *trace = profile->trace;
    VEC_EACH (event, trace->events) {
        if (event->kind == DEVICE_MEMCPY && event->launch != NO_LAUNCH &&
            !trace->calls.items[event->launch].is_graph_replay &&
            str_contains(trace_name(trace, event->name), "Pageable")) {
            profile->call_kinds[event->launch] = CALL_WAIT;
        }
    }
}

static void classify_calls(Profile *profile) {
    const Trace *trace = profile->trace;
    AUTO_ARENA scratch = {0};
    VEC_EACH (event, trace->events) {
        interval_set_add(profile->arena, &profile->busy,
                         (Interval){event->start, event->start + event->duration});
    }
    mark_pageable_copies(profile);
    Intervals missing = {0};
    int8_t *is_wait = NEW_ARRAY(&scratch, int8_t, trace->names.keys.count); // 0 if not yet known.
    for (size_t i = 0; i < trace->calls.count; i++) {
        const RuntimeCall *call = &trace->calls.items[i];
        Str name = trace_name(trace, call->name);
        if (!is_wait[call->name]) {
            is_wait[call->name] = name_is_in(name, "waits") ? 1 : -1;
        }
        if (call->is_graph_replay) {
            // Recorded, it takes about 1 us for each kernel; unrecorded, 7 us for a thousand.
            profile->call_kinds[i] = CALL_PROFILERS;
        } else if (is_wait[call->name] > 0 || profile->call_kinds[i] == CALL_WAIT) {
            int64_t idle = call->duration -
                           interval_set_overlap(&profile->busy, time_of_call(call)) -
                           interval_set_overlap(&profile->overheads, time_of_call(call));
            bool is_missing =
                trace->has_device && idle > LONGEST_IDLE_WAIT_NS && idle > call->duration / 2;
            profile->call_kinds[i] = is_missing ? CALL_WAIT_FOR_MISSING : CALL_WAIT;
            if (is_missing) {
                profile->missing_ns += idle;
                VEC_PUSH(&scratch, missing, time_of_call(call));
            }
        }
    }
    profile->missing = interval_set_of(profile->arena, missing);
}

Slices slices_of(const Profile *profile, uint32_t thread, Interval time) {
    const Thread *found = &profile->trace->threads.items[thread];
    size_t before = VEC_COUNT_LEADING(segment, found->timeline, segment->start < time.start);
    return (Slices){.profile = profile, .thread = found, .rest = time, .next_segment = before};
}

static Owner owner_of(const Profile *profile, Segment segment) {
    CallKind kind = segment.call == NO_CALL ? CALL_PLAIN : profile->call_kinds[segment.call];
    if (kind == CALL_PROFILERS || segment.is_helper ||
        profile->stack_flags[segment.stack] & IN_PROFILER) {
        return OWNER_PROFILER;
    }
    return kind == CALL_WAIT_FOR_MISSING ? OWNER_MISSING : OWNER_CODE;
}

bool slices_next(Slices *slices, Slice *slice) {
    const Segment *segments = slices->thread->timeline.items;
    size_t count = slices->thread->timeline.count, *next = &slices->next_segment;
    Interval time = slices->rest;
    if (time.start >= time.end) {
        return false;
    }
    bool starts_here = *next < count && segments[*next].start <= time.start;
    *next += starts_here;
    Segment segment = *next ? segments[*next - 1] : (Segment){.call = NO_CALL};
    time.end = *next < count ? lesser(time.end, segments[*next].start) : time.end;
    Owner owner = owner_of(slices->profile, segment);
    const IntervalSet *overheads = &slices->profile->overheads;
    size_t past = VEC_COUNT_LEADING(overhead, *overheads, overhead->end <= time.start);
    if (past < overheads->count) {
        bool is_inside = overheads->items[past].start <= time.start;
        owner = is_inside ? OWNER_PROFILER : owner;
        time.end =
            lesser(time.end, is_inside ? overheads->items[past].end : overheads->items[past].start);
    }
    *slice = (Slice){time, segment, owner, .is_entry = starts_here && segment.is_entry};
    slices->rest.start = time.end;
    return true;
}

bool slice_is_wait(const Profile *profile, const Slice *slice) {
    uint32_t call = slice->segment.call;
    return (call != NO_CALL && profile->call_kinds[call] == CALL_WAIT) ||
           profile->stack_flags[slice->segment.stack] & (WAITS_FOR_PROCESS | WAITS_FOR_REQUESTS);
}

static SampleKey key_of_slice(const Trace *trace, const Slice *slice, Stage stage) {
    uint32_t call = slice->segment.call;
    return (SampleKey){.name = call == NO_CALL ? NO_NAME : trace->calls.items[call].name,
                       .stack = slice->owner == OWNER_PROFILER ? NO_STACK : slice->segment.stack,
                       .stage = stage,
                       .owner = slice->owner,
                       .has_launch = true};
}

static void add_gap(Profile *profile, SampleSums *sums, const DeviceEvent *next, Interval gap) {
    const Trace *trace = profile->trace;
    const RuntimeCall *launch =
        next->launch == NO_LAUNCH ? NULL : &trace->calls.items[next->launch];
    int64_t launched =
        launch ? greater(gap.start, lesser(gap.end, time_of_call(launch).end)) : gap.start;
    Stage stage = counted_stage(trace, next);
    Slice slice;
    Slices slices =
        launch ? slices_of(profile, launch->thread, (Interval){gap.start, launched}) : (Slices){0};
    while (launch && slices_next(&slices, &slice)) {
        Sample *sample = sample_of(sums, key_of_slice(trace, &slice, stage));
        sample->count += slice.time.start == gap.start || !sample->count;
        sample->ns += slice.time.end - slice.time.start;
    }
    // A queued kernel that does not start while the host waits is behind others that are missing.
    Interval rest = {launched, gap.end};
    Owner owner = interval_set_overlap(&profile->missing, rest) > (rest.end - rest.start) / 2
                      ? OWNER_MISSING
                      : OWNER_DEVICE;
    if (launched < gap.end) {
        Sample *sample =
            sample_of(sums, (SampleKey){.stage = stage, .has_launch = launch, .owner = owner});
        sample->count++;
        sample->ns += gap.end - launched;
    }
}

static void add_idle(Profile *profile) {
    const Trace *trace = profile->trace;
    SampleSums sums = {.keys.arena = profile->arena};
    VEC_EACH (gap, trace->gaps) {
        const DeviceEvent *next = &trace->events.items[gap->next_event];
        add_gap(profile, &sums, next, (Interval){next->start - gap->duration, next->start});
    }
    profile->samples[OF_IDLE] = sums.samples;
}

static void add_own_time(Profile *profile, SampleSums *sums, uint32_t thread, Interval time,
                         Stage stage) {
    Slice slice;
    Sample *sample = NULL;
    for (Slices slices = slices_of(profile, thread, time); slices_next(&slices, &slice);) {
        StackId stack = slice.segment.stack, owning = owning_level(profile->trace, stack);
        int64_t ns = slice.time.end - slice.time.start;
        if (profile->trace->watch) {
            // The levels around a sample's state outlast it by a nanosecond, to show their order.
            bool is_sample = stack && str_starts(trace_frame(profile->trace, stack)->name, "<");
            ns = is_sample ? interval_set_overlap(&profile->short_slices, slice.time) : 0;
            if (!ns) {
                continue;
            }
        }
        slice.owner = slice.owner == OWNER_MISSING ? OWNER_CODE : slice.owner;
        if (!profile->with_stacks) {
            slice.segment = (Segment){.stack = owning, .call = NO_CALL};
        }
        SampleKey key = key_of_slice(profile->trace, &slice, stage);
        if (!sample ||
            !str_equal(KEY_OF(sample->key), KEY_OF(key))) { // Most slices are like the last.
            sample = sample_of(sums, key);
        }
        sample->count += profile->trace->watch || (slice.is_entry && owning == stack);
        sample->ns += ns;
    }
}

/** The samples of a watch's short slices stand for all the time of their stage's steps. */
static void scale_to_steps(const Profile *profile, Samples samples) {
    int64_t steps_ns[NO_STAGE + 1] = {0}, sampled_ns[NO_STAGE + 1] = {0};
    VEC_EACH (step, profile->steps) {
        bool has_stage = step->is_counted && step->stage < STAGE_COUNT;
        steps_ns[has_stage ? step->stage : NO_STAGE] += step->time.end - step->time.start;
    }
    VEC_EACH (sample, samples) {
        sampled_ns[sample->key.stage] += sample->ns;
    }
    VEC_EACH (sample, samples) {
        sample->ns =
            part_of(steps_ns[sample->key.stage], sample->ns, sampled_ns[sample->key.stage]);
    }
}

static void add_host_time(Profile *profile) {
    const Trace *trace = profile->trace;
    SampleSums sums = {.keys.arena = profile->arena};
    int64_t *summed_until = NEW_ARRAY(profile->arena, int64_t, trace->threads.count);
    for (uint32_t thread = 0; thread < trace->threads.count; thread++) {
        summed_until[thread] = INT64_MIN;
        if (!trace->steps.count && profile->is_stepping[thread]) {
            add_own_time(profile, &sums, thread, profile->steps.items[0].time, NO_STAGE);
        }
    }
    for (size_t i = 0; i < trace->steps.count; i++) {
        const Step *step = &trace->steps.items[i];
        Interval time = {greater(step->start, summed_until[step->thread]), step->end};
        summed_until[step->thread] = greater(time.start, time.end);
        add_own_time(profile, &sums, step->thread, time,
                     step->is_left_out ? NO_STAGE : step->stage);
    }
    if (trace->watch) {
        scale_to_steps(profile, sums.samples);
    }
    profile->samples[OF_HOST] = sums.samples;
}

/** Also counts each step's launches. */
static void add_waits(Profile *profile) {
    const Trace *trace = profile->trace;
    SampleSums sums = {.keys.arena = profile->arena};
    for (uint32_t i = 0; i < trace->calls.count; i++) {
        const RuntimeCall *call = &trace->calls.items[i];
        size_t begun = VEC_COUNT_LEADING(step, profile->steps, step->time.start <= call->time);
        if (begun) {
            profile->steps.items[begun - 1].launches += call->has_events;
        }
        CallKind kind = profile->call_kinds[i];
        if ((kind != CALL_WAIT && kind != CALL_WAIT_FOR_MISSING) ||
            profile->stack_flags[call->stack] & IN_PROFILER) {
            continue;
        }
        const Step *step = call->step == NO_STEP ? NULL : &trace->steps.items[call->step];
        bool is_in_step = step && !step->is_left_out && call->time < step->end;
        Sample *sample = sample_of(&sums, (SampleKey){.name = call->name,
                                                      .stack = call->stack,
                                                      .stage = is_in_step ? step->stage : NO_STAGE,
                                                      .has_launch = true});
        sample->count++;
        sample->ns += call->duration;
    }
    profile->samples[OF_WAITS] = sums.samples;
}

void profile_add_host(Profile *profile) {
    const Trace *trace = profile->trace;
    profile->overheads = interval_set_of(profile->arena, trace->overheads);
    profile->collections = interval_set_of(profile->arena, trace->collections);
    if (trace->watch) {
        profile->short_slices = interval_set_of(profile->arena, trace->watch->short_slices);
    }
    profile->call_kinds = NEW_ARRAY(profile->arena, uint8_t, trace->calls.count);
    flag_stacks(profile);
    classify_calls(profile);
    add_idle(profile);
    add_host_time(profile);
    add_waits(profile);
}
