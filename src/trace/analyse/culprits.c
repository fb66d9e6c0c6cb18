/*
 * Host work is named by the outermost function that is nothing but host work, or by a function
 * inside it that has much of its time:
 *
 *   step                      launches the model
 *     schedule        9 ms    launches nothing: named for 1 ms
 *       rank_requests 8 ms    named for 8 ms
 *       allocate      0.1 ms  counts as `schedule`
 *
 * A function's first calls are first uses if they take far longer than every later one.
 */
#include "trace/analyse/culprits.h"

/** The calls of one function, by their own time: without that of other code, or of waits. */
typedef struct {
    int64_t count;
    int64_t first_ns[MOST_FIRST_USES], first_end[MOST_FIRST_USES];
    int64_t longest_later_ns;
} Calls;

/** The latest call of one stack. */
typedef struct {
    int64_t number; ///< Among those of its function, from 1.
    int64_t ns;
} OpenCall;

typedef struct {
    Arena *scratch;
    const Profile *profile;
    const Trace *trace;
    Calls **calls;      ///< By name.
    OpenCall *open;     ///< By stack.
    int64_t *host_ns;   ///< By stack: with all inside it, and without waits.
    uint32_t *entries;  ///< By stack.
    StackId last_stack; ///< Of the slice before.
} Survey;

static void see_slice(Survey *survey, const Slice *slice) {
    const Trace *trace = survey->trace;
    StackId stack = slice->segment.stack, own = owning_level(trace, stack);
    Calls **calls = &survey->calls[trace->levels.items[own].name];
    *calls = *calls ? *calls : NEW(survey->scratch, Calls);
    OpenCall *call = &survey->open[own];
    if (!call->number || (slice->is_entry && stack == own) ||
        !stack_is_inside(trace, survey->last_stack, own)) {
        *call = (OpenCall){.number = ++(*calls)->count};
        survey->entries[own]++;
    }
    survey->last_stack = stack;
    if (slice->owner != OWNER_CODE || slice_is_wait(survey->profile, slice)) {
        return;
    }
    call->ns += slice->time.end - slice->time.start;
    survey->host_ns[stack] += slice->time.end - slice->time.start;
    if (call->number > MOST_FIRST_USES) {
        (*calls)->longest_later_ns = greater((*calls)->longest_later_ns, call->ns);
    } else {
        (*calls)->first_ns[call->number - 1] = call->ns;
        (*calls)->first_end[call->number - 1] = slice->time.end;
    }
}

static int64_t end_of_first_uses(const Calls *calls) {
    int64_t later = calls->longest_later_ns;
    for (int64_t count = lesser(calls->count, MOST_FIRST_USES); count > 0; count--) {
        int64_t least = INT64_MAX;
        for (int64_t i = 0; i < count; i++) {
            least = lesser(least, calls->first_ns[i]);
        }
        if (calls->count - count > count && least >= SHORTEST_FIRST_USE_NS &&
            least / FIRST_USE_FACTOR > later) {
            return calls->first_end[count - 1];
        }
        later = greater(later, calls->first_ns[count - 1]);
    }
    return INT64_MIN;
}

static void survey_steps(Survey *survey) {
    const Profile *profile = survey->profile;
    VEC_EACH (step, profile->steps) {
        if (!survey->trace->threads.count) {
            return; // The trace has only the device's side.
        }
        Slice slice;
        for (Slices slices = slices_of(profile, step->thread, step->time);
             slices_next(&slices, &slice);) {
            see_slice(survey, &slice);
        }
    }
    for (StackId id = (StackId)survey->trace->levels.count - 1; id > NO_STACK; id--) {
        survey->host_ns[survey->trace->levels.items[id].outer] += survey->host_ns[id];
    }
}

