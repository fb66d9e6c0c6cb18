// The device's side of a profile: its events by kernel and stack, and what each step gave it.
#include "trace/analyse/profile.h"

#include "trace/analyse/products.h"
#include "trace/model/kernel_name.h"
#include "trace/model/name_lists.h"

Sample *sample_of(SampleSums *sums, SampleKey key) {
    size_t number = map_add_copy(&sums->keys, KEY_OF(key));
    if (number == sums->samples.count) {
        VEC_PUSH(sums->keys.arena, sums->samples, (Sample){.key = key, .cost = {UNKNOWN, UNKNOWN}});
    }
    return &sums->samples.items[number];
}

Stage counted_stage(const Trace *trace, const DeviceEvent *event) {
    bool is_left_out = event->step != NO_STEP && trace->steps.items[event->step].is_left_out;
    return is_left_out ? NO_STAGE : event_stage(trace, event);
}

uint32_t profile_step_of(const Profile *profile, const DeviceEvent *event) {
    return profile->trace->steps.count ? event->step : 0;
}

StackId owning_level(const Trace *trace, StackId stack) {
    const Innermost *in = trace_innermost(trace, stack);
    return in->code ? in->code : in->frame ? in->frame : stack;
}

SampleKey sample_key_of_event(const Trace *trace, const DeviceEvent *event) {
    return (SampleKey){.name = event->name,
                       .stack = event->stack,
                       .op = trace->operators.items[event->op],
                       .grid = event->names_collective ? NO_NAME : event->grid,
                       .stage = counted_stage(trace, event),
                       .has_launch = event->launch != NO_LAUNCH,
                       .has_lent_stack = event->has_lent_stack};
}

/** The calls of one operator, with one stack and one set of shapes. */
typedef struct {
    Sample *longest; ///< Of the kernels that they launched.
    int64_t calls;   ///< That launched it.
} OperatorGroup;

static int64_t times_or_unknown(int64_t amount, int64_t calls) {
    int64_t product;
    return amount == UNKNOWN || __builtin_mul_overflow(amount, calls, &product) ? UNKNOWN : product;
}

/** An operator may launch several kernels, such as a product and its reduction. */
static void assign_costs(const Trace *trace, Samples samples, const int64_t *calls) {
    AUTO_ARENA scratch = {0};
    Map keys = {.arena = &scratch};
    VEC(OperatorGroup) groups = {0};
    VEC_EACH (sample, samples) {
        SampleKey key = {
            .stack = sample->key.stack, .op = sample->key.op, .stage = sample->key.stage};
        if (!key.op.dims) {
            continue;
        }
        size_t number = map_add_copy(&keys, KEY_OF(key));
        OperatorGroup group = {sample, calls[sample - samples.items]};
        if (number >= groups.count) {
            VEC_PUSH(&scratch, groups, group);
        } else if (sample->ns > groups.items[number].longest->ns) {
            groups.items[number] = group;
        }
    }
    VEC_EACH (group, groups) {
        if (name_is_in(trace_name(trace, group->longest->key.name), "transfers")) {
            continue;
        }
        Cost cost = operator_cost(trace, &group->longest->key.op);
        group->longest->cost = (Cost){times_or_unknown(cost.flops, group->calls),
                                      times_or_unknown(cost.bytes, group->calls)};
    }
}

static void add_device_samples(Profile *profile) {
    const Trace *trace = profile->trace;
    AUTO_ARENA scratch = {0};
    SampleSums sums = {.keys.arena = profile->arena};
    Numbers calls = {0}, last_call = {0}; // Of each sample's operator.
    Categorizer categorizer = {.arena = &scratch, .trace = trace};
    const uint32_t *products = number_products(&categorizer);
    VEC_EACH (event, trace->events) {
        SampleKey key = sample_key_of_event(trace, event);
        key.product = products[event - trace->events.items];
        Sample *sample = sample_of(&sums, key);
        size_t number = (size_t)(sample - sums.samples.items);
        profile->event_samples[event - trace->events.items] = (uint32_t)number;
        if (number >= calls.count) {
            VEC_PUSH(&scratch, calls, 0);
            VEC_PUSH(&scratch, last_call, UNKNOWN);
        }
        calls.items[number] += last_call.items[number] != event->op;
        last_call.items[number] = event->op;
        sample->count++;
        sample->ns += event->duration;
    }
    assign_costs(trace, sums.samples, calls.items);
    bool *is_judged = NEW_ARRAY(&scratch, bool, trace->names.keys.count);
    VEC_EACH (sample, sums.samples) {
        NameId name = sample->key.name;
        sample->category = categorize(&categorizer, name, sample->key.stack);
        if (!is_judged[name]) {
            is_judged[name] = true;
            profile->is_collective[name] = kernel_is_collective(trace_name(trace, name));
        }
    }
    profile->samples[OF_DEVICE] = sums.samples;
}

static void choose_device_and_process(Profile *profile) {
    const Trace *trace = profile->trace;
    Numbers totals = {0};
    VEC_EACH (event, trace->events) {
        while (totals.count <= event->device) {
            VEC_PUSH(profile->arena, totals, 0);
        }
        totals.items[event->device] += event->duration;
        bool is_busiest = totals.items[event->device] >= totals.items[profile->device];
        if (is_busiest && event->launch != NO_LAUNCH) {
            profile->device = event->device;
            profile->process =
                trace->threads.items[trace->calls.items[event->launch].thread].process;
        }
    }
    if (!trace->events.count && trace->steps.count) {
        profile->process = trace->threads.items[trace->steps.items[0].thread].process;
    }
}

