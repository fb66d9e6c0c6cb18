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
