/*
 * One instance of a module takes longer than the others of its kind:
 *
 *   MLP_0 90 us, MLP_1 91 us, MLP_2 245 us, MLP_3 90 us      saves 155 us
 */
#include "trace/analyse/findings.h"

typedef struct {
    StackId level, code; ///< The module, and its `forward`.
    size_t parent;       ///< Or NOT_FOUND.
    size_t role;         ///< The same for instances of one class inside parents of one role.
    int64_t ns_by_group[STEP_GROUPS]; ///< In the end, for one step and sorted.
    int64_t ns;                       ///< In one step.
    int64_t usual_ns, peers;          ///< Of its role; set only if it is slow.
} Instance;

typedef struct {
    Search *search;
    Map names, roles;
    VEC(Instance) instances;
} Layers;

static size_t instance_of(Layers *layers, StackId level) {
    const Trace *trace = layers->search->trace;
    if (!level) {
        return NOT_FOUND;
    }
    size_t number = map_find(&layers->names, trace_frame(trace, level)->name);
    if (number != NOT_FOUND) {
        return number;
    }
    size_t parent =
        instance_of(layers, trace_innermost(trace, trace->levels.items[level].outer)->layer);
    const char *role =
        format(layers->roles.arena, "%zu %.*s",
               parent < layers->instances.count ? layers->instances.items[parent].role : parent,
               STR_ARG(trace_frame(trace, level)->class));
    number = map_add(&layers->names, trace_frame(trace, level)->name);
    if (number >= layers->instances.count) { // Unless it is its own parent.
        VEC_PUSH(layers->names.arena, layers->instances,
                 (Instance){
                     .level = level, .parent = parent, .role = map_add(&layers->roles, str(role))});
    }
    return number;
}

static void add_to_instances(Layers *layers, StackId stack, const int64_t *ns_by_group) {
    const Trace *trace = layers->search->trace;
    StackId code = NO_STACK;
    size_t inner = NOT_FOUND;
    for (StackId id = stack; id; id = trace->levels.items[id].outer) {
        const Innermost *in = trace_innermost(trace, id);
        size_t number = in->layer == id ? instance_of(layers, id) : NOT_FOUND;
        if (number < layers->instances.count && number != inner) {
            Instance *instance = &layers->instances.items[inner = number];
            for (size_t group = 0; group < STEP_GROUPS; group++) {
                instance->ns_by_group[group] += ns_by_group[group];
            }
            instance->code = instance->code ? instance->code : code;
        }
        code = in->code == id ? id : code;
    }
}

/** Instances compare if each has a parent of its own, or all have one. `q_proj` and `k_proj` don't.
 */
static void judge_role(Layers *layers, Offsets members) {
    AUTO_ARENA scratch = {0};
    Map parents = {.arena = &scratch};
    Numbers times = {0};
    VEC_EACH (member, members) {
        map_add(&parents, KEY_OF(layers->instances.items[*member].parent));
        VEC_PUSH(&scratch, times, layers->instances.items[*member].ns);
    }
    if (times.count < FEWEST_INSTANCES ||
        (parents.keys.count != members.count && parents.keys.count > 1)) {
        return;
    }
    median_of(times);
    int64_t usual = times.items[(times.count - 1) / 2], limit = usual / 100 * SLOW_LAYER_PERCENT;
    size_t slow = times.count - VEC_COUNT_LEADING(time, times, *time <= limit);
    // Where many are slower, the model has two kinds of layer.
    VEC_EACH (member, members) {
        Instance *instance = &layers->instances.items[*member];
        if (instance->ns_by_group[0] > limit && usual && slow <= 1 + members.count / 8) {
            instance->usual_ns = usual;
            instance->peers = (int64_t)members.count - 1;
        }
    }
}

static int64_t excess_of(const Instance *instance) {
    return instance->peers ? instance->ns - instance->usual_ns : 0;
}

static const char *instance_in_words(const Search *search, const Instance *instance) {
    const Frame *frame = trace_frame(search->trace, instance->level);
    bool is_range = search->trace->levels.items[instance->level].kind == LEVEL_RANGE;
    return format(search->arena, "%s%.*s", is_range ? "Layer " : "", STR_ARG(frame->instance));
}