/** The thread whose timeline has the most segments, which is the one that calls the most. */
static uint32_t busiest_thread(const Profile *profile) {
    const Trace *trace = profile->trace;
    const Thread *busiest = NULL;
    VEC_EACH (thread, trace->threads) {
        bool is_eligible =
            !trace->events.count || profile->is_stepping[thread - trace->threads.items];
        if (is_eligible && (!busiest || thread->timeline.count > busiest->timeline.count)) {
            busiest = thread;
        }
    }
    return busiest ? (uint32_t)(busiest - trace->threads.items) : 0;
}

/** A trace without steps counts as one: from its first work to its last, or else of its frames. */
static void add_whole_trace(Profile *profile) {
    const Trace *trace = profile->trace;
    Interval whole = {INT64_MAX, INT64_MIN};
    VEC_EACH (event, trace->events) {
        whole = (Interval){lesser(whole.start, event->start),
                           greater(whole.end, event->start + event->duration)};
        if (event->launch != NO_LAUNCH) {
            const RuntimeCall *launch = &trace->calls.items[event->launch];
            profile->is_stepping[launch->thread] = true;
            if (event->kind == DEVICE_OPERATOR) { // Its event has only its own time.
                whole.end = greater(whole.end, launch->time + launch->duration);
            }
        }
    }
    uint32_t thread = busiest_thread(profile);
    if (trace->watch) {
        whole = trace->watch->time;
        thread = trace->watch->thread;
        profile->is_stepping[thread] = true;
    } else if (!trace->events.count && trace->has_frames &&
               trace->threads.items[thread].timeline.count) {
        const Thread *busiest = &trace->threads.items[thread];
        whole = (Interval){busiest->timeline.items[0].start, VEC_LAST(busiest->timeline)->start};
        profile->is_stepping[thread] = true;
    }
    if (whole.start <= whole.end) {
        VEC_PUSH(profile->arena, profile->steps,
                 (StepTimes){whole, whole.end, thread, WHOLE_TRACE, .is_of_process = true,
                             .is_counted = true, .requests = UNKNOWN});
    }
}

static void list_steps(Profile *profile) {
    const Trace *trace = profile->trace;
    int64_t latest_end = INT64_MIN;
    VEC_EACH (step, trace->steps) {
        latest_end = greater(latest_end, step->end);
        bool is_ours = trace->threads.items[step->thread].process == profile->process;
        profile->is_stepping[step->thread] = true;
        VEC_PUSH(profile->arena, profile->steps,
                 (StepTimes){.time = {step->start, step->end},
                             .latest_end = latest_end,
                             .thread = step->thread,
                             .stage = step->stage,
                             .is_of_process = is_ours,
                             .is_counted = is_ours && !step->is_left_out,
                             .requests = step->requests,
                             .lost_launches = step->lost_launches});
    }
    if (!trace->steps.count) {
        add_whole_trace(profile);
    }
}

static Interval time_of(const DeviceEvent *event) {
    return (Interval){event->start, event->start + event->duration};
}

typedef struct {
    IntervalSet computing, communicating;
} DeviceUnions;

/** A collective is exposed where no other kernel runs on its device. */
static void add_collectives(Profile *profile) {
    const Trace *trace = profile->trace;
    AUTO_ARENA scratch = {0};
    VEC(DeviceUnions) devices = {0};
    VEC_EACH (event, trace->events) {
        while (devices.count <= event->device) {
            VEC_PUSH(&scratch, devices, (DeviceUnions){0});
        }
        if (event->kind == DEVICE_KERNEL && !profile->is_collective[event->name]) {
            interval_set_add(&scratch, &devices.items[event->device].computing, time_of(event));
        }
    }
    VEC_EACH (event, trace->events) {
        if (!profile->is_collective[event->name]) {
            continue;
        }
        DeviceUnions *device = &devices.items[event->device];
        Interval added = interval_set_add(&scratch, &device->communicating, time_of(event));
        int64_t exposed = added.end - added.start - interval_set_overlap(&device->computing, added);
        exposed = trace->has_device ? exposed : 0;
        profile->collective_ns[counted_stage(trace, event)] += event->duration;
        profile->exposed_ns[counted_stage(trace, event)] += exposed;
    }
}

/** With gloo, the operator only queues a collective, which another thread then runs. */
static void add_host_collectives(Profile *profile) {
    VEC_EACH (time, profile->trace->host_collectives) {
        size_t begun = VEC_COUNT_LEADING(step, profile->steps, step->time.start <= time->start);
        StepTimes *step = begun ? &profile->steps.items[begun - 1] : NULL;
        bool has_stage = step && step->is_counted && step->stage != WHOLE_TRACE;
        profile->collective_ns[has_stage ? step->stage : NO_STAGE] += time->end - time->start;
    }
}

Profile profile_make(Arena *arena, const Trace *trace, bool with_stacks) {
    Profile profile = {
        .with_stacks = with_stacks,
        .arena = arena,
        .trace = trace,
        .is_stepping = NEW_ARRAY(arena, bool, trace->threads.count),
        .event_samples = NEW_ARRAY(arena, uint32_t, trace->events.count),
        .is_collective = NEW_ARRAY(arena, bool, trace->names.keys.count),
    };
    add_device_samples(&profile);
    choose_device_and_process(&profile);
    list_steps(&profile);
    if (trace->has_device || !trace->host_collectives.count) {
        add_collectives(&profile);
    } else {
        add_host_collectives(&profile);
    }
    profile_add_host(&profile);
    return profile;
}
