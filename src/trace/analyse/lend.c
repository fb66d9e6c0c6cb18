/**
 * `--stacks-from`. All the kernels of a CUDA graph's replay have the stack of the one call that
 * replayed it. A reference trace of the same model launches each kernel from its own code:
 *
 *   reference   norm      gemm      attention   norm      gemm
 *   its stacks  L0.norm   L0.qkv    L0.attn     L1.norm   L1.qkv
 *   this trace  [ replay: norm gemm ] attention [ replay: norm gemm ]
 *
 * Alone, either replay fits both layers. So a step's replays and the eager kernels between them are
 * aligned as one run (lend_align.c), which gives the first replay L0's stacks and the second L1's.
 * Replays that get nothing that way are tried in shorter runs.
 *
 * A wrong stack is worse than none. The alignment leaves out what is ambiguous, and the checks here
 * reject matches that are unique and still doubtful.
 *
 * A matched kernel gets its match's stack and operator (lend_graft.c), and the operator's shapes if
 * the reference ran the same batch (lend_shapes.c).
 */
#include "trace/analyse/lend.h"

#include "trace/analyse/lend_align.h"
#include "trace/analyse/lend_graft.h"
#include "trace/analyse/lend_shapes.h"
#include "trace/model/kernel_name.h"

// The kernels of the reference trace.

/** What two kernels must share to match. Those before BY_KIND compare a text, and are cached. */
typedef enum { BY_NAME, BY_FAMILY, BY_KIND, GRANULARITY_COUNT } Granularity;

/** Numbers a trace's kernels so that, at each granularity, those that match get the same key. */
typedef struct {
    Arena *arena;
    const Trace *trace;
    Map *texts;                 ///< Shared by the two traces, so that their keys compare.
    uint32_t (*cache)[BY_KIND]; ///< By NameId; 0 until it is worked out.
} KernelKeys;

typedef struct {
    Passes captured[GRANULARITY_COUNT]; ///< RuntimeCalls during a graph's capture: nothing ran.
    Passes eager[STAGE_COUNT]; ///< The kernels that ran, by family. No two passes are equal.
    Passes all_eager;
    Batches batches;
} ReferencePasses;

/** For each stage, the reference's later steps lend no stack once so many distinct ones came. */
enum { MOST_PASSES = 256 };

typedef VEC(uint32_t) EventOrder;

static KernelKeys kernel_keys_make(Arena *arena, const Trace *trace, Map *texts) {
    KernelKeys keys = {.arena = arena, .trace = trace, .texts = texts};
    keys.cache = arena_alloc(arena, sizeof *keys.cache * trace->names.keys.count);
    return keys;
}

/** The key of a kernel, copy or memset, which is never GRAPH_BOUNDARY. */
static uint32_t kernel_key(KernelKeys *keys, Granularity granularity, DeviceEventKind kind,
                           NameId name) {
    enum { FIRST_KIND = GRAPH_BOUNDARY + 1, FIRST_TEXT = FIRST_KIND + DEVICE_OPERATOR + 1 };
    Str text = trace_name(keys->trace, name);
    kind = kind_of_work(kind, text);
    if (kind != DEVICE_KERNEL || granularity == BY_KIND) {
        return FIRST_KIND + kind;
    }
    uint32_t *key = &keys->cache[name][granularity];
    if (*key == 0) {
        text = granularity == BY_FAMILY ? kernel_family(keys->arena, text) : text;
        *key = FIRST_TEXT + (uint32_t)map_add_copy(keys->texts, text);
    }
    return *key;
}