/** It is named by the innermost module that has most of its excess. */
static void report_layer(Layers *layers, const Instance *outer) {
    Search *search = layers->search;
    const Instance *slow = outer;
    VEC_EACH (instance, layers->instances) { // Children come after their parents.
        if (instance->parent == (size_t)(slow - layers->instances.items) &&
            excess_of(instance) > excess_of(outer) / 4 * 3) {
            slow = instance;
        }
    }
    const Name *code = slow->code ? name_of_level(search->namer, slow->code) : NULL;
    const Instance *parent =
        slow->parent == NOT_FOUND ? NULL : &layers->instances.items[slow->parent];
    search_report(
        search,
        (Finding){
            .claims[CAUSE_WORK] =
                greater(excess_of(outer), excess_of(slow)) * search->verdict->steps,
            .advice = "See how its shapes or its data type differ from the others'.",
            .code = code,
            .summary =
                format(search->arena, "%s%s%s takes %.1f times as long as the others%s",
                       instance_in_words(search, slow), parent ? " of " : "",
                       parent ? instance_in_words(search, parent) : "",
                       (double)slow->ns / (double)slow->usual_ns, at_place(search->arena, code)),
            .evidence = format(search->arena,
                               "Its kernels take %s a step, and those of the %lld others about %s.",
                               time_text(search->arena, slow->ns), (long long)slow->peers,
                               time_text(search->arena, slow->usual_ns))});
}

/** The stage's steps are dealt out to the groups in turn, and each instance gets their median. */
static void time_instances(Layers *layers) {
    const Search *search = layers->search;
    const Profile *profile = search->profile;
    size_t *turns = NEW_ARRAY(search->scratch, size_t, profile->steps.count), dealt = 0; // From 1.
    for (size_t i = 0; i < profile->steps.count; i++) {
        const StepTimes *step = &profile->steps.items[i];
        turns[i] = step->is_counted && step->stage == search->verdict->stage ? ++dealt : 0;
    }
    int64_t *sums = NEW_ARRAY(search->scratch, int64_t, search->trace->levels.count * STEP_GROUPS);
    VEC_EACH (event, search->trace->events) {
        uint32_t step = profile_step_of(profile, event);
        // A step's first collective waits for the other ranks, which is not its layer's doing.
        if (step != NO_STEP && turns[step] && event->device == profile->device &&
            !profile->is_collective[event->name]) {
            sums[(size_t)event->stack * STEP_GROUPS + (turns[step] - 1) % STEP_GROUPS] +=
                event->duration;
        }
    }
    for (StackId id = NO_STACK + 1; id < search->trace->levels.count; id++) {
        const int64_t *own = &sums[(size_t)id * STEP_GROUPS];
        if (own[0] || own[1] || own[2]) {
            add_to_instances(layers, id, own);
        }
    }
    VEC_EACH (instance, layers->instances) {
        Numbers means = {.items = instance->ns_by_group};
        for (; means.count < STEP_GROUPS && means.count < dealt; means.count++) {
            means.items[means.count] /=
                (int64_t)((dealt - means.count + STEP_GROUPS - 1) / STEP_GROUPS);
        }
        instance->ns = median_of(means);
    }
}

void find_slow_layer(Search *search) {
    Layers layers = {search, .names.arena = search->scratch, .roles.arena = search->scratch};
    time_instances(&layers);
    Offsets *roles = NEW_ARRAY(search->scratch, Offsets, layers.roles.keys.count);
    for (size_t i = 0; i < layers.instances.count; i++) {
        VEC_PUSH(search->scratch, roles[layers.instances.items[i].role], i);
    }
    for (size_t role = 0; role < layers.roles.keys.count; role++) {
        judge_role(&layers, roles[role]);
    }
    VEC_EACH (instance, layers.instances) {
        bool is_outermost =
            instance->parent == NOT_FOUND || !layers.instances.items[instance->parent].peers;
        if (is_outermost &&
            excess_of(instance) * search->verdict->steps > verdict_busy_ns(search->verdict) / 20) {
            report_layer(&layers, instance);
        }
    }
}
