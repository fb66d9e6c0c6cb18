/*
 * In some steps, the host takes far longer than it should. Where the host stops tells why:
 *
 *   always in one function                 that function
 *   in another function each time          perhaps garbage collection, which starts anywhere
 *   until a multiple of 100 ms has passed  perhaps a CPU quota, which is renewed that often
 */
#include "trace/analyse/findings.h"

typedef struct {
    int64_t ns;
    const Charge *largest;
} Stall;

typedef struct {
    int64_t count, ns, longest_ns, functions;
    const Total *main; ///< The function with most of their time, if one has.
    const Name *longest_code;
    bool keeps_to_quota;
} Stalls;

static Stall *stalls_by_step(const Search *search) {
    Stall *stalls = NEW_ARRAY(search->scratch, Stall, search->profile->steps.count);
    VEC_EACH (charge, search->account->charges) {
        if (charge->cause == CAUSE_STALL && search_has_step(search, charge->step)) {
            Stall *stall = &stalls[charge->step];
            stall->ns += charge->ns;
            stall->largest =
                stall->largest && stall->largest->ns > charge->ns ? stall->largest : charge;
        }
    }
    return stalls;
}

static bool is_whole_periods(int64_t ns) {
    return ns > QUOTA_TOLERANCE_NS &&
           (ns + QUOTA_TOLERANCE_NS) % QUOTA_PERIOD_NS < 2 * (int64_t)QUOTA_TOLERANCE_NS;
}

static Stalls measure(const Search *search) {
    const Stall *by_step = stalls_by_step(search), *last = NULL;
    Stalls stalls = {.keeps_to_quota = true};
    Map functions = {.arena = search->scratch};
    for (const Stall *stall = by_step; stall < by_step + search->profile->steps.count; stall++) {
        if (stall->ns < SHORTEST_STALL_NS) {
            continue;
        }
        StackId code = stall->largest->code;
        map_add_copy(&functions, KEY_OF(search->trace->levels.items[code].name));
        stalls.count++;
        stalls.ns += stall->ns;
        if (stall->ns > stalls.longest_ns) {
            stalls.longest_ns = stall->ns;
            stalls.longest_code = code ? name_of_level(search->namer, code) : NULL;
        }
        stalls.keeps_to_quota &=
            stall->ns < QUOTA_PERIOD_NS &&
            (!last || is_whole_periods(stall->largest->ended_at - last->largest->ended_at));
        last = stall;
    }
    stalls.functions = (int64_t)functions.keys.count;
    stalls.keeps_to_quota &= stalls.count >= FEWEST_STALLS_IN_A_PATTERN;
    VEC_EACH (total, search->totals) {
        if (total->cause == CAUSE_STALL && total->ns > stalls.ns / 2 && !stalls.main) {
            stalls.main = total;
        }
    }
    return stalls;
}

static const char *advise(const Stalls *stalls) {
    if (stalls->keeps_to_quota) {
        return "Raise the container's CPU limit, or run fewer threads in it.";
    }
    if (stalls->functions > 1 && !stalls->main) {
        return "If it is garbage collection, gc.freeze() after start-up usually helps.";
    }
    return stalls->main ? "See what that code does only now and then, such as allocating."
                        : "See whether the process has enough CPU.";
}

static const char *describe_pattern(const Search *search, const Stalls *stalls) {
    if (stalls->keeps_to_quota) {
        return " The pauses end 100 ms apart, as under a CPU quota.";
    }
    if (stalls->main && stalls->main->detail) {
        return format(search->arena, " Most of it is in %s.",
                      trace_name(search->trace, stalls->main->detail).data);
    }
    if (!stalls->main && stalls->functions > 1) {
        return format(search->arena, " They are in %s, which suggests garbage collection.",
                      count_text(search->arena, stalls->functions, "different function"));
    }
    return "";
}

static Finding word(const Search *search, const Stalls *stalls) {
    Arena *arena = search->arena;
    const Name *code = stalls->main ? stalls->main->code : stalls->longest_code;
    bool names_code = stalls->main && code && !stalls->keeps_to_quota;
    return (Finding){
        .claims[CAUSE_STALL] = stalls->ns,
        .count = stalls->count,
        .code = code,
        .figures = {{"all_ns", stalls->ns},
                    {"longest_ns", stalls->longest_ns},
                    {"functions", stalls->functions}},
        .summary =
            format(arena, "The host stalls in %s%s%s", search_steps_in_words(search, stalls->count),
                   names_code ? ", in " : "", names_code ? code_in_words(arena, code) : ""),
        .evidence = format(arena, "That takes %s in all, and up to %s at a time.%s",
                           time_text(arena, stalls->ns), time_text(arena, stalls->longest_ns),
                           describe_pattern(search, stalls)),
        .advice = advise(stalls),
    };
}

/** A watch knows the collections and the quota, so the stalls of each function are a finding. */
static void report_sampled(Search *search, const Total *total) {
    Arena *arena = search->arena;
    int64_t count = 0, longest_ns = 0, line = search_line(search, total);
    VEC_EACH (charge, search->account->charges) {
        if (charge->cause == CAUSE_STALL && search_has_step(search, charge->step) &&
            (charge->code ? name_of_level(search->namer, charge->code) : NULL) == total->code) {
            count++;
            longest_ns = greater(longest_ns, charge->ns);
        }
    }
    int percent = !total->code                  ? UNNAMED_STALL_PERCENT
                  : longest_ns >= LONG_STALL_NS ? LONG_STALLS_PERCENT
                                                : LEAST_FINDING_PERCENT;
    Finding finding = {
        .claims[CAUSE_STALL] = total->ns,
        .count = count,
        .code = total->code,
        .line = line,
        .figures = {{"all_ns", total->ns}, {"longest_ns", longest_ns}},
        .summary = format(
            arena, "%s stalled %s, in %s", search_subject(search), count_text(arena, count, "time"),
            total->code ? line_in_words(arena, total->code, line) : "no one function"),
        .evidence = format(arena, "That takes %s in all, and up to %s at a time.",
                           time_text(arena, total->ns), time_text(arena, longest_ns)),
        .advice = total->code ? "See what that code does only now and then."
                              : "See whether something else uses the machine or the device.",
    };
    if (search_is_share(search, total->ns, percent)) {
        search_report(search, finding);
    }
}

void find_stall(Search *search) {
    if (search->trace->watch) {
        VEC_EACH (total, search->totals) {
            if (total->cause == CAUSE_STALL && total->ns >= SHORTEST_SAMPLED_NS) {
                report_sampled(search, total);
            }
        }
        return;
    }
    Stalls stalls = measure(search);
    if (search_is_share(search, stalls.ns, LEAST_FINDING_PERCENT)) {
        search_report(search, word(search, &stalls));
    }
}
