/*
 * Finds the cause of each delay. That is not always the code that runs meanwhile, since a host that
 * is ahead of the device uses up its lead first:
 *
 *   host     launch | slow_scheduler() | prepare() | launch .. waits |
 *   device          ===============                ^==================
 *                                  ---- a delay ---^
 *
 * Without `slow_scheduler`, the device would have hidden `prepare` too. So the timeline is cut
 * wherever the host waits for the device to catch up. Within each stretch, the costs take turns to
 * answer for the delays that follow them, each up to its own length: first the profiler, then
 * syncs, and then the largest. What is left belongs to the code that runs meanwhile.
 */
#include "trace/analyse/account_host.h"

#include "base/dict.h"
#include "trace/analyse/waits.h"
#include "trace/model/name_lists.h"

/** What a thread's time is spent on. It has no padding, so that its bytes can be a Map's key. */
typedef struct {
    Cause cause;
    NameId function;
} CostKey;

/** One cause and function, with its figures for the present stretch. */
typedef struct {
    CostKey key;
    StackId code;
    int64_t own_ns, calls, waits;
    NameId detail; ///< The winner of a vote by time, in which it leads by `lead_ns`.
    int64_t lead_ns;
    bool is_in_stretch, is_charged;
} HostCost;

/** Some consecutive time of one cost. */
typedef struct {
    uint32_t cost, step;
    bool is_between;
    int64_t own_ns, delay_ns, end;
} Piece;

typedef struct {
    Account *account;
    const Profile *profile;
    const Trace *trace;
    Arena *scratch;
    Culprits culprits;
    IntervalSet host_collectives, loadings;
    DICT(HostCost) costs;
    Map charge_keys;
    VEC(int64_t) longest_ns; ///< By charge: its longest piece.
    // Of one thread:
    Waits waits;
    size_t next_launch, next_sync, next_catch_up;
    // Of one stretch:
    VEC(Piece) pieces;
    VEC(HostCost *) candidates;
} Blaming;

/** What a slice is spent on. */
typedef struct {
    Cause cause;
    StackId code;
    NameId detail;
    bool is_between, starts_sync;
} Use;

static bool is_mostly_in(const IntervalSet *set, Interval time) {
    return set->count && interval_set_overlap(set, time) > length_of(time) / 2;
}

static bool is_in_pause(Blaming *blaming, int64_t time) {
    const Numbers *launches = &blaming->waits.launches;
    size_t *next = &blaming->next_launch;
    while (*next < launches->count && launches->items[*next] <= time) {
        ++*next;
    }
    return !*next || *next == launches->count ||
           launches->items[*next] - launches->items[*next - 1] > blaming->waits.pause_ns;
}

/** The sync that the time is in, or NULL. */
static const Sync *sync_at(Blaming *blaming, int64_t time) {
    size_t *next = &blaming->next_sync;
    while (*next < blaming->waits.syncs.count &&
           blaming->waits.syncs.items[*next].time.end <= time) {
        ++*next;
    }
    const Sync *sync =
        *next < blaming->waits.syncs.count ? &blaming->waits.syncs.items[*next] : NULL;
    return sync && sync->time.start <= time ? sync : NULL;
}

/** The function that calls what has this flag, such as the one that makes Triton compile. */
static StackId code_around(const Blaming *blaming, StackId stack, StackFlag flag) {
    const Level *levels = blaming->trace->levels.items;
    while (blaming->profile->stack_flags[levels[stack].outer] & flag) {
        stack = levels[stack].outer;
    }
    return owning_level(blaming->trace, stack);
}

