/*
 * In nearly every step, one instance of a module takes longer than the others of its class:
 *
 *   MLP_0 90 us, MLP_1 91 us, MLP_2 245 us, MLP_3 90 us      saves 155 us
 */
#include "trace/analyse/savings.h"

typedef struct {
    StackId level, code;     ///< The module, and its `forward`.
    size_t parent;           ///< Or NOT_FOUND.
    size_t role;             ///< The same for instances of one class inside parents of one role.
    const DeviceEvent *last; ///< Keeps a module that calls itself from counting twice.
    int64_t step_ns;         ///< In the step that is being judged.
    // Of the steps in which it is slow:
    Numbers times, usual_times;
    int64_t peers;   ///< The most that it was compared with.
    bool is_named;   ///< A finding is about it.
    Savings savings; ///< Only then.
} Instance;

typedef struct {
    Search *search;
    Map names, roles;
    VEC(Instance) instances; ///< Parents come before their children.
    size_t *by_level;        ///< One more than a level's instance; 0 until it is needed.
    bool *is_comparable;     ///< By role.
} Layers;

static StackId layer_around(const Trace *trace, StackId level) {
    return trace_innermost(trace, trace->levels.items[level].outer)->layer;
}

static Instance *instance_at(const Layers *layers, StackId level) {
    return &layers->instances.items[layers->by_level[level] - 1];
}

/** An outer level has a lower index, so a parent is listed first. */
static void list_instances(Layers *layers) {
    const Trace *trace = layers->search->trace;
    Arena *scratch = layers->search->scratch;
    bool *has_work = NEW_ARRAY(scratch, bool, trace->levels.count);
    VEC_EACH (event, trace->events) {
        has_work[event->stack] |= search_has_work(layers->search, event);
    }
    for (size_t id = trace->levels.count; id-- > NO_STACK + 1;) {
        has_work[trace->levels.items[id].outer] |= has_work[id];
    }
    for (StackId id = NO_STACK + 1; id < trace->levels.count; id++) {
        const Innermost *in = trace_innermost(trace, id);
        if (has_work[id] && in->layer == id) {
            size_t number = map_add(&layers->names, instance_key(scratch, trace, id));
            layers->by_level[id] = number + 1;
            if (number >= layers->instances.count) {
                StackId outer = layer_around(trace, id);
                const char *role = format(scratch, "%zu %.*s",
                                          outer ? instance_at(layers, outer)->role : NOT_FOUND,
                                          STR_ARG(trace_frame(trace, id)->class));
                VEC_PUSH(scratch, layers->instances,
                         (Instance){id, .parent = outer ? layers->by_level[outer] - 1 : NOT_FOUND,
                                    .role = map_add(&layers->roles, str(role))});
            }
        } else if (has_work[id] && in->code == id && in->layer) {
            Instance *instance = instance_at(layers, in->layer);
            instance->code = instance->code ? instance->code : id;
        }
    }
}

/** Instances compare if each has a parent of its own, or all have one. `q_proj` and `k_proj` don't.
 */
static void find_comparable_roles(Layers *layers) {
    Arena *scratch = layers->search->scratch;
    size_t roles = layers->roles.keys.count;
    size_t *members = NEW_ARRAY(scratch, size_t, roles),
           *parents = NEW_ARRAY(scratch, size_t, roles);
    Map pairs = {.arena = scratch};
    VEC_EACH (instance, layers->instances) {
        size_t pair[] = {instance->role, instance->parent}, known = pairs.keys.count;
        members[instance->role]++;
        parents[instance->role] += map_add_copy(&pairs, KEY_OF(pair)) == known;
    }
    layers->is_comparable = NEW_ARRAY(scratch, bool, roles);
    for (size_t role = 0; role < roles; role++) {
        layers->is_comparable[role] = parents[role] == 1 || parents[role] == members[role];
    }
}

typedef VEC(Instance *) Instances;

