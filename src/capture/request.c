#include "capture/request.h"

#include "base/json_write.h"
#include "capture/control.h"
#include "fs/file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#define REQUEST_NAME "request.json"
#define TEMPORARY_NAME ".request.new"
#define LIST_THEM "patch-executor capture --list shows each live process"

static const double TIMING_SECONDS_A_STEP = 0.1, LONGEST_TIMING_SECONDS = 3;

/** Whoever asks for more steps than usual wants surer figures. Most of --timeout must remain. */
static double seconds_of_timing(const CaptureOptions *options) {
    double seconds = (double)options->steps * TIMING_SECONDS_A_STEP;
    double longest = MIN(LONGEST_TIMING_SECONDS, options->timeout / 4);
    return options->steps > DEFAULT_STEPS ? MIN(seconds, longest) : 0;
}

Request request_new(const CaptureOptions *options) {
    // The id need only differ from the last, so the time will do where there is no randomness.
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    unsigned long long number = (unsigned long long)now.tv_sec * 1000000000 + now.tv_nsec;
    (void)!getrandom(&number, sizeof number, GRND_NONBLOCK);
    Request request = {.options = options, .timing = seconds_of_timing(options)};
    snprintf(request.id, sizeof request.id, "%016llx", number);
    return request;
}

static bool takes_only_workers(const CaptureOptions *options) {
    return !options->watch && options->pid == NO_NUMBER;
}

/** Whether the options choose this process, if it has the right rank. */
static bool is_candidate(const CaptureOptions *options, const ProcessStatus *status) {
    if (takes_only_workers(options)) {
        return status_is_worker(status);
    }
    return options->pid == NO_NUMBER || options->pid == status->pid;
}

bool options_choose(const CaptureOptions *options, const ProcessStatus *status) {
    if (!is_candidate(options, status)) {
        return false;
    }
    VEC_EACH (rank, options->ranks.numbers) {
        if (*rank == status->rank) {
            return true;
        }
    }
    return options->ranks.all;
}

static Str format_request(Arena *arena, const Request *request) {
    const CaptureOptions *options = request->options;
    Json *json = json_open(arena);
    json_object(json, NULL);
    json_int(json, "helper", HELPER_VERSION, true);
    json_string(json, "id", request->id);
    json_int(json, "beat", request->heartbeat, true);
    if (options->ranks.all) {
        json_raw(json, "ranks", NULL);
    } else {
        json_array(json, "ranks");
        VEC_EACH (rank, options->ranks.numbers) {
            json_int(json, NULL, *rank, true);
        }
        json_end(json);
    }
    json_int(json, "pid", options->pid, options->pid != NO_NUMBER);
    if (takes_only_workers(options)) {
        json_array(json, "roles");
        json_string(json, NULL, "worker");
        json_end(json);
    } else {
        json_raw(json, "roles", NULL);
    }
    json_bool(json, "watch", options->watch);
    json_int(json, "steps", options->steps, true);
    json_double(json, "seconds", options->seconds);
    json_string(json, "stage", options->stage);
    json_bool(json, "stacks", options->stacks);
    json_bool(json, "shapes", options->shapes);
    json_bool(json, "memory", options->memory);
    json_int(json, "megabytes", options->megabytes, true);
    json_bool(json, "detach", options->detach);
    json_bool(json, "lines", options->lines);
    json_double(json, "timing", request->timing);
    json_object(json, "starts");
    VEC_EACH (start, request->starts) {
        json_int(json, start->process_id, start->call, true);
    }
    json_end(json);
    json_bool(json, "finish", request->finish);
    json_raw(json, "devices", request->devices);
    json_end(json);
    return json_close(json);
}

static bool write_temporary(const ControlFolder *control, Str text) {
    entry_remove(control->fd, TEMPORARY_NAME);
    AUTO_FD fd = control_create(control, TEMPORARY_NAME, 0644);
    return fd >= 0 && fd_write_all(fd, text);
}

bool request_publish(Request *request, const ControlFolder *control, Error *error) {
    AUTO_ARENA arena = {0};
    request->heartbeat++;
    if (write_temporary(control, format_request(&arena, request)) &&
        renameat(control->fd, TEMPORARY_NAME, control->fd, REQUEST_NAME) == 0) {
        return true;
    }
    bool is_full = errno == ENOSPC || errno == EDQUOT;
    error_from_errno(error, "write " REQUEST_NAME, control->path);
    error_help(error, is_full ? "free some space on the control folder's disk"
                              : "capture must be able to create and replace that file");
    unlinkat(control->fd, TEMPORARY_NAME, 0);
    return false;
}

void request_withdraw(const ControlFolder *control) {
    entry_remove(control->fd, REQUEST_NAME);
}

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

static void explain_no_live_process(const Processes *processes, const ControlFolder *control,
                                    Error *error) {
    size_t alive = 0, dead = 0, silent = 0;
    VEC_EACH (process, processes->all) {
        alive += (*process)->alive;
        dead += !(*process)->alive && (*process)->gone_reason == GONE_DIED;
        silent += !(*process)->alive && (*process)->gone_reason == GONE_SILENT;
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
                  "start a server that is patched with --patch live; run this beside it, as "
                  "its user, and with its PATCH_EXECUTOR_CONTROL if it has one",
                  "no live process%s",
                  control->fd < 0 ? ": the control folder does not exist" : "");
    }
    error_in_file(error, control->path);
}

Presence check_presence(const Processes *processes, const ControlFolder *control,
                        const CaptureOptions *options, Error *error) {
    AUTO_ARENA arena = {0};
    Ranks present = {0};
    size_t live = 0, have_called = 0;
    VEC_EACH (process, processes->all) {
        const ProcessStatus *status = &(*process)->status;
        if (!process_is_live(*process)) {
            continue;
        }
        live++;
        have_called += status->steps > 0;
        if (is_candidate(options, status)) {
            VEC_PUSH(&arena, present.numbers, status->rank);
        }
    }
    if (!live) {
        explain_no_live_process(processes, control, error);
        return PRESENCE_ABSENT;
    }
    if (!present.numbers.count && takes_only_workers(options)) {
        error_set(error, "use `watch`, or choose a process with --pid; " LIST_THEM,
                  "no live process is a worker, and capture takes only those");
        // A scheduler that runs the model itself becomes a worker within its first call.
        return PRESENCE_MAYBE_ABSENT;
    }
    if (!present.numbers.count) {
        error_set(error, LIST_THEM ", with the pid that it sees itself",
                  "no live process has pid %lld", (long long)options->pid);
        return PRESENCE_ABSENT;
    }
    ranks_normalize(&present);
    Ranks absent = ranks_without(&arena, options->ranks, present);
    if (!absent.numbers.count) {
        return PRESENCE_ALL;
    }
    bool several = absent.numbers.count > 1;
    error_set(error, "choose among those with --ranks; " LIST_THEM, "%s %s %s absent: %s %s",
              several ? "ranks" : "rank", ranks_format(&arena, absent), several ? "are" : "is",
              options->pid == NO_NUMBER ? "the live ranks are" : "that pid has rank",
              ranks_format(&arena, present));
    if (!have_called) {
        error_prefix(error, "no process has made a call, and so far ");
        error_help(error,
                   "send the server requests: a process may learn its rank at its first step");
        return PRESENCE_UNKNOWN;
    }
    return have_called < live ? PRESENCE_MAYBE_ABSENT : PRESENCE_ABSENT;
}