/** For time that is the server's own: launching, or other work. */
static Use classify_code(Blaming *blaming, const Slice *slice) {
    const Trace *trace = blaming->trace;
    StackId stack = slice->segment.stack, own = owning_level(trace, stack);
    const Innermost *in = trace_innermost(trace, stack);
    Use use = {CAUSE_HOST_WORK, blaming->culprits.quiet[stack]};
    if (slice->segment.call != NO_CALL || stack != own) {
        use.detail = slice->segment.call == NO_CALL ? trace->levels.items[stack].name
                                                    : trace->calls.items[slice->segment.call].name;
    }
    use.is_between = trace->has_device && !is_mostly_in(&blaming->waits.in_steps, slice->time);
    if (use.is_between && blaming->culprits.minor[stack]) {
        use.code = blaming->culprits.minor[stack];
    }
    bool is_generated = in->compiled && in->compiled >= own; // Such code does nothing but launch.
    if ((is_generated || (trace->has_device && !is_in_pause(blaming, slice->time.start))) &&
        !(use.is_between && use.code)) {
        use.cause = CAUSE_LAUNCHING;
        use.code = in->caller;
    } else if (!use.code) {
        use.code = in->op > own && in->caller ? in->caller : own; // A shim only passed the call on.
    }
    if (slice->time.start < blaming->culprits.warm_from[trace->levels.items[own].name] ||
        is_mostly_in(&blaming->loadings, slice->time)) {
        use.cause = CAUSE_FIRST_USE;
        use.code = own;
    }
    return use;
}

static Use classify(Blaming *blaming, const Slice *slice) {
    const Trace *trace = blaming->trace;
    StackId stack = slice->segment.stack, op = trace_innermost(trace, stack)->op;
    uint8_t flags = blaming->profile->stack_flags[stack];
    if (slice->owner != OWNER_CODE) {
        return (Use){slice->owner == OWNER_PROFILER ? CAUSE_PROFILER : CAUSE_MISSING};
    }
    if (flags & IN_COMPILER) {
        return (Use){CAUSE_COMPILING, code_around(blaming, stack, IN_COMPILER)};
    }
    bool is_waiting = slice_is_wait(blaming->profile, slice);
    if (!is_waiting && is_mostly_in(&blaming->profile->collections, slice->time)) {
        return (Use){CAUSE_GC};
    }
    if (flags & WAITS_FOR_PROCESS) {
        return (Use){CAUSE_OTHER_PROCESS, code_around(blaming, stack, WAITS_FOR_PROCESS)};
    }
    if (flags & WAITS_FOR_REQUESTS) {
        return (Use){CAUSE_REQUESTS, code_around(blaming, stack, WAITS_FOR_REQUESTS)};
    }
    if (op && !trace->has_device) {
        bool is_collective = blaming->profile->is_collective[trace->levels.items[op].name];
        return (Use){is_collective ? CAUSE_COMMUNICATION : CAUSE_WORK};
    }
    // A thread waits for gloo in no call that the trace has, while another runs the collective.
    if (is_mostly_in(&blaming->host_collectives, slice->time) ||
        (flags & IN_COLLECTIVE && !trace->has_device)) {
        return (Use){CAUSE_COMMUNICATION};
    }
    const Sync *sync = sync_at(blaming, slice->time.start);
    if (sync) {
        return (Use){CAUSE_SYNC, sync->code, sync->operator,
                     .starts_sync = sync->time.start == slice->time.start };
    }
    // The host takes a moment to wake from a wait that it cannot do without.
    return is_waiting ? (Use){CAUSE_QUEUED} : classify_code(blaming, slice);
}

static uint32_t add_to_cost(Blaming *blaming, Use use, const Slice *slice) {
    CostKey key = {use.cause, blaming->trace->levels.items[use.code].name};
    size_t number = blaming->pieces.count ? VEC_LAST(blaming->pieces)->cost : NOT_FOUND;
    if (number == NOT_FOUND || !str_equal(KEY_OF(blaming->costs.items[number].key), KEY_OF(key))) {
        number = DICT_INDEX(blaming->costs, KEY_OF(key), (HostCost){key, use.code});
    }
    HostCost *cost = &blaming->costs.items[number];
    cost->own_ns += length_of(slice->time);
    cost->calls += slice->is_entry;
    cost->waits += use.starts_sync;
    vote_by_time(&cost->detail, &cost->lead_ns, use.detail, length_of(slice->time));
    return (uint32_t)number;
}

static void add_piece(Blaming *blaming, Piece piece) {
    Piece *last = blaming->pieces.count ? VEC_LAST(blaming->pieces) : NULL;
    if (last && last->cost == piece.cost && last->is_between == piece.is_between &&
        (last->step == piece.step || !last->delay_ns)) {
        piece.own_ns += last->own_ns;
        piece.delay_ns += last->delay_ns;
        *last = piece;
    } else {
        VEC_PUSH(blaming->scratch, blaming->pieces, piece);
    }
}

