/*
 * Finds device time that need not be. Each search compares the trace with itself:
 *
 *   slow layer      MLP_0 90 us, MLP_1 91 us, MLP_2 245 us, MLP_3 90 us      saves 155 us
 *   slow kernel     moves 1.0 TB/s, where another product reaches 4.0        saves three quarters
 *   small kernels   Norm runs 2 + 2 + 3 + 2 + 2 us, which could be fused     saves 11 us each time
 *   communication   an all-reduce of 40 us, with no kernel beside it         saves 40 us each time
 */
#include "trace/analyse/findings.h"

#include "trace/analyse/units.h"

enum {
    FEWEST_INSTANCES = 3,
    STEP_GROUPS = 3,          ///< A layer is slow only if it is in each, so a hiccup is no finding.
    SLOW_LAYER_PERCENT = 140, ///< Of the median instance.
    SLOW_KERNEL_FACTOR = 2,   ///< Of the time at the best rate,
    KERNEL_START_NS = 6000,   ///< beside what any kernel takes to start and end.
    BEST_TIME_PERCENT = 75,   ///< A mended kernel may beat the best rate that the trace shows.
    FEWEST_SMALL_KERNELS = 4, ///< In a row.
    COMMUNICATION_PERCENT = 5,
};

static bool is_in_stage(const Search *search, const Sample *sample) {
    return search->verdict->stage == WHOLE_TRACE || sample->key.stage == search->verdict->stage;
}

/** Turns a sum over all the stage's steps into its part of the median step. */
static int64_t for_one_step(const Search *search, int64_t ns) {
    const Verdict *verdict = search->verdict;
    return (int64_t)((double)ns * (double)(verdict->busy_ns - verdict->exposed_ns) /
                     (double)greater(verdict->all_computing_ns, 1));
}

// Slow layers.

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
            .kind = FINDING_SLOW_LAYER,
            .ns = greater(excess_of(outer), excess_of(slow)),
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

static void search_layers(Search *search) {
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
        if (is_outermost && excess_of(instance) >= search->least_ns) {
            report_layer(&layers, instance);
        }
    }
}

// Slow kernels.

/** The time that the row would take at the best rates of its kind. Smaller work fits in a cache. */
static double time_at_best(Rows all, const Row *row) {
    double flops = 0, bytes = 0; // For each nanosecond.
    VEC_EACH (other, all) {
        if (other->category == row->category && other->ns / other->count >= KERNEL_START_NS &&
            other->cost.bytes / other->count >= row->cost.bytes / row->count / 8) {
            double its_flops = (double)other->cost.flops / (double)other->ns;
            double its_bytes = (double)other->cost.bytes / (double)other->ns;
            flops = its_flops > flops ? its_flops : flops;
            bytes = its_bytes > bytes ? its_bytes : bytes;
        }
    }
    double computing =
        flops > 0 && row->category <= CATEGORY_MOE ? (double)row->cost.flops / flops : 0;
    double moving = bytes > 0 ? (double)row->cost.bytes / bytes : (double)row->ns;
    return computing > moving ? computing : moving;
}

static void search_kernels(Search *search) {
    Samples own = {0}, rated = {0};
    VEC_EACH (sample, search->profile->samples[OF_DEVICE]) {
        // A copy's rate depends on the bus that it crosses.
        if (sample->cost.bytes > 0 && sample->ns && sample->category != CATEGORY_COPY) {
            VEC_PUSH(search->scratch, rated, *sample);
            if (is_in_stage(search, sample)) {
                VEC_PUSH(search->scratch, own, *sample);
            }
        }
    }
    Rows all = group_samples(search->namer, rated, BY_CALL);
    Rows rows = group_samples(search->namer, own, BY_CALL);
    VEC_EACH (row, rows) {
        if (for_one_step(search, row->ns) < search->least_ns || row->cost.bytes <= 0) {
            continue;
        }
        double best = time_at_best(all, row);
        if ((double)row->ns > SLOW_KERNEL_FACTOR * best + (double)row->count * KERNEL_START_NS) {
            search_report(
                search,
                (Finding){
                    .kind = FINDING_SLOW_KERNEL,
                    .ns = for_one_step(search, row->ns - (int64_t)best / 100 * BEST_TIME_PERCENT),
                    .code = row->key.call_site,
                    .summary = format(search->arena, "%s runs at %s of this trace's best rate%s",
                                      row->key.name->brief,
                                      share_text(search->arena, (int64_t)best, row->ns),
                                      at_place(search->arena, row->key.call_site)),
                    .evidence =
                        format(search->arena,
                               "On %s it reaches %s, in %s a call; other %s kernels show that %s "
                               "is possible.",
                               row->key.shapes->full, rate_text(search->arena, row->cost, row->ns),
                               time_text(search->arena, row->ns / row->count),
                               category_name(row->category),
                               time_text(search->arena, (int64_t)best / row->count))});
        }
    }
}