/** The indices of the work that has a launch: by thread, then by launch, then by start. */
static EventOrder events_in_launch_order(Arena *arena, const Trace *trace) {
    // A counting sort, which keeps the work of one launch in the order of its starts.
    AUTO_ARENA scratch = {0};
    uint32_t *next = NEW_ARRAY(&scratch, uint32_t, trace->calls.count + 1);
    VEC_EACH (event, trace->events) {
        if (event->launch != NO_LAUNCH) {
            next[event->launch + 1]++;
        }
    }
    for (size_t i = 0; i < trace->calls.count; i++) {
        next[i + 1] += next[i];
    }
    size_t count = next[trace->calls.count];
    EventOrder order = {
        .items = NEW_ARRAY(arena, uint32_t, count), .count = count, .capacity = count};
    for (uint32_t i = 0; i < trace->events.count; i++) {
        uint32_t launch = trace->events.items[i].launch;
        if (launch != NO_LAUNCH) {
            order.items[next[launch]++] = i;
        }
    }
    return order;
}

/** A number from 1 for each distinct pair. */
static uint32_t number_pair(Map *pairs, uint32_t first, uint32_t second) {
    uint32_t pair[] = {first, second};
    return 1 + (uint32_t)map_add_copy(pairs, (Str){(const char *)pair, sizeof pair});
}

/** By StackId: whether some launch has that stack, or one inside it. */
static const bool *find_launching_stacks(Arena *arena, const Trace *trace) {
    bool *launches = NEW_ARRAY(arena, bool, trace->levels.count);
    VEC_EACH (call, trace->calls) {
        for (StackId id = call->stack; call->is_launch && id && !launches[id];) {
            launches[id] = true;
            id = trace->levels.items[id].outer;
        }
    }
    return launches;
}

/** The result is indexed by StackId. */
static const StackInfo *describe_stacks(Arena *arena, const Trace *trace) {
    AUTO_ARENA scratch = {0};
    Map texts = {.arena = &scratch}, call_paths = {.arena = &scratch},
        class_paths = {.arena = &scratch};
    uint32_t *text_of = NEW_ARRAY(&scratch, uint32_t, trace->levels.count);
    NameId *first_name = NEW_ARRAY(&scratch, NameId, trace->levels.count);
    bool *has_several = NEW_ARRAY(&scratch, bool, trace->levels.count);
    const bool *launches = find_launching_stacks(&scratch, trace);
    for (StackId id = NO_STACK + 1; id < trace->levels.count; id++) {
        const Level *level = &trace->levels.items[id];
        const Frame *frame = trace_frame(trace, id);
        size_t text = map_add(&texts, level->kind == LEVEL_MODULE ? frame->class : frame->name);
        text_of[id] = (uint32_t)text;
        first_name[text] = first_name[text] || !launches[id] ? first_name[text] : level->name;
        has_several[text] |= launches[id] && first_name[text] != level->name;
    }
    StackInfo *all = NEW_ARRAY(arena, StackInfo, trace->levels.count + 1);
    for (StackId id = NO_STACK + 1; id < trace->levels.count; id++) {
        const Level *level = &trace->levels.items[id];
        StackInfo info = all[level->outer];
        if (level->kind == LEVEL_MODULE && info.outermost_module == NO_STACK) {
            info = (StackInfo){.outermost_module = id};
        }
        if (info.layer == NO_NAME && has_several[text_of[id]]) {
            info.layer = level->name;
            info.layer_class = text_of[id];
        }
        info.call_path = number_pair(&call_paths, info.call_path, level->name);
        info.class_path = number_pair(&class_paths, info.class_path, text_of[id]);
        all[id] = info;
    }
    return all;
}

typedef struct {
    Arena *arena;
    KernelKeys *keys;
    const StackInfo *info;
    EventOrder order;
    ReferencePasses passes;
} Collector;

static ReferenceKernel reference_kernel(const Collector *collector, uint32_t key, StackId stack,
                                        uint32_t op) {
    return (ReferenceKernel){.key = key, .stack = stack, .op = op, .info = &collector->info[stack]};
}

static void end_graph(Collector *collector, Pass *pass) {
    if (pass->kernels.count == 0 || VEC_LAST(pass->kernels)->key != GRAPH_BOUNDARY) {
        pass_add(collector->arena, pass,
                 reference_kernel(collector, GRAPH_BOUNDARY, NO_STACK, NO_OPERATOR));
    }
}

static DeviceEventKind kind_launched(Str call) {
    if (str_contains(call, "Memcpy")) {
        return DEVICE_MEMCPY;
    }
    return str_contains(call, "Memset") ? DEVICE_MEMSET : DEVICE_KERNEL;
}

