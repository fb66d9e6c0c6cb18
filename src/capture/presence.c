#include "capture/presence.h"

#include <stdlib.h>

#define LIST_THEM "patch-executor capture --list shows each live process"

static int compare_numbers(const void *a, const void *b) {
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

Ranks ranks_without(Arena *arena, Ranks wanted, Ranks present) {
    Ranks absent = {0};
    VEC_EACH (rank, wanted.numbers) {
        if (!bsearch(rank, present.numbers.items, present.numbers.count, sizeof *rank,
                     compare_numbers)) {
            VEC_PUSH(arena, absent.numbers, *rank);
        }
    }
    return absent;
}

static void explain_nobody(const Processes *processes, const Control *control, Error *error) {
    size_t alive = 0, dead = 0, silent = 0;
    VEC_EACH (process, processes->all) {
        alive += (*process)->alive;
        dead += !(*process)->alive && (*process)->fate == FATE_DIED;
        silent += !(*process)->alive && (*process)->fate == FATE_SILENT;
    }
    if (alive) {
        error_set(error, "run capture as the server's user, and look at the server's log",
                  "no live process has a status that can be read");
    } else if (silent) {
        error_set(error, "see whether the server is stopped, hangs or has ended",
                  "no live process: %zu that %s here wrote no status in the last minute", silent,
                  silent == 1 ? "was" : "were");
    } else if (dead) {
        error_set(error, "look at the server's log, and start it again",
                  "no live process: %zu that %s here %s died", dead, dead == 1 ? "was" : "were",
                  dead == 1 ? "has" : "have");
    } else {
        error_set(error,
                  "start a server that is patched with --patch live; run capture beside it, as "
                  "its user, and with its PATCH_EXECUTOR_CONTROL if it has one",
                  "no live process%s",
                  control->fd < 0 ? ": the control folder does not exist" : "");
    }
    error_in_file(error, control->path);
}

Presence presence_of(const Processes *processes, const Control *control, const Wish *wish,
                     Error *error) {
    AUTO_ARENA arena = {0};
    Ranks present = {0};
    size_t live = 0, have_called = 0;
    VEC_EACH (process, processes->all) {
        const Status *status = &(*process)->status;
        if (!process_is_live(*process)) {
            continue;
        }
        live++;
        have_called += status->steps > 0;
        if (wish->pid == NO_NUMBER || wish->pid == status->pid) {
            VEC_PUSH(&arena, present.numbers, status->rank);
        }
    }
    if (!live) {
        explain_nobody(processes, control, error);
        return PRESENCE_LACKING;
    }
    if (!present.numbers.count) {
        error_set(error, LIST_THEM ", with the pid that it sees itself",
                  "no live process has pid %lld", (long long)wish->pid);
        return PRESENCE_LACKING;
    }
    ranks_normalize(&present);
    Ranks absent = ranks_without(&arena, wish->ranks, present);
    if (!absent.numbers.count) {
        return PRESENCE_ALL;
    }
    bool several = absent.numbers.count > 1;
    error_set(error, "choose among those with --ranks; " LIST_THEM, "%s %s %s absent: %s %s",
              several ? "ranks" : "rank", ranks_format(&arena, absent), several ? "are" : "is",
              wish->pid == NO_NUMBER ? "the live ranks are" : "that pid has rank",
              ranks_format(&arena, present));
    if (!have_called) {
        error_prefix(error, "no process has made a call, and so far ");
        error_help(error,
                   "send the server requests: a process may learn its rank at its first step");
        return PRESENCE_UNKNOWN;
    }
    return have_called < live ? PRESENCE_DOUBTFUL : PRESENCE_LACKING;
}
