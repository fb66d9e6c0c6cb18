#include "capture/review.h"

#include "capture/presence.h"
#include "trace/analyse/peers.h"

/** No job is larger, though a damaged status may say so. */
enum { LARGEST_WORLD = 1 << 20 };

static void note_replicas(Arena *arena, Capture *capture) {
    VEC_EACH (trace, capture->traces) {
        Strings pids = {0};
        VEC_EACH (other, capture->traces) {
            if (other->status.rank == trace->status.rank) {
                VEC_PUSH(arena, pids, format(arena, "%lld", (long long)other->status.pid));
            }
        }
        if (pids.count > 1) {
            VEC_PUSH(arena, capture->notes,
                     format(arena,
                            "%zu processes have rank %lld, as data-parallel replicas do, and each "
                            "was paused; choose one with --pid: %s",
                            pids.count, (long long)trace->status.rank,
                            strings_join(arena, pids, ", ")));
            return;
        }
    }
}

static void note_time_apart(Arena *arena, Capture *capture) {
    Peers peers = {0};
    VEC_EACH (trace, capture->traces) {
        VEC_PUSH(arena, peers, (Peer){.rank = trace->status.rank, .origin = trace->facts.origin});
        const char *apart = peers_describe_time_apart(arena, peers, peers.count - 1);
        if (apart) {
            VEC_PUSH(arena, capture->notes, apart);
            return;
        }
    }
}

static void note_cupti(Arena *arena, const Wish *wish, Capture *capture) {
    VEC_EACH (trace, capture->traces) {
        bool is_old = trace->status.has_old_helper; // That one does not tell.
        if (is_old ? trace->facts.calls_cuda : trace->status.answer.attached) {
            VEC_PUSH(arena, capture->notes,
                     format(arena,
                            "CUPTI stays attached until the server restarts, and slows each CUDA "
                            "launch (on an H200, a step by 35%%, or by 10%% in a graph)%s",
                            wish->detach ? ", in spite of --detach"
                            : is_old     ? "; once it is patched again, --detach prevents that"
                                         : "; --detach prevents that"));
            return;
        }
    }
}

static void note_old_helper(Arena *arena, Members members, Capture *capture) {
    VEC_EACH (member, members) {
        if (member->chosen && member->process->status.has_old_helper) {
            VEC_PUSH(arena, capture->notes,
                     format(arena,
                            "%s has an old helper, so patch its image again: during a capture it "
                            "can signal the server, crash it before PyTorch 2.14, and take any "
                            "amount of memory",
                            process_describe(arena, member->process)));
            return;
        }
    }
}

void review_add_notes(const Recording *recording, Capture *capture) {
    note_replicas(recording->arena, capture);
    note_time_apart(recording->arena, capture);
    note_cupti(recording->arena, recording->wish, capture);
    note_old_helper(recording->arena, recording->members, capture);
}

static int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

bool review_has_all_ranks(const Recording *recording, Capture *capture, Error *error) {
    Arena *arena = recording->arena;
    if (!recording->wish->ranks.all || recording->wish->pid != NO_NUMBER) {
        return true;
    }
    Ranks present = {0}, all = {0};
    int64_t world = 0, highest = 0;
    VEC_EACH (process, recording->processes->all) {
        if (!process_is_live(*process) && !members_include(recording->members, *process)) {
            continue;
        }
        const Status *status = &(*process)->status;
        VEC_PUSH(arena, present.numbers, status->rank);
        // Before its first call, a process may not know its rank.
        world = larger(world, status->steps ? status->world : 0);
        highest = larger(highest, status->rank);
    }
    VEC_EACH (trace, capture->traces) {
        world = larger(world, trace->facts.world_size);
    }
    for (int64_t rank = 0; rank < (world ? world : highest) && rank < LARGEST_WORLD; rank++) {
        VEC_PUSH(arena, all.numbers, rank);
    }
    ranks_normalize(&present);
    Ranks absent = ranks_without(arena, all, present);
    if (!absent.numbers.count) {
        return true;
    }
    const char *which = format(arena, "no live process has rank%s %s",
                               absent.numbers.count > 1 ? "s" : "", ranks_format(arena, absent));
    if (!world) {
        VEC_PUSH(arena, capture->notes,
                 format(arena, "%s, though there is a rank %lld", which, (long long)highest));
        return true;
    }
    error_set(error, "", "%s, of a world of %lld", which, (long long)world);
    error_help(error,
               "look at the server's log; if the rest use another control folder, as on another "
               "machine, ask for --ranks %s",
               ranks_format(arena, present));
    return false;
}