/** A graph's capture shows as launches without a kernel. PyTorch runs kernels before each. */
static void collect_captured(Collector *collector, Granularity granularity) {
    const Trace *trace = collector->keys->trace;
    Pass pass = {0};
    uint32_t thread = 0;
    end_graph(collector, &pass);
    for (size_t i = 0; i < trace->calls.count; i++) {
        const RuntimeCall *launch = &trace->calls.items[i];
        if (!launch->is_launch) {
            continue;
        }
        bool is_captured = !launch->has_events && !launch->is_graph_replay;
        bool is_new_thread = launch->thread != thread;
        thread = launch->thread;
        if (granularity != BY_FAMILY && (!is_captured || is_new_thread)) {
            end_graph(collector, &pass);
        }
        DeviceEventKind kind = kind_launched(trace_name(trace, launch->name));
        if (is_captured) {
            uint32_t key = kernel_key(collector->keys, granularity, kind, launch->kernel);
            pass_add(collector->arena, &pass,
                     reference_kernel(collector, key, launch->stack, launch->op));
        }
    }
    end_graph(collector, &pass);
    if (pass.kernels.count > 1) {
        VEC_PUSH(collector->arena, collector->passes.captured[granularity], pass);
    }
}

/** Keeps a step's events as a pass, unless an equal one was `seen`. */
static void keep_pass(Collector *collector, Map *seen, DeviceEvents events) {
    AUTO_ARENA scratch = {0};
    Stage stage = event_stage(collector->keys->trace, events.items[0]);
    ReferenceKernels kernels = {0};
    Buffer identity = {.arena = &scratch};
    VEC_EACH (each, events) {
        const DeviceEvent *event = *each;
        uint32_t key = kernel_key(collector->keys, BY_FAMILY, event->kind, event->name);
        VEC_PUSH(&scratch, kernels, reference_kernel(collector, key, event->stack, event->op));
        uint32_t pair[] = {key, collector->info[event->stack].call_path};
        buffer_add(&identity, KEY_OF(pair));
    }
    size_t known = seen->keys.count;
    if (known == MOST_PASSES || map_add_copy(seen, buffer_str(&identity)) < known) {
        return;
    }
    Pass pass = {0};
    VEC_EACH (kernel, kernels) {
        pass_add(collector->arena, &pass, *kernel);
    }
    VEC_PUSH(collector->arena, collector->passes.all_eager, pass);
    if (stage != NO_STAGE) {
        VEC_PUSH(collector->arena, collector->passes.eager[stage], pass);
    }
}

/** Whether one thread launched both in one step. Both must have a launch. */
static bool share_a_step(const Trace *trace, const DeviceEvent *a, const DeviceEvent *b) {
    const RuntimeCall *launches = trace->calls.items;
    return a->step == b->step && launches[a->launch].thread == launches[b->launch].thread;
}

static void collect_eager(Collector *collector) {
    const Trace *trace = collector->keys->trace;
    AUTO_ARENA scratch = {0};
    Map seen[NO_STAGE + 1]; // By stage.
    for (size_t i = 0; i < COUNT_OF(seen); i++) {
        seen[i] = (Map){.arena = &scratch};
    }
    DeviceEvents events = {0};
    EventOrder order = collector->order;
    for (size_t i = 0; i < order.count; i++) {
        const DeviceEvent *event = &trace->events.items[order.items[i]];
        if (!trace->calls.items[event->launch].is_graph_replay) {
            VEC_PUSH(&scratch, events, event);
        }
        bool is_last = i + 1 == order.count ||
                       !share_a_step(trace, event, &trace->events.items[order.items[i + 1]]);
        if (is_last && events.count) {
            keep_pass(collector, &seen[event_stage(trace, event)], events);
            batches_add(&collector->passes.batches, events, collector->info);
            events.count = 0;
        }
    }
}