// Small kernels.

/** The runs of small kernels that one piece of code launches. */
typedef struct {
    StackId stack;
    bool is_replay; ///< The stack is that of a graph's replay, and not the kernels' own.
    int64_t runs, kernels;
    int64_t span_ns, busy_ns; ///< On the device, with and without the gaps.
    int64_t launching_ns;
} Runs;

typedef struct {
    Search *search;
    Map keys;
    VEC(Runs) by_code;
    const DeviceEvent *first, *last; ///< Of the run so far.
    int64_t length, end, busy_ns;
} RunSearch;

/** What a run stays within: a module's call, or else a function's. */
static StackId scope_of(const Trace *trace, StackId stack) {
    const Innermost *in = trace_innermost(trace, stack);
    return in->caller > in->module ? in->caller : in->module;
}

static int64_t launching_time(const Trace *trace, const DeviceEvent *first,
                              const DeviceEvent *last) {
    if (first->launch == NO_LAUNCH || last->launch == NO_LAUNCH) {
        return 0;
    }
    return greater(0,
                   trace->calls.items[last->launch].time - trace->calls.items[first->launch].time);
}

static void end_run(RunSearch *runs) {
    const Trace *trace = runs->search->trace;
    if (runs->length >= FEWEST_SMALL_KERNELS) {
        const Innermost *in = trace_innermost(trace, runs->first->stack);
        const char *key =
            format(runs->keys.arena, "%u %.*s", trace->levels.items[in->caller].name,
                   STR_ARG(in->module ? trace_frame(trace, in->module)->class : str("")));
        size_t number = map_add(&runs->keys, str(key));
        if (number == runs->by_code.count) {
            const DeviceEvent *first = runs->first;
            bool is_replay = first->launch != NO_LAUNCH && !first->has_lent_stack &&
                             !first->has_noted_stack &&
                             trace->calls.items[first->launch].is_graph_replay;
            VEC_PUSH(runs->keys.arena, runs->by_code, (Runs){first->stack, is_replay});
        }
        Runs *sum = &runs->by_code.items[number];
        Interval time = {runs->first->start, runs->end};
        sum->runs++;
        sum->kernels += runs->length;
        sum->busy_ns += runs->busy_ns;
        // The time between the first launch and the last lacks what led up to the first.
        sum->launching_ns +=
            launching_time(trace, runs->first, runs->last) / (runs->length - 1) * runs->length;
        sum->span_ns +=
            time.end - time.start - interval_set_overlap(&runs->search->profile->overheads, time);
    }
    runs->length = runs->busy_ns = 0;
}

static void add_to_run(RunSearch *runs, const DeviceEvent *event) {
    const Trace *trace = runs->search->trace;
    // After a longer pause, something other than launching came between.
    enum { LONGEST_PAUSE_NS = 200000 };
    if (runs->length &&
        (scope_of(trace, event->stack) != scope_of(trace, runs->first->stack) ||
         event->step != runs->first->step || event->start > runs->end + LONGEST_PAUSE_NS)) {
        end_run(runs);
    }
    runs->first = runs->length++ ? runs->first : event;
    runs->last = event;
    runs->busy_ns += event->duration;
    runs->end = event->start + event->duration;
}