static int compare_instances(const void *left, const void *right) {
    const Instance *a = *(Instance *const *)left, *b = *(Instance *const *)right;
    return a->role != b->role ? COMPARE(a->role, b->role) : COMPARE(a->step_ns, b->step_ns);
}

/** How many of the members, which come quickest first, are not slow beside this time. */
static size_t count_usual(Instances members, int64_t usual_ns) {
    return VEC_COUNT_LEADING(member, members,
                             (*member)->step_ns / SLOW_LAYER_PERCENT <= usual_ns / 100);
}

/** The members are those of one role that worked in one step, the quickest first. */
static void judge_role(Layers *layers, Instances members) {
    if (members.count < FEWEST_INSTANCES || !layers->is_comparable[members.items[0]->role]) {
        return;
    }
    Arena *scratch = layers->search->scratch;
    size_t fewest_usual = members.count - 1 - members.count / SLOW_LAYER_PARTS;
    size_t peers = members.count - 1;
    int64_t usual_ns = members.items[(members.count - 1) / 2]->step_ns;
    size_t first_slow = count_usual(members, usual_ns);
    if (first_slow < fewest_usual) {
        // So many are slow by their kind, or by noise. One of them may still stand out from the
        // rest.
        peers -= first_slow;
        usual_ns = members.items[fewest_usual - 1]->step_ns;
        first_slow = count_usual(members, usual_ns);
    }
    for (size_t i = first_slow; i < members.count; i++) {
        Instance *slow = members.items[i];
        VEC_PUSH(scratch, slow->times, slow->step_ns);
        VEC_PUSH(scratch, slow->usual_times, usual_ns);
        slow->peers = greater(slow->peers, (int64_t)peers);
    }
}

static void judge_step(Layers *layers, Offsets events) {
    const Trace *trace = layers->search->trace;
    AUTO_ARENA scratch = {0};
    Instances working = {0};
    VEC_EACH (index, events) {
        const DeviceEvent *event = &trace->events.items[*index];
        for (StackId level = trace_innermost(trace, event->stack)->layer; level;
             level = layer_around(trace, level)) {
            Instance *instance = instance_at(layers, level);
            if (!instance->step_ns) {
                VEC_PUSH(&scratch, working, instance);
            }
            instance->step_ns += instance->last == event ? 0 : event->duration;
            instance->last = event;
        }
    }
    VEC_SORT(working, compare_instances);
    for (size_t first = 0, end = 0; first < working.count; first = end) {
        while (end < working.count && working.items[end]->role == working.items[first]->role) {
            end++;
        }
        judge_role(layers, (Instances){.items = working.items + first, .count = end - first});
    }
    VEC_EACH (instance, working) {
        (*instance)->step_ns = 0;
    }
}

/** A step's first collective waits for the other ranks, so collectives are in no layer's time. */
static void measure(Layers *layers) {
    const Search *search = layers->search;
    Offsets *by_step = NEW_ARRAY(search->scratch, Offsets, search->profile->steps.count);
    VEC_EACH (event, search->trace->events) {
        if (event->duration > 0 && search_has_work(search, event) &&
            trace_innermost(search->trace, event->stack)->layer) {
            VEC_PUSH(search->scratch, by_step[profile_step_of(search->profile, event)],
                     (size_t)(event - search->trace->events.items));
        }
    }
    for (size_t step = 0; step < search->profile->steps.count; step++) {
        judge_step(layers, by_step[step]);
    }
}

/** In the median of its slow steps; 0 unless the steps agree that it is slow. */
static int64_t excess_of(const Layers *layers, const Instance *instance) {
    int64_t slow_steps = (int64_t)instance->times.count;
    bool is_agreed = instance->peers + 1 >= FEWEST_INSTANCES &&
                     slow_steps >= FEWEST_AGREEING_STEPS &&
                     slow_steps * 100 >= layers->search->verdict->steps * AGREEING_STEPS_PERCENT;
    return is_agreed ? median_of(instance->times) - median_of(instance->usual_times) : 0;
}