static ReferencePasses collect_reference(Arena *arena, KernelKeys *keys) {
    AUTO_ARENA scratch = {0};
    const Trace *trace = keys->trace;
    Collector collector = {
        .arena = arena,
        .keys = keys,
        .info = describe_stacks(arena, trace),
        .order = events_in_launch_order(&scratch, trace),
        .passes.batches = batches_make(arena, trace),
    };
    bool names_kernels = false;
    VEC_EACH (launch, trace->calls) {
        names_kernels |= launch->kernel != NO_NAME;
    }
    if (names_kernels) {
        collect_captured(&collector, BY_NAME);
        collect_captured(&collector, BY_FAMILY);
    } else {
        collect_captured(&collector, BY_KIND);
    }
    collect_eager(&collector);
    return collector.passes;
}

// Matching the replays.

/** A longer run is taken to hold several forward passes. Outside steps that is likely. */
enum { LONGEST_RUN_IN_STEP = 50000, LONGEST_RUN_OUTSIDE = 4096 };

/** Kernels of different streams that start within so many of each other may have changed places. */
enum { REORDER_DISTANCE = 8 };

/** What the reference has for a run. */
typedef struct {
    const ReferenceKernel **kernels; ///< For each of the run's, its match or NULL.
    StackId first_level;             ///< Their stacks are lent from this level inwards.
} Loan;

typedef struct {
    Arena *arena;
    Trace *trace;
    const Trace *reference;
    KernelKeys keys;
    ReferencePasses passes;
    EventOrder order;
    Map runs;        ///< Numbers the distinct runs.
    VEC(Loan) loans; ///< For each of those.
    Grafter grafter;
} Matcher;

/** For each replay, the positions of its kernels in Matcher.order. */
typedef VEC(Span) Replays;

/** Replays that follow one another, and the eager work between them. */
typedef struct {
    Span span; ///< Positions in Matcher.order.
    Stage stage;
} Run;

/** One way to look for a run in the reference. */
typedef struct {
    Passes passes;
    Granularity granularity;
    bool is_eager; ///< The reference has the work between the replays too.
} Strategy;

static DeviceEvent *event_at(const Matcher *matcher, size_t position) {
    return &matcher->trace->events.items[matcher->order.items[position]];
}

static bool is_replayed(const Matcher *matcher, size_t position) {
    return matcher->trace->calls.items[event_at(matcher, position)->launch].is_graph_replay;
}

static uint32_t key_at(Matcher *matcher, Granularity granularity, size_t position) {
    const DeviceEvent *event = event_at(matcher, position);
    return kernel_key(&matcher->keys, granularity, event->kind, event->name);
}

static bool ends_launch(const Matcher *matcher, size_t position) {
    return position + 1 == matcher->order.count ||
           event_at(matcher, position + 1)->launch != event_at(matcher, position)->launch;
}

/** Whether a kernel just like it started close by, on another stream of the same replay. */
static bool may_be_reordered(Matcher *matcher, Granularity granularity, Span span,
                             size_t position) {
    const DeviceEvent *event = event_at(matcher, position);
    size_t first =
        position - span.start > REORDER_DISTANCE ? position - REORDER_DISTANCE : span.start;
    for (size_t at = first; at < span.end && at <= position + REORDER_DISTANCE; at++) {
        const DeviceEvent *other = event_at(matcher, at);
        if (other->launch == event->launch && other->stream != event->stream &&
            key_at(matcher, granularity, at) == key_at(matcher, granularity, position)) {
            return true;
        }
    }
    return false;
}

/**
 * Where launches name no kernel, equal counts are not enough. The graph must have a single stream,
 * so that it keeps the order of its capture, and the same code must give the same kernels in each
 * layer. Some code must come twice, or that would show nothing.
 */