static void report_runs(Search *search, const Runs *runs) {
    const Innermost *in = trace_innermost(search->trace, runs->stack);
    const Name *code = in->caller ? name_of_level(search->namer, in->caller) : NULL;
    Str subject = code ? code->frame.function : str("A step");
    if (runs->is_replay || in->module) {
        subject =
            runs->is_replay ? str("A CUDA graph") : trace_frame(search->trace, in->module)->class;
    }
    int64_t steps = search->verdict->steps;
    // Fewer launches also save the host's time, as far as the device waits for it.
    int64_t on_host = lesser(runs->launching_ns / steps,
                             most_idle(search->verdict, search->verdict->idle_ns[OWNER_CODE]));
    int64_t gaps = greater(0, runs->span_ns - runs->busy_ns) / steps;
    int64_t idle = greater(gaps, on_host + lesser(gaps, search->verdict->idle_ns[OWNER_DEVICE]));
    if (search->verdict->unrecorded_ns) { // Then the gaps are far shorter than they were recorded.
        idle = lesser(idle, greater(0, verdict_spare_ns(search->verdict) - search->claimed_ns));
    }

    search_report(
        search,
        (Finding){
            .kind = FINDING_SMALL_KERNELS,
            .ns = runs->busy_ns / steps + idle,
            .code = code,
            .summary = format(
                search->arena, "%.*s runs %lld small kernels in a row, %s%s", STR_ARG(subject),
                (long long)((runs->kernels + runs->runs / 2) / runs->runs),
                count_text(search->arena, greater(1, (runs->runs + steps / 2) / steps), "time"),
                at_place(search->arena, code)),
            .evidence = "Each takes under 10 us, which is mostly the cost of being a kernel of its "
                        "own. Fusing them saves that."});
}

static void search_small_kernels(Search *search) {
    const Profile *profile = search->profile;
    bool *is_fusible = NEW_ARRAY(search->scratch, bool, search->trace->names.keys.count);
    VEC_EACH (sample, profile->samples[OF_DEVICE]) {
        is_fusible[sample->key.name] |= sample->category > CATEGORY_COMMUNICATION;
    }
    RunSearch runs = {search, .keys.arena = search->scratch};
    VEC_EACH (event, search->trace->events) {
        uint32_t step = profile_step_of(profile, event);
        if (step == NO_STEP || event->device != profile->device ||
            !profile->steps.items[step].is_counted ||
            profile->steps.items[step].stage != search->verdict->stage) {
            continue;
        }
        if (event->kind == DEVICE_KERNEL && event->duration < SMALL_KERNEL_NS &&
            is_fusible[event->name]) {
            add_to_run(&runs, event);
        } else {
            end_run(&runs);
        }
    }
    end_run(&runs);
    VEC_EACH (sum, runs.by_code) {
        if (sum->kernels >= search->verdict->steps * 2 * FEWEST_SMALL_KERNELS) {
            report_runs(search, sum);
        }
    }
}

// Communication.

static void search_communication(Search *search) {
    int64_t exposed = search->verdict->exposed_ns;
    if (exposed < verdict_step_ns(search->verdict) / 100 * COMMUNICATION_PERCENT) {
        return;
    }
    Samples collectives = {0};
    VEC_EACH (sample, search->profile->samples[OF_DEVICE]) {
        if (is_in_stage(search, sample) && search->profile->is_collective[sample->key.name]) {
            VEC_PUSH(search->scratch, collectives, *sample);
        }
    }
    Rows rows = group_samples(search->namer, collectives, BY_CALL);
    if (rows.count) {
        const RowKey *most = &rows.items[0].key;
        search_report(
            search,
            (Finding){.kind = FINDING_COMMUNICATION,
                      .ns = exposed,
                      .code = most->call_site,
                      .summary = format(
                          search->arena, "Nothing runs beside the collectives, most of all %s%s",
                          most->name->brief, at_place(search->arena, most->call_site)),
                      .evidence = "Their time includes waiting for the other ranks."});
    }
}

void search_device(Search *search) {
    if (search->trace->has_device) {
        search_small_kernels(search);
        search_communication(search);
    }
    // A step that is bound by the host is shorter when it is not recorded, and shorter still once
    // the host is mended. What is slow on the device is judged against that step.
    if (search->trace->has_device && search->verdict->bound == BOUND_BY_HOST) {
        search->least_ns = greater(search->least_ns / 2, search->verdict->busy_ns / 20);
    }
    search_layers(search);
    if (search->trace->has_device) {
        search_kernels(search);
    }
}
