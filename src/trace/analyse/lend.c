/**
 * The replays of one step are aligned with the lender as one run, because the pieces of a piecewise
 * graph look alike, and only their order tells their layers. Replays that get nothing that way are
 * tried in smaller runs. Each distinct run is aligned once.
 *
 * A wrong stack is worse than none. The alignment leaves out what is ambiguous, and the checks here
 * reject matches that are unique and still doubtful.
 */
#include "trace/analyse/lend.h"

#include "trace/analyse/lend_align.h"
#include "trace/model/kernel_name.h"

#include <ctype.h>

// The kernels of the lender.

/** How much of two kernels must be the same for them to be paired. */
typedef enum { BY_NAME, BY_FAMILY, BY_KIND, LIKENESS_COUNT } Likeness;

/** Numbers kernels so that, by each likeness, those that are alike get the same key. */
typedef struct {
    Arena *arena;
    const Trace *trace;
    Map *texts;                ///< Shared by the two traces, so that their keys compare.
    uint32_t (*keys)[BY_KIND]; ///< By NameId; 0 until it is worked out.
} Keyring;

typedef struct {
    Passes captured[LIKENESS_COUNT]; ///< The launches that no work followed.
    Passes eager[STAGE_COUNT];       ///< The kernels that ran, by family. No two passes are equal.
    Passes all_eager;
} Offers;

typedef VEC(uint32_t) WorkOrder;

static Keyring keyring_make(Arena *arena, const Trace *trace, Map *texts) {
    Keyring keyring = {.arena = arena, .trace = trace, .texts = texts};
    keyring.keys = arena_alloc(arena, sizeof *keyring.keys * trace->names.keys.count);
    return keyring;
}

/** The key of a piece of work, which is never GRAPH_BOUNDARY. */
static uint32_t keyring_key(Keyring *keyring, Likeness likeness, WorkKind kind, NameId name) {
    enum { FIRST_KIND = GRAPH_BOUNDARY + 1, FIRST_TEXT = FIRST_KIND + WORK_OPERATOR + 1 };
    Str text = trace_name(keyring->trace, name);
    // In a graph, CUDA runs small copies and fills as kernels, such as `memcpy32_post`.
    if (str_starts(text, "memcpy")) {
        kind = WORK_MEMCPY;
    } else if (str_starts(text, "memset")) {
        kind = WORK_MEMSET;
    }
    if (kind != WORK_KERNEL || likeness == BY_KIND) {
        return FIRST_KIND + kind;
    }
    uint32_t *key = &keyring->keys[name][likeness];
    if (*key == 0) {
        text = likeness == BY_FAMILY ? kernel_family(keyring->arena, text) : text;
        *key = FIRST_TEXT + (uint32_t)map_add_copy(keyring->texts, text);
    }
    return *key;
}