/** The nearest instance around this one that is slow too, or NULL. Noise may hide one between. */
static const Instance *slow_around(const Layers *layers, const Instance *instance) {
    while (instance->parent != NOT_FOUND) {
        instance = &layers->instances.items[instance->parent];
        if (excess_of(layers, instance)) {
            return instance;
        }
    }
    return NULL;
}

/** A slow layer is named by the innermost module that has most of its excess. */
static void choose_named(Layers *layers, Instance *outer) {
    Instance *named = outer;
    int64_t least_ns = excess_of(layers, outer) / 100 * INNER_MODULE_PERCENT;
    VEC_EACH (instance, layers->instances) {
        if (excess_of(layers, instance) > least_ns && slow_around(layers, instance) == named) {
            named = instance;
        }
    }
    named->is_named = true;
}

static void collect_events(Layers *layers) {
    const Search *search = layers->search;
    const Trace *trace = search->trace;
    VEC_EACH (event, trace->events) {
        StackId level =
            search_has_work(search, event) ? trace_innermost(trace, event->stack)->layer : NO_STACK;
        while (level && !instance_at(layers, level)->is_named) {
            level = layer_around(trace, level);
        }
        if (level) {
            VEC_PUSH(search->scratch, instance_at(layers, level)->savings, (Saving){event});
        }
    }
}

static const char *instance_in_words(const Search *search, const Instance *instance) {
    const Frame *frame = trace_frame(search->trace, instance->level);
    bool is_range = search->trace->levels.items[instance->level].kind == LEVEL_RANGE;
    return format(search->arena, "%s%.*s", is_range ? "Layer " : "", STR_ARG(frame->instance));
}

static Finding word(const Layers *layers, const Instance *slow) {
    const Search *search = layers->search;
    Arena *arena = search->arena;
    const Name *code = slow->code ? name_of_level(search->namer, slow->code) : NULL;
    const Instance *parent =
        slow->parent == NOT_FOUND ? NULL : &layers->instances.items[slow->parent];
    int64_t ns = median_of(slow->times), usual_ns = median_of(slow->usual_times);
    return (Finding){
        .code = code,
        .figures = {{"layer_ns", ns}, {"usual_ns", usual_ns}, {"others", slow->peers}},
        .summary = format(arena, "%s%s%s takes %.1f times as long as the others%s",
                          instance_in_words(search, slow), parent ? " of " : "",
                          parent ? instance_in_words(search, parent) : "",
                          (double)ns / (double)usual_ns, at_place(arena, code)),
        .evidence =
            format(arena, "Its work takes %s in %s, and that of %lld others about %s.",
                   time_text(arena, ns), search_steps_in_words(search, (int64_t)slow->times.count),
                   (long long)slow->peers, time_text(arena, usual_ns)),
        .advice = "See how its shapes or its data type differ from the others'.",
    };
}

void find_slow_layer(Search *search) {
    Layers layers = {search, .names.arena = search->scratch, .roles.arena = search->scratch,
                     .by_level = NEW_ARRAY(search->scratch, size_t, search->trace->levels.count)};
    list_instances(&layers);
    find_comparable_roles(&layers);
    measure(&layers);
    int64_t busy_ns = verdict_busy_ns(search->verdict) / search->verdict->steps;
    VEC_EACH (instance, layers.instances) {
        if (excess_of(&layers, instance) > busy_ns / 100 * LAYER_EXCESS_PERCENT &&
            !slow_around(&layers, instance)) {
            choose_named(&layers, instance);
        }
    }
    collect_events(&layers);
    VEC_EACH (slow, layers.instances) {
        if (!slow->savings.count) {
            continue;
        }
        // Its kernels differ from the others', so each gives the same share of its time.
        double share = (double)excess_of(&layers, slow) * (double)slow->times.count /
                       (double)savings_events_ns(slow->savings);
        VEC_EACH (saving, slow->savings) {
            saving->ns = (int64_t)((double)saving->event->duration * share);
        }
        search_report_savings(search, word(&layers, slow), slow->savings);
    }
}
