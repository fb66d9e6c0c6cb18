#include "trace/analyse/check_ranks.h"

#include "trace/read/read.h"

typedef struct {
    Ranks ranks;
    size_t unknown; ///< Traces that should have a rank, and do not tell it.
    int64_t world_size;
} Found;

static void warn_if_repeated(Arena *arena, TraceChecks checks, TraceCheck *check) {
    TraceFacts *facts = &check->summary.facts;
    for (const TraceCheck *earlier = checks.items; earlier < check; earlier++) {
        if (earlier->summary.facts.rank == facts->rank) {
            VEC_PUSH(arena, facts->warnings,
                     format(arena, "rank %lld comes twice: it is also in %s",
                            (long long)facts->rank, earlier->path));
            return;
        }
    }
}

static Found find_ranks(Arena *arena, TraceChecks checks) {
    Found found = {.world_size = UNKNOWN};
    VEC_EACH (check, checks) {
        const TraceFacts *facts = &check->summary.facts;
        if (trace_is_no_ranks(check->path)) {
            continue;
        }
        if (facts->rank == UNKNOWN) {
            found.unknown++;
        } else {
            VEC_PUSH(arena, found.ranks.numbers, facts->rank);
            warn_if_repeated(arena, checks, check);
        }
        if (facts->world_size > found.world_size) {
            found.world_size = facts->world_size;
        }
    }
    ranks_normalize(&found.ranks);
    return found;
}

static bool is_as_wanted(const Found *found, Ranks wanted) {
    int64_t count = (int64_t)found->ranks.numbers.count;
    if (found->unknown) {
        // A lone trace that does not tell its rank passes for any one.
        bool wants_one = wanted.all ? found->world_size <= 1 : wanted.numbers.count == 1;
        return found->unknown == 1 && count == 0 && wants_one;
    }
    if (wanted.all) {
        // Where no trace tells the world's size, all ranks are those up to the highest.
        return count && *VEC_LAST(found->ranks.numbers) == count - 1 && count >= found->world_size;
    }
    return ranks_equal(found->ranks, wanted);
}

bool check_ranks(Arena *arena, TraceChecks checks, Ranks wanted, Error *error) {
    Found found = find_ranks(arena, checks);
    if (is_as_wanted(&found, wanted)) {
        return true;
    }
    bool tells_size = wanted.all && found.world_size > 0;
    return FAIL(error, "check the ranks that the patch was made for, and each rank's log",
                "expected ranks %s%s, but found %s%s", ranks_format(arena, wanted),
                tells_size ? format(arena, " (%lld)", (long long)found.world_size) : "",
                found.ranks.numbers.count ? ranks_format(arena, found.ranks) : "none",
                found.unknown ? format(arena, ", and %zu of unknown rank", found.unknown) : "");
}