static Charge *charge_of(Blaming *blaming, const HostCost *cost, uint32_t step) {
    Account *account = blaming->account;
    uint32_t key[] = {step, cost->key.cause, cost->key.function};
    size_t number = map_add_copy(&blaming->charge_keys, KEY_OF(key));
    if (number == account->charges.count) {
        VEC_PUSH(account->arena, account->charges, (Charge){step, cost->key.cause, cost->code});
        VEC_PUSH(blaming->scratch, blaming->longest_ns, 0);
    }
    return &account->charges.items[number];
}

/** Makes the cost answer for `ns` of the piece's delay. */
static void blame(Blaming *blaming, HostCost *cost, Piece *piece, int64_t ns) {
    Cause cause = cost->key.cause;
    piece->delay_ns -= ns;
    blaming->account->steps[piece->step].ns[cause] += ns;
    if (cause < CAUSE_LAUNCHING || cause > CAUSE_FIRST_USE) {
        return;
    }
    Charge *charge = charge_of(blaming, cost, piece->step);
    int64_t *longest_ns = &blaming->longest_ns.items[charge - blaming->account->charges.items];
    charge->ns += ns;
    charge->between_ns += piece->is_between ? ns : 0;
    if (ns > *longest_ns) {
        *longest_ns = ns;
        charge->ended_at = piece->end;
    }
    if (!cost->is_charged) { // What it did in the stretch is counted once.
        cost->is_charged = true;
        if (cost->own_ns > charge->own_ns) {
            charge->detail = cost->lead_ns > cost->own_ns / 3 ? cost->detail : NO_NAME;
        }
        charge->own_ns += cost->own_ns;
        charge->calls += cost->calls;
        charge->waits += cost->waits;
    }
}

static int turn_of(const HostCost *cost) {
    return cost->key.cause == CAUSE_PROFILER ? 0 : cost->key.cause == CAUSE_SYNC ? 1 : 2;
}

static int compare_turns(const void *left, const void *right) {
    const HostCost *a = *(HostCost *const *)left, *b = *(HostCost *const *)right;
    if (turn_of(a) != turn_of(b)) {
        return COMPARE(turn_of(a), turn_of(b));
    }
    return a->own_ns != b->own_ns ? COMPARE(b->own_ns, a->own_ns) : COMPARE(a, b);
}

static void blame_for_later_delays(Blaming *blaming, HostCost *cost) {
    int64_t lead_ns = 0; // By which the host would be further ahead without this cost.
    VEC_EACH (piece, blaming->pieces) {
        lead_ns += &blaming->costs.items[piece->cost] == cost ? piece->own_ns : 0;
        int64_t ns = lesser(lead_ns, piece->delay_ns);
        if (ns) {
            lead_ns -= ns;
            blame(blaming, cost, piece, ns);
        }
    }
}

static void end_stretch(Blaming *blaming) {
    blaming->candidates.count = 0;
    VEC_EACH (piece, blaming->pieces) {
        HostCost *cost = &blaming->costs.items[piece->cost];
        Cause cause = cost->key.cause;
        bool may_be_hidden = cause > CAUSE_LAUNCHING && cause != CAUSE_MISSING;
        if (blaming->trace->has_device && may_be_hidden && !cost->is_in_stretch) {
            VEC_PUSH(blaming->scratch, blaming->candidates, cost);
        }
        cost->is_in_stretch = true;
    }
    VEC_SORT(blaming->candidates, compare_turns);
    for (size_t i = 0; i < blaming->candidates.count && i < MOST_CANDIDATES; i++) {
        blame_for_later_delays(blaming, blaming->candidates.items[i]);
    }
    VEC_EACH (piece, blaming->pieces) {
        if (piece->delay_ns) {
            blame(blaming, &blaming->costs.items[piece->cost], piece, piece->delay_ns);
        }
    }
    VEC_EACH (piece, blaming->pieces) {
        HostCost *cost = &blaming->costs.items[piece->cost];
        *cost = (HostCost){cost->key, cost->code};
    }
    blaming->pieces.count = 0;
}