static bool is_corroborated(Matcher *matcher, Span span, const ReferenceKernel **matches) {
    AUTO_ARENA scratch = {0};
    Map launches = {.arena = &scratch};
    uint32_t *families = NEW_ARRAY(&scratch, uint32_t, span.end - span.start); // By launch.
    StackId last_stack = NO_STACK;
    uint32_t ordinal = 0; // One operator may launch several kernels.
    bool has_repeat = false;
    for (size_t position = span.start; position < span.end; position++) {
        const ReferenceKernel *match = matches[position - span.start];
        if (!is_replayed(matcher, position)) {
            continue;
        }
        if (!match ||
            (!ends_launch(matcher, position) &&
             event_at(matcher, position + 1)->stream != event_at(matcher, position)->stream)) {
            return false;
        }
        ordinal = match->stack == last_stack ? ordinal + 1 : 0;
        last_stack = match->stack;
        uint32_t launch[] = {match->info->class_path, ordinal};
        size_t number = map_add_copy(&launches, (Str){(const char *)launch, sizeof launch});
        uint32_t family = key_at(matcher, BY_FAMILY, position);
        if (families[number] == 0) {
            families[number] = family;
        } else if (families[number] == family) {
            has_repeat = true;
        } else {
            return false;
        }
    }
    return has_repeat;
}

/** For each kernel in `span`, its match or NULL; NULL if the whole alignment is doubtful. */
static const ReferenceKernel **find_matches(Matcher *matcher, Arena *arena, Span span,
                                            Strategy strategy) {
    bool is_exact = strategy.granularity != BY_FAMILY;
    Sequence query = {0};
    size_t *index_of = NEW_ARRAY(arena, size_t, span.end - span.start);
    if (is_exact) {
        VEC_PUSH(arena, query, GRAPH_BOUNDARY);
    }
    for (size_t position = span.start; position < span.end; position++) {
        if (strategy.is_eager || is_replayed(matcher, position)) {
            index_of[position - span.start] = query.count;
            VEC_PUSH(arena, query, key_at(matcher, strategy.granularity, position));
            if (is_exact && ends_launch(matcher, position)) {
                VEC_PUSH(arena, query, GRAPH_BOUNDARY);
            }
        }
    }
    Alignment alignment = align_to_reference(arena, query, strategy.passes, is_exact);
    if (alignment_misses_layers(alignment)) {
        return NULL;
    }
    const ReferenceKernel **matches =
        NEW_ARRAY(arena, const ReferenceKernel *, span.end - span.start);
    for (size_t position = span.start; position < span.end; position++) {
        if (is_replayed(matcher, position) &&
            !may_be_reordered(matcher, strategy.granularity, span, position)) {
            matches[position - span.start] = alignment.matches[index_of[position - span.start]];
        }
    }
    if (strategy.granularity == BY_KIND && !is_corroborated(matcher, span, matches)) {
        return NULL;
    }
    return matches;
}

/** The matches of the first strategy that finds the most. */
static Loan find_loan(Matcher *matcher, Run run) {
    AUTO_ARENA scratch = {0};
    const ReferencePasses *passes = &matcher->passes;
    Passes of_stage = run.stage == NO_STAGE ? (Passes){0} : passes->eager[run.stage];
    Passes of_any_stage =
        of_stage.count < passes->all_eager.count ? passes->all_eager : (Passes){0};
    const Strategy strategies[] = {
        {.passes = passes->captured[BY_NAME], .granularity = BY_NAME},
        {.passes = passes->captured[BY_FAMILY], .granularity = BY_FAMILY},
        {.passes = of_stage, .granularity = BY_FAMILY, .is_eager = true},
        {.passes = of_any_stage, .granularity = BY_FAMILY, .is_eager = true},
        {.passes = passes->captured[BY_KIND], .granularity = BY_KIND},
    };
    size_t length = run.span.end - run.span.start, replayed = 0, most = 0;
    for (size_t position = run.span.start; position < run.span.end; position++) {
        replayed += is_replayed(matcher, position);
    }
    const ReferenceKernel **best = NULL;
    for (size_t i = 0; i < COUNT_OF(strategies) && most < replayed; i++) {
        if (strategies[i].passes.count == 0) {
            continue;
        }
        const ReferenceKernel **matches = find_matches(matcher, &scratch, run.span, strategies[i]);
        size_t found = 0;
        for (size_t at = 0; matches && at < length; at++) {
            found += matches[at] != NULL;
        }
        if (found > most) {
            most = found;
            best = matches;
        }
    }
    const ReferenceKernel **kernels = NEW_ARRAY(matcher->arena, const ReferenceKernel *, length);
    for (size_t at = 0; best && at < length; at++) {
        kernels[at] = best[at] && best[at]->stack != NO_STACK ? best[at] : NULL;
    }
    return (Loan){kernels, graft_first_level(matcher->reference, kernels, length)};
}

