#include "capture/capture.h"

#include "base/clock.h"
#include "capture/attempt.h"
#include "capture/collect.h"
#include "capture/member.h"
#include "capture/request.h"
#include "fs/file.h"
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

static void note_cupti(Arena *arena, const CaptureOptions *options, Capture *capture) {
    VEC_EACH (trace, capture->traces) {
        if (trace->status.answer.attached) {
            VEC_PUSH(
                arena, capture->notes,
                format(arena,
                       "CUPTI stays attached until the server restarts, and slows each CUDA "
                       "launch (on an H200, a step by 35%%, or by 10%% in a graph)%s",
                       options->detach ? ", in spite of --detach" : "; --detach can prevent that"));
            return;
        }
    }
}

/** Notes on replicas, on ranks that recorded at different times, and on harm to the servers. */
static void add_notes(const Attempt *attempt, Capture *capture) {
    if (attempt->options->watch) {
        return; // A watch agrees on no step, and pauses nothing.
    }
    members_note_different_steps(attempt->arena, attempt->members, &capture->notes);
    note_replicas(attempt->arena, capture);
    note_time_apart(attempt->arena, capture);
    note_cupti(attempt->arena, attempt->options, capture);
}

static int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/**
 * For `--ranks all`: fails if a rank of the world had no live process. Where the world's size is
 * unknown, or a watch just takes whoever is there, a gap in the ranks is only a note.
 */
static bool check_world_is_complete(const Attempt *attempt, Capture *capture, Error *error) {
    Arena *arena = attempt->arena;
    if (!attempt->options->ranks.all || attempt->options->pid != NO_NUMBER) {
        return true;
    }
    Ranks present = {0}, all = {0};
    int64_t world = 0, highest = 0;
    VEC_EACH (process, attempt->processes->all) {
        const ProcessStatus *status = &(*process)->status;
        bool took_part = process_is_live(*process) || members_include(attempt->members, *process);
        if (!took_part || !status_is_worker(status)) {
            continue;
        }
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
    if (attempt->options->is_rank_default) {
        VEC_PUSH(arena, capture->notes, str_copy(arena, str(error->message)));
        return true;
    }
    error_help(error,
               "look at the server's log; if the rest use another control folder, as on another "
               "machine, ask for --ranks %s",
               ranks_format(arena, present));
    return false;
}

static int compare_traces(const void *a, const void *b) {
    return status_compare(&((const CapturedTrace *)a)->status, &((const CapturedTrace *)b)->status);
}

static CapturedTrace collect_trace(Arena *arena, const ControlFolder *control, const Member *member,
                                   const OutputFolder *output) {
    const ProcessStatus *status = &member->process->status;
    CapturedTrace trace = {
        .status = {.host = str_copy(arena, str(status->host)),
                   .role = status->role,
                   .pid = status->pid,
                   .rank = status->rank,
                   .answer = member->result},
        .who = process_describe(arena, member->process),
        .raw = member->kept.raw,
    };
    Error error;
    if (!collect_result(arena, control, &member->kept, output, &trace.path, &trace.facts, &error)) {
        error_prefix(&error, "%s: ", trace.who);
        trace.error = NEW(arena, Error);
        *trace.error = error;
    }
    return trace;
}

static bool record_and_collect(Attempt *attempt, const OutputFolder *output, Capture *capture,
                               Error *error) {
    Arena *arena = attempt->arena;
    Error absence;
    if (!check_world_is_complete(attempt, &(Capture){0}, &absence)) {
        // The others may hang without it, and the error would come only after the timeout.
        attempt->options->callbacks.print_notice(
            format(arena, "%s; asking the others", absence.message));
    }
    bool ok = attempt_run(attempt, error);
    VEC_EACH (member, attempt->members) {
        if (!member->kept.name) {
            continue;
        }
        if (attempt->options->watch && !member_is_needed(attempt->members, member)) {
            // The process has only imported a patched module, so even its role is a guess.
            entry_remove(attempt->control->fd, member->kept.name);
        } else {
            VEC_PUSH(arena, capture->traces,
                     collect_trace(arena, attempt->control, member, output));
        }
    }
    VEC_SORT(capture->traces, compare_traces);
    VEC_EACH (trace, capture->traces) {
        if (ok && trace->error) {
            *error = *trace->error;
            trace->error = error;
            ok = false;
        }
    }
    add_notes(attempt, capture);
    if (check_world_is_complete(attempt, capture, &absence)) {
        return ok;
    }
    if (ok) {
        *error = absence;
    } else {
        VEC_PUSH(arena, capture->notes, str_copy(arena, str(absence.message)));
    }
    return false;
}

/** A process whose folder was deleted gets the time to register again. */
static bool find_chosen_processes(Processes *processes, const ControlFolder *control,
                                  const CaptureOptions *options, Error *error) {
    if (check_presence(processes, control, options, error) != PRESENCE_ABSENT) {
        return true;
    }
    if (control->fd < 0) {
        return false;
    }
    clock_sleep_ms(REGISTERING_MS);
    return processes_refresh(processes, control, error) &&
           check_presence(processes, control, options, error) != PRESENCE_ABSENT;
}

bool capture_run(Arena *arena, const ControlFolder *control, const CaptureOptions *options,
                 Capture *capture, Error *error) {
    AUTO_FD lock = -1;
    AUTO_PROCESSES processes = {.arena = arena};
    if (control->fd >= 0) {
        if (!control_lock(control, &lock, error) || !processes_find(&processes, control, error)) {
            return false;
        }
        capture->notes = processes_describe_unreadable(arena, &processes, control);
        request_withdraw(control); // A capture that was killed may have left one.
    }
    bool are_there = find_chosen_processes(&processes, control, options, error);
    if (control->fd >= 0) {
        kept_tidy(arena, control, &processes, &capture->notes);
    }
    if (!are_there) {
        return false;
    }
    OutputFolder output = {.fd = -1, .options = options};
    Attempt attempt = {
        .arena = arena,
        .control = control,
        .processes = &processes,
        .options = options,
        .notes = &capture->notes,
    };
    bool ok =
        output_open(arena, &output, error) && record_and_collect(&attempt, &output, capture, error);
    fd_close(&output.fd);
    return ok;
}