/** `outer` is the function that is named for the stack around this one. */
static StackId choose(const Survey *survey, StackId id, StackId outer, bool may_be_outermost) {
    if (trace_innermost(survey->trace, id)->code != id) {
        return outer;
    }
    if (!outer) {
        return may_be_outermost ? id : NO_STACK;
    }
    // A comprehension or a lambda is better known by the function around it.
    bool is_named = !str_starts(trace_frame(survey->trace, id)->function, "<");
    return is_named && survey->host_ns[id] > survey->host_ns[outer] / INNER_FUNCTION_PARTS ? id
                                                                                           : outer;
}

static void choose_functions(const Survey *survey, Culprits *culprits) {
    const Trace *trace = survey->trace;
    int64_t *launched_ns = NEW_ARRAY(survey->scratch, int64_t, trace->levels.count);
    int64_t *launches = NEW_ARRAY(survey->scratch, int64_t, trace->levels.count);
    bool *is_in_model = NEW_ARRAY(survey->scratch, bool, trace->levels.count);
    VEC_EACH (call, trace->calls) {
        launches[call->stack] += call->is_launch;
        launched_ns[call->stack] += culprits->call_ns[call - trace->calls.items];
    }
    for (StackId id = (StackId)trace->levels.count - 1; id > NO_STACK; id--) {
        launched_ns[trace->levels.items[id].outer] += launched_ns[id];
        launches[trace->levels.items[id].outer] += launches[id];
    }
    int64_t many = LAUNCHES_OF_A_MODEL * (int64_t)survey->profile->steps.count;
    for (StackId id = NO_STACK + 1; id < trace->levels.count; id++) {
        StackId outer = trace->levels.items[id].outer;
        bool is_little = launched_ns[id] < launched_ns[NO_STACK] / 100 * EDGE_PERCENT;
        bool is_minor = is_little && launches[id] < many;
        is_in_model[id] =
            is_in_model[outer] || (trace_innermost(trace, id)->module == id && !is_minor);
        // Where nothing launches, the loop around it all is quiet too.
        bool is_quiet = !launches[id] && (launches[NO_STACK] || survey->entries[id] > 1);
        culprits->launches_little[id] = is_little;
        culprits->quiet[id] = choose(survey, id, culprits->quiet[outer], is_quiet);
        culprits->minor[id] =
            choose(survey, id, culprits->minor[outer], is_minor && !is_in_model[id]);
    }
}

Culprits culprits_find(Arena *arena, const Profile *profile) {
    const Trace *trace = profile->trace;
    size_t stacks = trace->levels.count, names = trace->names.keys.count;
    Culprits culprits = {
        .call_ns = NEW_ARRAY(arena, int64_t, trace->calls.count),
        .uploads = NEW_ARRAY(arena, bool, trace->calls.count),
        .launches_little = NEW_ARRAY(arena, bool, stacks),
        .quiet = NEW_ARRAY(arena, StackId, stacks),
        .minor = NEW_ARRAY(arena, StackId, stacks),
        .warm_from = NEW_ARRAY(arena, int64_t, names),
    };
    VEC_EACH (event, trace->events) {
        if (event->launch != NO_LAUNCH) {
            culprits.call_ns[event->launch] += event->duration;
            culprits.uploads[event->launch] = event->kind == DEVICE_MEMCPY &&
                                              str_contains(trace_name(trace, event->name), "HtoD");
        }
    }
    AUTO_ARENA scratch = {0};
    Survey survey = {&scratch,
                     profile,
                     trace,
                     .calls = NEW_ARRAY(&scratch, Calls *, names),
                     .open = NEW_ARRAY(&scratch, OpenCall, stacks),
                     .host_ns = NEW_ARRAY(&scratch, int64_t, stacks),
                     .entries = NEW_ARRAY(&scratch, uint32_t, stacks)};
    survey_steps(&survey);
    choose_functions(&survey, &culprits);
    for (NameId name = 0; name < names; name++) {
        culprits.warm_from[name] =
            name && survey.calls[name] ? end_of_first_uses(survey.calls[name]) : INT64_MIN;
    }
    return culprits;
}
