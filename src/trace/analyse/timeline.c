#include "trace/analyse/timeline.h"

#include "trace/analyse/folding.h"

/** So many of the slowest steps get a timeline, and as many of the stalls. */
enum { MOST_SLOW_STEPS = 60 };

/** In a watch, the levels of one sample begin a few nanoseconds apart, to show their order. */
enum { SHORTEST_SAMPLE_NS = 1000 };

static const char *kind_of_slice(const Profile *profile, const Slice *slice) {
    uint32_t call = slice->segment.call;
    if (slice->owner == OWNER_PROFILER) {
        return "profiler";
    }
    bool is_blocked = profile->trace->watch &&
                      str_is(trace_frame(profile->trace, slice->segment.stack)->name, "<blocked>");
    bool is_in_wait = call != NO_CALL && profile->call_kinds[call] != CALL_PLAIN;
    return is_blocked || is_in_wait || slice_is_wait(profile, slice) ? "wait" : "code";
}

/** A bar is all the time that one call of a function has in a row, with the stack that has most. */
static Bars host_lane(const Profile *profile, Namer *namer, uint32_t thread, Interval time) {
    const Trace *trace = profile->trace;
    int64_t largest_gap_ns = trace->watch ? SHORTEST_SAMPLE_NS : 0, longest_ns = 0;
    StackId last_owner = NO_STACK;
    Bars lane = {0};
    Slice slice;
    for (Slices slices = slices_of(profile, thread, time); slices_next(&slices, &slice);) {
        bool is_profilers = slice.owner == OWNER_PROFILER;
        StackId stack = is_profilers ? NO_STACK : slice.segment.stack;
        int64_t start_ns = slice.time.start - time.start, ns = length_of(slice.time);
        if (ns <= largest_gap_ns || (trace->watch && !stack)) {
            continue;
        }
        const char *kind = kind_of_slice(profile, &slice);
        Bar *bar = lane.count ? VEC_LAST(lane) : NULL;
        if (!bar || owning_level(trace, stack) != last_owner || !same(bar->kind, kind) ||
            start_ns - bar->start_ns - bar->ns > largest_gap_ns) {
            Sample sample = {.key = {.stack = stack,
                                     .has_launch = true,
                                     .owner = is_profilers ? OWNER_PROFILER : OWNER_CODE}};
            const Name *name = GROUPINGS[BY_HOST].key_of(namer, &sample).name;
            VEC_PUSH(namer->arena, lane, (Bar){start_ns, 0, name, kind});
            bar = VEC_LAST(lane);
            last_owner = owning_level(trace, stack);
            longest_ns = 0;
        }
        bar->ns = start_ns + ns - bar->start_ns;
        bar->stack = ns > longest_ns ? fold_stack(namer, stack, NULL) : bar->stack;
        longest_ns = greater(longest_ns, ns);
    }
    return lane;
}

static Bars device_lane(const Profile *profile, Namer *namer, Interval time) {
    const Trace *trace = profile->trace;
    AUTO_ARENA scratch = {0};
    Categorizer categorizer = {.arena = &scratch, .trace = trace};
    Bars lane = {0};
    VEC_EACH (event, trace->events) {
        int64_t ns = event->kind == DEVICE_OPERATOR ? trace->calls.items[event->launch].duration
                                                    : event->duration;
        Interval part = {greater(time.start, event->start), lesser(time.end, event->start + ns)};
        if (part.start < part.end && event->device == profile->device) {
            const Name *name = name_of_event(namer, event->name);
            Bar bar = {part.start - time.start, length_of(part), name,
                       category_name(categorize(&categorizer, event->name, event->stack)),
                       fold_stack(namer, event->stack, name)};
            VEC_PUSH(namer->arena, lane, bar);
        }
    }
    return lane;
}

size_t timelines_find(Timelines timelines, uint32_t step) {
    VEC_EACH (timeline, timelines) {
        if (timeline->step == step) {
            return (size_t)(timeline - timelines.items);
        }
    }
    return NOT_FOUND;
}

void timelines_add(Timelines *timelines, const Account *account, Namer *namer, uint32_t step) {
    const Profile *profile = account->profile;
    const Trace *trace = profile->trace;
    if (step >= trace->steps.count || timelines_find(*timelines, step) != NOT_FOUND) {
        return;
    }
    Interval time = account->steps[step].time;
    Timeline timeline = {
        .step = step,
        .label = str_copy(namer->arena, trace_name(trace, trace->steps.items[step].label)),
        .account = account->steps[step],
        .host = host_lane(profile, namer, trace->steps.items[step].thread, time),
        .device = device_lane(profile, namer, time),
    };
    VEC_EACH (collection, trace->collections) {
        Interval part = {greater(time.start, collection->start) - time.start,
                         lesser(time.end, collection->end) - time.start};
        if (part.start < part.end) {
            VEC_PUSH(namer->arena, timeline.collections, part);
        }
    }
    VEC_PUSH(namer->arena, *timelines, timeline);
}

typedef struct {
    uint32_t step;
    int64_t ns;
} RankedStep;

static int compare_longest(const void *left, const void *right) {
    const RankedStep *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->step, b->step);
}

void timelines_add_slowest(Timelines *timelines, const Account *account, Namer *namer) {
    AUTO_ARENA scratch = {0};
    VEC(RankedStep) lists[2] = {0};
    for (uint32_t i = 0; i < account->profile->trace->steps.count; i++) {
        const StepAccount *step = &account->steps[i];
        if (account->profile->steps.items[i].is_counted) {
            VEC_PUSH(&scratch, lists[0], (RankedStep){i, length_of(step->time) - step->idle_ns});
            VEC_PUSH(&scratch, lists[1], (RankedStep){i, step->ns[CAUSE_STALL]});
        }
    }
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        VEC_SORT(lists[list], compare_longest);
        for (size_t i = 0; i < lists[list].count && i < MOST_SLOW_STEPS; i++) {
            const RankedStep *slow = &lists[list].items[i];
            timelines_add(timelines, account, namer, slow->ns > 0 ? slow->step : NO_STEP);
        }
    }
}