/** The indices of the work that has a launch: by thread, then by launch, then by start. */
static WorkOrder work_in_launch_order(Arena *arena, const Trace *trace) {
    // A counting sort, which keeps the work of one launch in the order of its starts.
    AUTO_ARENA scratch = {0};
    uint32_t *next = NEW_ARRAY(&scratch, uint32_t, trace->launches.count + 1);
    VEC_EACH (work, trace->work) {
        if (work->launch != NO_LAUNCH) {
            next[work->launch + 1]++;
        }
    }
    for (size_t i = 0; i < trace->launches.count; i++) {
        next[i + 1] += next[i];
    }
    size_t count = next[trace->launches.count];
    WorkOrder order = {
        .items = NEW_ARRAY(arena, uint32_t, count), .count = count, .capacity = count};
    for (uint32_t i = 0; i < trace->work.count; i++) {
        uint32_t launch = trace->work.items[i].launch;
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

/** A module's name without the number of its instance. */
static Str class_of(Str module) {
    while (module.len && isdigit((uint8_t)module.data[module.len - 1])) {
        module.len--;
    }
    return module;
}

/** The traits of each stack, by its id. */
static const StackTraits *find_traits(Arena *arena, const Trace *trace) {
    AUTO_ARENA scratch = {0};
    Map texts = {.arena = &scratch}, places = {.arena = &scratch}, codes = {.arena = &scratch};
    uint32_t *text_of = NEW_ARRAY(&scratch, uint32_t, trace->levels.count);
    NameId *first_name = NEW_ARRAY(&scratch, NameId, trace->levels.count);
    bool *has_several = NEW_ARRAY(&scratch, bool, trace->levels.count);
    for (StackId id = NO_STACK + 1; id < trace->levels.count; id++) {
        const Level *level = &trace->levels.items[id];
        Str name = trace_name(trace, level->name);
        size_t text = map_add(&texts, level->kind == LEVEL_MODULE ? class_of(name) : name);
        text_of[id] = (uint32_t)text;
        first_name[text] = first_name[text] ? first_name[text] : level->name;
        has_several[text] |= first_name[text] != level->name;
    }
    StackTraits *all = NEW_ARRAY(arena, StackTraits, trace->levels.count + 1);
    for (StackId id = NO_STACK + 1; id < trace->levels.count; id++) {
        const Level *level = &trace->levels.items[id];
        StackTraits traits = all[level->outer];
        if (level->kind == LEVEL_MODULE && !traits.has_module) {
            traits = (StackTraits){.has_module = true};
        }
        if (traits.layer == NO_NAME && has_several[text_of[id]]) {
            traits.layer = level->name;
            traits.layer_class = text_of[id];
        }
        traits.place = number_pair(&places, traits.place, level->name);
        traits.code = number_pair(&codes, traits.code, text_of[id]);
        all[id] = traits;
    }
    return all;
}

typedef struct {
    Arena *arena;
    Keyring *keyring;
    const StackTraits *traits;
    WorkOrder order;
    Offers offers;
} Collector;

static void add_offer(Collector *collector, Pass *pass, uint32_t key, StackId stack) {
    VEC_PUSH(collector->arena, *pass,
             (Offer){.key = key, .stack = stack, .traits = &collector->traits[stack]});
}

static void end_graph(Collector *collector, Pass *pass) {
    if (pass->count == 0 || VEC_LAST(*pass)->key != GRAPH_BOUNDARY) {
        add_offer(collector, pass, GRAPH_BOUNDARY, NO_STACK);
    }
}

static WorkKind kind_launched(Str call) {
    if (str_contains(call, "Memcpy")) {
        return WORK_MEMCPY;
    }
    return str_contains(call, "Memset") ? WORK_MEMSET : WORK_KERNEL;
}

/** A graph's capture shows as launches that no work follows. PyTorch runs kernels before each. */
static void collect_captured(Collector *collector, const bool *has_work, Likeness likeness) {
    const Trace *trace = collector->keyring->trace;
    Pass pass = {0};
    end_graph(collector, &pass);
    for (size_t i = 0; i < trace->launches.count; i++) {
        const Launch *launch = &trace->launches.items[i];
        bool is_captured = !has_work[i] && !launch->is_graph_replay;
        bool is_new_thread = i > 0 && launch[-1].thread != launch->thread;
        if (likeness != BY_FAMILY && (!is_captured || is_new_thread)) {
            end_graph(collector, &pass);
        }
        WorkKind kind = kind_launched(trace_name(trace, launch->name));
        if (is_captured) {
            add_offer(collector, &pass,
                      keyring_key(collector->keyring, likeness, kind, launch->kernel),
                      launch->stack);
        }
    }
    end_graph(collector, &pass);
    if (pass.count > 1) {
        VEC_PUSH(collector->arena, collector->offers.captured[likeness], pass);
    }
}

/** Keeps a copy of the pass, unless `seen` has its like. */
static void keep_pass(Collector *collector, Map *seen, Pass pass, Stage stage) {
    AUTO_ARENA scratch = {0};
    Buffer identity = {.arena = &scratch};
    buffer_add_char(&identity, (char)stage);
    VEC_EACH (offer, pass) {
        uint32_t pair[] = {offer->key, offer->traits->place};
        buffer_add(&identity, (Str){(const char *)pair, sizeof pair});
    }
    size_t known = seen->keys.count;
    if (map_add_copy(seen, buffer_str(&identity)) < known) {
        return;
    }
    Pass copy = {0};
    VEC_EACH (offer, pass) {
        VEC_PUSH(collector->arena, copy, *offer);
    }
    VEC_PUSH(collector->arena, collector->offers.all_eager, copy);
    if (stage != STAGE_COUNT) {
        VEC_PUSH(collector->arena, collector->offers.eager[stage], copy);
    }
}

/** Whether two pieces of work, which have launches, were launched by one thread in one step. */
static bool work_shares_step(const Trace *trace, const Work *a, const Work *b) {
    const Launch *launches = trace->launches.items;
    return a->step == b->step && launches[a->launch].thread == launches[b->launch].thread;
}

static void collect_eager(Collector *collector) {
    const Trace *trace = collector->keyring->trace;
    AUTO_ARENA scratch = {0};
    Map seen = {.arena = &scratch};
    Pass pass = {0};
    WorkOrder order = collector->order;
    for (size_t i = 0; i < order.count; i++) {
        const Work *work = &trace->work.items[order.items[i]];
        if (!trace->launches.items[work->launch].is_graph_replay) {
            add_offer(collector, &pass,
                      keyring_key(collector->keyring, BY_FAMILY, work->kind, work->name),
                      work->stack);
        }
        bool is_last = i + 1 == order.count ||
                       !work_shares_step(trace, work, &trace->work.items[order.items[i + 1]]);
        if (is_last && pass.count) {
            keep_pass(collector, &seen, pass, work_stage(trace, work));
            pass.count = 0;
        }
    }
}

/** Collects the offers of the keyring's trace. */
static Offers offers_collect(Arena *arena, Keyring *lender) {
    AUTO_ARENA scratch = {0};
    const Trace *trace = lender->trace;
    Collector collector = {
        .arena = arena,
        .keyring = lender,
        .traits = find_traits(arena, trace),
        .order = work_in_launch_order(&scratch, trace),
    };
    bool *has_work = NEW_ARRAY(&scratch, bool, trace->launches.count);
    VEC_EACH (index, collector.order) {
        has_work[trace->work.items[*index].launch] = true;
    }
    bool names_kernels = false;
    VEC_EACH (launch, trace->launches) {
        names_kernels |= launch->kernel != NO_NAME;
    }
    if (names_kernels) {
        collect_captured(&collector, has_work, BY_NAME);
        collect_captured(&collector, has_work, BY_FAMILY);
    } else {
        collect_captured(&collector, has_work, BY_KIND);
    }
    collect_eager(&collector);
    return collector.offers;
}

// Matching the replays.

/** A longer run is taken to hold several forward passes. Outside steps that is likely. */
enum { LONGEST_RUN_IN_STEP = 50000, LONGEST_RUN_OUTSIDE = 4096 };

/** Kernels of different streams that start within so many of each other may have changed places. */
enum { RACE_DISTANCE = 8 };

typedef struct {
    Arena *arena;
    Trace *trace;
    const Trace *lender;
    Keyring keyring;
    Offers offers;
    WorkOrder order;
    Map runs;                     ///< Numbers the distinct runs.
    VEC(const StackId *) answers; ///< For each of those, the stack that each piece of work gets.
} Lending;

/** The places in Lending.order of the work of each replay. */
typedef VEC(Span) Replays;

/** Replays that follow one another, and the eager work between them. */
typedef struct {
    Span span; ///< Places in Lending.order.
    Stage stage;
} Run;

/** One way to look for a run in the lender. */
typedef struct {
    Passes passes;
    Likeness likeness;
    bool is_eager; ///< The lender has the work between the replays too.
} Attempt;

static Work *work_at(const Lending *lending, size_t place) {
    return &lending->trace->work.items[lending->order.items[place]];
}

static bool is_replayed(const Lending *lending, size_t place) {
    return lending->trace->launches.items[work_at(lending, place)->launch].is_graph_replay;
}

static uint32_t key_at(Lending *lending, Likeness likeness, size_t place) {
    const Work *work = work_at(lending, place);
    return keyring_key(&lending->keyring, likeness, work->kind, work->name);
}

static bool ends_launch(const Lending *lending, size_t place) {
    return place + 1 == lending->order.count ||
           work_at(lending, place + 1)->launch != work_at(lending, place)->launch;
}

/** Whether a kernel just like it started close by, on another stream of the same replay. */
static bool is_in_race(Lending *lending, Likeness likeness, Span span, size_t place) {
    const Work *work = work_at(lending, place);
    size_t first = place - span.start > RACE_DISTANCE ? place - RACE_DISTANCE : span.start;
    for (size_t at = first; at < span.end && at <= place + RACE_DISTANCE; at++) {
        const Work *other = work_at(lending, at);
        if (other->launch == work->launch && other->stream != work->stream &&
            key_at(lending, likeness, at) == key_at(lending, likeness, place)) {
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
static bool is_borne_out(Lending *lending, Span span, const Offer **partners) {
    AUTO_ARENA scratch = {0};
    Map launches = {.arena = &scratch};
    uint32_t *families = NEW_ARRAY(&scratch, uint32_t, span.end - span.start); // By launch.
    StackId last_stack = NO_STACK;
    uint32_t ordinal = 0; // One operator may launch several kernels.
    bool has_repeat = false;
    for (size_t place = span.start; place < span.end; place++) {
        const Offer *partner = partners[place - span.start];
        if (!is_replayed(lending, place)) {
            continue;
        }
        if (!partner || (!ends_launch(lending, place) &&
                         work_at(lending, place + 1)->stream != work_at(lending, place)->stream)) {
            return false;
        }
        ordinal = partner->stack == last_stack ? ordinal + 1 : 0;
        last_stack = partner->stack;
        uint32_t launch[] = {partner->traits->code, ordinal};
        size_t number = map_add_copy(&launches, (Str){(const char *)launch, sizeof launch});
        uint32_t family = key_at(lending, BY_FAMILY, place);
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

/** For each piece of the work in `span`, its partner or NULL; NULL if the match is doubtful. */
static const Offer **find_partners(Lending *lending, Arena *arena, Span span, Attempt attempt) {
    bool is_exact = attempt.likeness != BY_FAMILY;
    Sequence wanted = {0};
    size_t *index_of = NEW_ARRAY(arena, size_t, span.end - span.start);
    if (is_exact) {
        VEC_PUSH(arena, wanted, GRAPH_BOUNDARY);
    }
    for (size_t place = span.start; place < span.end; place++) {
        if (attempt.is_eager || is_replayed(lending, place)) {
            index_of[place - span.start] = wanted.count;
            VEC_PUSH(arena, wanted, key_at(lending, attempt.likeness, place));
            if (is_exact && ends_launch(lending, place)) {
                VEC_PUSH(arena, wanted, GRAPH_BOUNDARY);
            }
        }
    }
    Pairing pairing = align_with_offers(arena, wanted, attempt.passes, is_exact);
    if (pairing_cuts_layers(pairing)) {
        return NULL;
    }
    const Offer **partners = NEW_ARRAY(arena, const Offer *, span.end - span.start);
    for (size_t place = span.start; place < span.end; place++) {
        if (is_replayed(lending, place) && !is_in_race(lending, attempt.likeness, span, place)) {
            partners[place - span.start] = pairing.partners[index_of[place - span.start]];
        }
    }
    if (attempt.likeness == BY_KIND && !is_borne_out(lending, span, partners)) {
        return NULL;
    }
    return partners;
}

/** The stack for each piece of the run's work, by the first attempt that finds the most. */
static const StackId *find_stacks(Lending *lending, Run run) {
    AUTO_ARENA scratch = {0};
    const Offers *offers = &lending->offers;
    const Attempt attempts[] = {
        {.passes = offers->captured[BY_NAME], .likeness = BY_NAME},
        {.passes = offers->captured[BY_FAMILY], .likeness = BY_FAMILY},
        {.passes = run.stage == STAGE_COUNT ? (Passes){0} : offers->eager[run.stage],
         .likeness = BY_FAMILY,
         .is_eager = true},
        {.passes = offers->all_eager, .likeness = BY_FAMILY, .is_eager = true},
        {.passes = offers->captured[BY_KIND], .likeness = BY_KIND},
    };
    size_t length = run.span.end - run.span.start, replayed = 0, most = 0;
    for (size_t place = run.span.start; place < run.span.end; place++) {
        replayed += is_replayed(lending, place);
    }
    const Offer **best = NULL;
    for (size_t i = 0; i < COUNT_OF(attempts) && most < replayed; i++) {
        const Offer **partners = find_partners(lending, &scratch, run.span, attempts[i]);
        size_t found = 0;
        for (size_t at = 0; partners && at < length; at++) {
            found += partners[at] != NULL;
        }
        if (found > most) {
            most = found;
            best = partners;
        }
    }
    StackId *stacks = NEW_ARRAY(lending->arena, StackId, length);
    for (size_t at = 0; best && at < length; at++) {
        if (best[at]) {
            stacks[at] = trace_copy_stack(lending->trace, lending->lender, best[at]->stack);
        }
    }
    return stacks;
}

/** Runs with the same number have the same answer. */
static size_t number_run(Lending *lending, Run run) {
    AUTO_ARENA scratch = {0};
    Sequence identity = {0};
    Likeness finest = lending->offers.captured[BY_NAME].count ? BY_NAME : BY_FAMILY;
    VEC_PUSH(&scratch, identity, run.stage);
    for (size_t place = run.span.start; place < run.span.end; place++) {
        VEC_PUSH(&scratch, identity, key_at(lending, finest, place));
        VEC_PUSH(&scratch, identity, work_at(lending, place)->stream);
        VEC_PUSH(&scratch, identity,
                 2U * is_replayed(lending, place) + ends_launch(lending, place));
    }
    return map_add_copy(&lending->runs, (Str){(const char *)identity.items,
                                              identity.count * sizeof *identity.items});
}

static bool has_lent_stack(const Lending *lending, Span span) {
    for (size_t place = span.start; place < span.end; place++) {
        if (work_at(lending, place)->has_lent_stack) {
            return true;
        }
    }
    return false;
}

/** Lends to the work in `span` as one run, unless a longer run gave it something. */
static void lend_to_run(Lending *lending, Span span) {
    const Work *first = work_at(lending, span.start);
    size_t longest =
        first->step == NO_STEP && first->launch != work_at(lending, span.end - 1)->launch
            ? LONGEST_RUN_OUTSIDE
            : LONGEST_RUN_IN_STEP;
    if (span.end - span.start > longest || has_lent_stack(lending, span)) {
        return;
    }
    Run run = {.span = span, .stage = work_stage(lending->trace, first)};
    size_t number = number_run(lending, run);
    if (number == lending->answers.count) {
        const StackId *stacks = find_stacks(lending, run);
        VEC_PUSH(lending->arena, lending->answers, stacks);
    }
    for (size_t place = span.start; place < span.end; place++) {
        StackId stack = lending->answers.items[number][place - span.start];
        if (stack != NO_STACK) {
            work_at(lending, place)->stack = stack;
            work_at(lending, place)->has_lent_stack = true;
        }
    }
}

/** Gives replays the same number if their kernels are of the same families. */
static size_t *number_shapes(Lending *lending, Arena *arena, Replays replays) {
    Map shapes = {.arena = arena};
    Sequence keys = {0};
    size_t *numbers = NEW_ARRAY(arena, size_t, replays.count);
    for (size_t i = 0; i < replays.count; i++) {
        keys.count = 0;
        for (size_t place = replays.items[i].start; place < replays.items[i].end; place++) {
            VEC_PUSH(arena, keys, key_at(lending, BY_FAMILY, place));
        }
        numbers[i] =
            map_add_copy(&shapes, (Str){(const char *)keys.items, keys.count * sizeof *keys.items});
    }
    return numbers;
}

/** `replays` are those of one thread in one step, or outside all steps. */
static void lend_to_replays(Lending *lending, Replays replays) {
    AUTO_ARENA scratch = {0};
    lend_to_run(lending, (Span){replays.items[0].start, VEC_LAST(replays)->end});
    // They may be several forward passes, each of which starts as the first does.
    const size_t *shapes = number_shapes(lending, &scratch, replays);
    size_t *uses = NEW_ARRAY(&scratch, size_t, replays.count); // Of each shape, in this pass.
    for (size_t first = 0, end; first < replays.count; first = end) {
        for (end = first; end == first || (end < replays.count && shapes[end] != shapes[0]);
             end++) {
            uses[shapes[end]]++;
        }
        lend_to_run(lending, (Span){replays.items[first].start, replays.items[end - 1].end});
        // Or they may be unrelated graphs. Those that look alike are layers, and need their order.
        for (size_t i = first; i < end; i++) {
            if (uses[shapes[i]] == 1) {
                lend_to_run(lending, replays.items[i]);
            }
        }
        for (size_t i = first; i < end; i++) {
            uses[shapes[i]] = 0;
        }
    }
}

static void warn_if_nothing_was_lent(const Lending *lending, bool has_replay) {
    Trace *trace = lending->trace;
    if (has_lent_stack(lending, (Span){0, lending->order.count})) {
        return;
    }
    const char *cause =
        has_replay ? "no replay matches it with certainty" : "there is no graph replay to lend to";
    VEC_PUSH(&trace->arena, trace->facts.warnings,
             format(&trace->arena, "%s lent no stack: %s", lending->lender->path, cause));
}

bool lend_stacks(Trace *trace, const Trace *lender, Error *error) {
    if (!lender->has_frames) {
        return FAIL_IN(error, lender->path,
                       "take it with stacks; `trace check` tells whether a trace has them",
                       "this trace has no Python frames, so it has no stacks to lend");
    }
    AUTO_ARENA arena = {0};
    Map texts = {.arena = &arena};
    Keyring lender_keyring = keyring_make(&arena, lender, &texts);
    Lending lending = {
        .arena = &arena,
        .trace = trace,
        .lender = lender,
        .keyring = keyring_make(&arena, trace, &texts),
        .offers = offers_collect(&arena, &lender_keyring),
        .order = work_in_launch_order(&arena, trace),
        .runs = {.arena = &arena},
    };
    Replays replays = {0};
    bool has_replay = false;
    for (size_t place = 0, start = 0; place < lending.order.count; place++) {
        if (!ends_launch(&lending, place)) {
            continue;
        }
        if (is_replayed(&lending, place)) {
            VEC_PUSH(&arena, replays, (Span){start, place + 1});
            has_replay = true;
        }
        start = place + 1;
        bool ends_step =
            start == lending.order.count ||
            !work_shares_step(trace, work_at(&lending, place), work_at(&lending, start));
        if (ends_step && replays.count) {
            lend_to_replays(&lending, replays);
            replays.count = 0;
        }
    }
    warn_if_nothing_was_lent(&lending, has_replay);
    return true;
}