/** Runs with the same number get the same stacks, so each is aligned once. */
static size_t number_run(Matcher *matcher, Run run) {
    AUTO_ARENA scratch = {0};
    Sequence identity = {0};
    Granularity finest = matcher->passes.captured[BY_NAME].count ? BY_NAME : BY_FAMILY;
    VEC_PUSH(&scratch, identity, run.stage);
    for (size_t position = run.span.start; position < run.span.end; position++) {
        VEC_PUSH(&scratch, identity, key_at(matcher, finest, position));
        VEC_PUSH(&scratch, identity, event_at(matcher, position)->stream);
        VEC_PUSH(&scratch, identity,
                 2U * is_replayed(matcher, position) + ends_launch(matcher, position));
    }
    return map_add_copy(&matcher->runs, (Str){(const char *)identity.items,
                                              identity.count * sizeof *identity.items});
}

static bool has_lent_stack(const Matcher *matcher, Span span) {
    for (size_t position = span.start; position < span.end; position++) {
        if (event_at(matcher, position)->has_lent_stack) {
            return true;
        }
    }
    return false;
}

/** The operator call of each of the span's replayed kernels; NULL unless all have the same batch.
 */
static const LentOperator *find_shapes(Matcher *matcher, Arena *arena, Span span, Loan loan) {
    LentOperator *operators = NEW_ARRAY(arena, LentOperator, span.end - span.start);
    DeviceEvents replay = {0};
    for (size_t position = span.start; position < span.end; position++) {
        if (!is_replayed(matcher, position)) {
            continue;
        }
        VEC_PUSH(arena, replay, event_at(matcher, position));
        if (ends_launch(matcher, position)) {
            size_t first = position + 1 - replay.count - span.start;
            if (!batches_find(&matcher->passes.batches, matcher->trace, replay,
                              &loan.kernels[first], &operators[first])) {
                return NULL;
            }
            replay.count = 0;
        }
    }
    return operators;
}

static void apply_loan(Matcher *matcher, Span span, Loan loan) {
    AUTO_ARENA scratch = {0};
    const LentOperator *shaped = find_shapes(matcher, &scratch, span, loan);
    graft_begin_run(&matcher->grafter, loan.first_level);
    for (size_t i = 0; i < span.end - span.start; i++) {
        const ReferenceKernel *match = loan.kernels[i];
        if (match && !event_at(matcher, span.start + i)->has_noted_stack) {
            graft_event(&matcher->grafter, event_at(matcher, span.start + i), match->stack,
                        shaped ? shaped[i] : (LentOperator){.op = match->op});
        }
    }
}

/** Aligns `span` as one run, unless a longer run already gave a part of it stacks. */
static void lend_to_run(Matcher *matcher, Span span) {
    const DeviceEvent *first = event_at(matcher, span.start);
    size_t longest =
        first->step == NO_STEP && first->launch != event_at(matcher, span.end - 1)->launch
            ? LONGEST_RUN_OUTSIDE
            : LONGEST_RUN_IN_STEP;
    if (span.end - span.start > longest || has_lent_stack(matcher, span)) {
        return;
    }
    Run run = {.span = span, .stage = event_stage(matcher->trace, first)};
    size_t number = number_run(matcher, run);
    if (number == matcher->loans.count) {
        Loan loan = find_loan(matcher, run);
        VEC_PUSH(matcher->arena, matcher->loans, loan);
    }
    apply_loan(matcher, span, matcher->loans.items[number]);
}