/** `step` is that of the delay which the time is, or NO_STEP if the device is busy. */
static void add_time(Blaming *blaming, uint32_t thread, Interval time, uint32_t step) {
    const Numbers *catch_ups = &blaming->waits.catch_ups;
    Slice slice;
    for (Slices slices = slices_of(blaming->profile, thread, time); slices_next(&slices, &slice);) {
        while (blaming->next_catch_up < catch_ups->count &&
               catch_ups->items[blaming->next_catch_up] <= slice.time.start) {
            blaming->next_catch_up++;
            end_stretch(blaming);
        }
        Use use = classify(blaming, &slice);
        int64_t ns = length_of(slice.time);
        uint32_t last_step = blaming->pieces.count ? VEC_LAST(blaming->pieces)->step : 0;
        add_piece(blaming,
                  (Piece){add_to_cost(blaming, use, &slice), step == NO_STEP ? last_step : step,
                          use.is_between, ns, step == NO_STEP ? 0 : ns, slice.time.end});
    }
}

static void add_thread(Blaming *blaming, uint32_t thread, Delays delays) {
    const Profile *profile = blaming->profile;
    AUTO_ARENA scratch = {0};
    // A delay may be in the step before the one that the host is at.
    int64_t last_end = VEC_LAST(delays)->time.end;
    Span steps = {delays.items[0].step,
                  VEC_COUNT_LEADING(step, profile->steps, step->time.start < last_end)};
    int64_t time = delays.items[0].time.start;
    if (blaming->trace->has_device) {
        blaming->waits = waits_read(&scratch, profile, &blaming->culprits, thread, steps);
        blaming->next_launch = blaming->next_sync = blaming->next_catch_up = 0;
        time = lesser(time, profile->steps.items[steps.start].time.start);
    }
    VEC_EACH (delay, delays) {
        if (blaming->trace->has_device) {
            add_time(blaming, thread, (Interval){time, delay->time.start}, NO_STEP);
        } else {
            end_stretch(blaming);
        }
        add_time(blaming, thread, delay->time, delay->step);
        time = delay->time.end;
    }
    end_stretch(blaming);
}

/** Not every profiler marks the loading of a kernel. Then it is a call, or a slow first launch. */
static IntervalSet find_loadings(Arena *arena, const Trace *trace) {
    bool *is_loaded = NEW_ARRAY(arena, bool, trace->names.keys.count);
    Intervals loadings = {0};
    VEC_EACH (loading, trace->loadings) {
        VEC_PUSH(arena, loadings, *loading);
    }
    VEC_EACH (call, trace->calls) {
        if (!call->is_launch && call->duration >= SHORTEST_PAUSE_NS &&
            name_is_in(trace_name(trace, call->name), "loading calls")) {
            VEC_PUSH(arena, loadings, (Interval){call->time, call->time + call->duration});
        }
    }
    VEC_EACH (event, trace->events) {
        if (event->kind != DEVICE_KERNEL || event->launch == NO_LAUNCH || is_loaded[event->name]) {
            continue;
        }
        is_loaded[event->name] = true;
        const RuntimeCall *launch = &trace->calls.items[event->launch];
        if (launch->duration >= SHORTEST_FIRST_USE_NS) {
            VEC_PUSH(arena, loadings, (Interval){launch->time, launch->time + launch->duration});
        }
    }
    return interval_set_of(arena, loadings);
}

void account_add_delays(Account *account, const Delays *by_thread) {
    const Trace *trace = account->profile->trace;
    AUTO_ARENA scratch = {0};
    Blaming blaming = {
        account,
        account->profile,
        trace,
        &scratch,
        culprits_find(&scratch, account->profile),
        .host_collectives = interval_set_of(&scratch, trace->host_collectives),
        .loadings = find_loadings(&scratch, trace),
        .costs.keys.arena = &scratch,
        .charge_keys.arena = &scratch,
    };
    for (uint32_t thread = 0; thread < trace->threads.count; thread++) {
        if (by_thread[thread].count) {
            add_thread(&blaming, thread, by_thread[thread]);
        }
    }
}