/** Gives replays the same number if their kernels are of the same families. */
static size_t *number_signatures(Matcher *matcher, Arena *arena, Replays replays) {
    Map signatures = {.arena = arena};
    Sequence families = {0};
    size_t *numbers = NEW_ARRAY(arena, size_t, replays.count);
    for (size_t i = 0; i < replays.count; i++) {
        families.count = 0;
        for (size_t position = replays.items[i].start; position < replays.items[i].end;
             position++) {
            VEC_PUSH(arena, families, key_at(matcher, BY_FAMILY, position));
        }
        numbers[i] = map_add_copy(&signatures, (Str){(const char *)families.items,
                                                     families.count * sizeof *families.items});
    }
    return numbers;
}

/** `replays` are those of one thread in one step, or outside all steps. */
static void lend_to_replays(Matcher *matcher, Replays replays) {
    AUTO_ARENA scratch = {0};
    lend_to_run(matcher, (Span){replays.items[0].start, VEC_LAST(replays)->end});
    // They may be several forward passes, each of which starts as the first does.
    const size_t *signatures = number_signatures(matcher, &scratch, replays);
    size_t *uses = NEW_ARRAY(&scratch, size_t, replays.count); // Of each signature, in this pass.
    for (size_t first = 0, end; first < replays.count; first = end) {
        for (end = first; end == first || (end < replays.count && signatures[end] != signatures[0]);
             end++) {
            uses[signatures[end]]++;
        }
        lend_to_run(matcher, (Span){replays.items[first].start, replays.items[end - 1].end});
        // Or they may be unrelated graphs. Those that look alike are layers, and need their order.
        for (size_t i = first; i < end; i++) {
            if (uses[signatures[i]] == 1) {
                lend_to_run(matcher, replays.items[i]);
            }
        }
        for (size_t i = first; i < end; i++) {
            uses[signatures[i]] = 0;
        }
    }
}

static void warn_if_nothing_was_lent(const Matcher *matcher, bool has_replay) {
    Trace *trace = matcher->trace;
    if (has_lent_stack(matcher, (Span){0, matcher->order.count})) {
        return;
    }
    const char *cause =
        has_replay ? "the graphs' notes name every kernel" : "there is no graph replay to lend to";
    for (size_t position = 0; position < matcher->order.count; position++) {
        if (is_replayed(matcher, position) && !event_at(matcher, position)->has_noted_stack) {
            cause = "no replay matches it with certainty";
        }
    }
    VEC_PUSH(&trace->arena, trace->facts.warnings,
             format(&trace->arena, "%s lent no stack: %s", matcher->reference->path, cause));
}

bool lend_stacks(Trace *trace, const Trace *reference, Error *error) {
    if (!reference->has_frames) {
        return FAIL_IN(error, reference->path,
                       "take it with stacks; `trace check` tells whether a trace has them",
                       "this trace has no Python frames, so it has no stacks to lend");
    }
    AUTO_ARENA arena = {0};
    Map texts = {.arena = &arena};
    KernelKeys reference_keys = kernel_keys_make(&arena, reference, &texts);
    Matcher matcher = {
        .arena = &arena,
        .trace = trace,
        .reference = reference,
        .keys = kernel_keys_make(&arena, trace, &texts),
        .passes = collect_reference(&arena, &reference_keys),
        .order = events_in_launch_order(&arena, trace),
        .runs = {.arena = &arena},
        .grafter = grafter_make(&arena, trace, reference),
    };
    Replays replays = {0};
    bool has_replay = false;
    for (size_t position = 0, start = 0; position < matcher.order.count; position++) {
        if (!ends_launch(&matcher, position)) {
            continue;
        }
        if (is_replayed(&matcher, position)) {
            VEC_PUSH(&arena, replays, (Span){start, position + 1});
            has_replay = true;
        }
        start = position + 1;
        bool ends_step =
            start == matcher.order.count ||
            !share_a_step(trace, event_at(&matcher, position), event_at(&matcher, start));
        if (ends_step && replays.count) {
            lend_to_replays(&matcher, replays);
            replays.count = 0;
        }
    }
    warn_if_nothing_was_lent(&matcher, has_replay);
    return true;
}
