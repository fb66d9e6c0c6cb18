/*
 * Gets a running server to record a trace. The two sides share only files: this one writes
 * request.json, and polls the status.json in which each server process answers. Each process that
 * is asked is a member of the attempt, and its answer goes through the states of AnswerState.
 *
 * With `--ranks 0,1 --steps 5`, where a step is one call of the server's patched function:
 *
 *   time     request.json                 rank 0                  rank 1
 *   0.00 s   ranks 0 and 1, 5 steps       silent                  silent
 *   0.05 s                                timing                  timing
 *   0.25 s                                ready, next call 1041   ready, next call 1042
 *   0.26 s   both start at call 1042      waiting                 starting
 *   0.30 s                                starting, recording     recording
 *   0.50 s                                writing                 writing
 *   1.20 s                                done                    done
 *   1.22 s   deleted
 *
 * A member that is ready holds back its next call until the request gives it a start, so that all
 * ranks record the same steps. The request is also rewritten twice a second, as a heartbeat: if
 * this program is killed, the servers drop the request by themselves.
 *
 * attempt_run has the phases, and poll_until_over the loop. Every wait is bounded: for a first step
 * by --timeout, and after that by member_is_lost. On the first failure or Ctrl-C the request says
 * `finish`, so that what the other members have recorded is still written. A failed attempt is not
 * repeated, since each one stalls the server.
 *
 * A watch needs no agreement: each member samples itself from when it sees the request. Once the
 * time is up the request says `finish`, which also ends the watch of a process that came late.
 */
#include "capture/attempt.h"

#include "base/clock.h"
#include "capture/member.h"
#include "capture/request.h"

#include <stdio.h>

enum {
    FAST_POLL_MS = 5, ///< Until the starts are given, as the servers stall meanwhile.
    POLL_MS = 25,
    WATCH_POLL_MS = 100, ///< Nothing waits for us, and the server may need the core.
};

static const double HEARTBEAT_SECONDS = 0.5;
static const double WITHDRAWAL_SECONDS = 0.5;
static const double SECONDS_UNTIL_OVERDUE_NOTICE = 0.5;
/** Servers drop a request whose heartbeat has stopped for twice as long as this. */
static const double LONGEST_HEARTBEAT_GAP_SECONDS = 5;

/** Keeps the first cause as the error. Later ones mostly follow from it. */
static void fail(Attempt *attempt, const Error *cause) {
    if (!attempt->failed) {
        *attempt->error = *cause;
        attempt->failed = true;
    }
}

/** Waits until each chosen rank has a process: one may learn its rank only at its first call. */
static bool wait_for_presence(Attempt *attempt, Error *error) {
    double last_unknown_at = attempt->began_at;
    for (;;) {
        Presence presence =
            check_presence(attempt->processes, attempt->control, attempt->options, error);
        double now = clock_now();
        if (presence == PRESENCE_ALL) {
            return true;
        }
        if (presence == PRESENCE_UNKNOWN) {
            last_unknown_at = now;
        }
        if (presence == PRESENCE_ABSENT || now > last_unknown_at + STATUS_DELAY_SECONDS ||
            now > attempt->began_at + attempt->options->timeout ||
            attempt->options->callbacks.interruptions()) {
            return false;
        }
        attempt->options->callbacks.show_progress(
            "waiting for a first call, which tells the ranks");
        clock_sleep_ms(POLL_MS);
        if (!processes_refresh(attempt->processes, attempt->control, error)) {
            return false;
        }
    }
}

/** Both sides change together, and the helpers of earlier versions can crash a server. */
static bool check_versions(const Attempt *attempt, Error *error) {
    VEC_EACH (process, attempt->processes->all) {
        if (process_is_live(*process) && options_choose(attempt->options, &(*process)->status) &&
            !process_check_version(*process, error)) {
            return false;
        }
    }
    return true;
}

static Strings copy_strings(Arena *arena, Strings texts) {
    Strings copies = {0};
    VEC_EACH (text, texts) {
        VEC_PUSH(arena, copies, str_copy(arena, str(*text)));
    }
    return copies;
}

/**
 * For each member that has just become done: copies its answer, which the next poll would free, and
 * moves its trace out of the process's folder.
 */
static void take_results(Attempt *attempt) {
    VEC_EACH (member, attempt->members) {
        if (member->state != STATE_DONE || member->result.state == STATE_DONE) {
            continue;
        }
        const Answer *answer = &member->process->status.answer;
        member->result = (Answer){
            .state = STATE_DONE,
            .first = answer->first,
            .last = answer->last,
            .recorded = answer->recorded,
            .pause = answer->pause,
            .attached = answer->attached,
            .notes = copy_strings(attempt->arena, answer->notes),
        };
        attempt->last_result_at = clock_now();
        Error cause;
        if (!kept_take(attempt->arena, attempt->control, member->process, attempt->options->watch,
                       &member->kept, &cause)) {
            member->kept = (KeptResult){0};
            fail(attempt, &cause);
        }
    }
}

/** Whether the member gave up only because it was told to finish. */
static bool was_told_to_finish(const Attempt *attempt, const Member *member) {
    return attempt->request.finish && member_failed_with(member, "no-step");
}

static void check_for_failures(Attempt *attempt) {
    Error cause;
    if (members_held_too_long(attempt->members, &cause)) {
        fail(attempt, &cause);
    }
    VEC_EACH (member, attempt->members) {
        if (member_is_needed(attempt->members, member) && !was_told_to_finish(attempt, member) &&
            member_is_lost(member, attempt->options, &cause)) {
            fail(attempt, &cause);
        }
    }
}

/** Says at once what keeps a recording from stopping, since the user may have to act on it. */
static void report_overdue_stops(Attempt *attempt) {
    VEC_EACH (member, attempt->members) {
        if (!member->chosen || member->is_overdue_reported || !member->overdue_since ||
            clock_now() < member->overdue_since + SECONDS_UNTIL_OVERDUE_NOTICE) {
            continue;
        }
        member->is_overdue_reported = true;
        attempt->options->callbacks.print_notice(format(
            attempt->arena, "%s waits for %s", process_describe(attempt->arena, member->process),
            member->process->status.answer.waits_for));
    }
}

/** Whether the member may still give a trace that the capture needs. */
static bool is_worth_waiting_for(const Attempt *attempt, const Member *member) {
    double now = clock_now();
    if (member_is_profiling(member)) {
        return !member_is_lost(member, attempt->options, IGNORE_ERROR);
    }
    if (!member_is_pending(member) || !member_is_needed(attempt->members, member)) {
        return false;
    }
    if (attempt->request.finish) {
        // One that has its start may be recording, though its status does not say so yet.
        bool has_start = member->group > 0 || attempt->options->watch;
        return has_start && now < attempt->finish_asked_at + STATUS_DELAY_SECONDS;
    }
    if (attempt->options->watch) {
        return true;
    }
    // A data-parallel replica may never get a batch, and its rank has a trace already.
    const ProcessStatus *status = &member->process->status;
    bool is_idle_replica = status->idle && members_have_result(attempt->members, status->rank);
    if (is_idle_replica && now > attempt->last_result_at + STATUS_DELAY_SECONDS) {
        return false;
    }
    return now < attempt->began_at + attempt->options->timeout;
}

/** A process that both schedules and runs the model is a scheduler until it first does the latter.
 */
static bool may_become_worker(const Member *member) {
    return member->has_answered && member_is_pending(member) &&
           same(member->process->status.role, "scheduler");
}

static bool is_over(const Attempt *attempt) {
    bool has_chosen = false, may_have_later = false;
    VEC_EACH (member, attempt->members) {
        if (is_worth_waiting_for(attempt, member)) {
            return false;
        }
        has_chosen |= member->chosen;
        may_have_later |= may_become_worker(member);
    }
    return has_chosen || !may_have_later || attempt->request.finish ||
           clock_now() > attempt->began_at + attempt->options->timeout;
}

static bool must_finish(const Attempt *attempt) {
    const CaptureOptions *options = attempt->options;
    bool is_time_up =
        options->watch && clock_now() > attempt->asked_at + options->seconds + STATUS_DELAY_SECONDS;
    return is_time_up || attempt->failed || options->callbacks.interruptions();
}

/**
 * Rewrites the request if it has new starts, must end the timing, must say `finish`, or is due a
 * heartbeat. False if the servers cannot be reached.
 */
static bool update_request(Attempt *attempt) {
    Request *request = &attempt->request;
    double now = clock_now();
    bool has_new_starts = false;
    bool is_due = now >= attempt->published_at + HEARTBEAT_SECONDS;
    if (!request->finish && must_finish(attempt)) {
        request->finish = is_due = true;
        attempt->finish_asked_at = now;
    } else if (!request->finish) {
        has_new_starts = members_assign_starts(attempt->arena, attempt->members, request);
    }
    if (request->timing && members_hold_a_call(attempt->members)) {
        request->timing = 0;
        is_due = true;
    }
    if (!is_due && !has_new_starts) {
        return true;
    }
    Error cause;
    if (request_publish(request, attempt->control, &cause)) {
        attempt->published_at = now;
        return true;
    }
    // A trace that is being written may fill the disk for a moment, and a heartbeat can wait.
    if (!has_new_starts && now < attempt->published_at + LONGEST_HEARTBEAT_GAP_SECONDS) {
        return true;
    }
    fail(attempt, &cause);
    return false;
}

/** Shows what the slowest member is doing. This relies on the order of AnswerState. */
static void show_progress(const Attempt *attempt) {
    static const char *const ACTIVITIES[] = {
        [STATE_SILENT] = "asking",
        [STATE_TIMING] = "timing steps",
        [STATE_READY] = "agreeing on a step",
        [STATE_WAITING] = "waiting for a step",
        [STATE_PAUSED] = "waiting for more steps",
        [STATE_STARTING] = "starting the profiler",
        [STATE_RECORDING] = "recording",
        [STATE_WRITING] = "writing the trace",
        [STATE_DONE] = "done",
        [STATE_FAILED] = "failed",
    };
    AnswerState slowest = STATE_WRITING;
    size_t needed = 0, done = 0;
    VEC_EACH (member, attempt->members) {
        if (member_is_needed(attempt->members, member)) {
            needed++;
            done += member->state == STATE_DONE;
            slowest = member->state < slowest ? member->state : slowest;
        }
    }
    char line[100];
    double seconds = clock_now() - attempt->began_at;
    if (attempt->options->watch && slowest == STATE_RECORDING) {
        snprintf(line, sizeof line, "watching: %.0f of %g s", seconds, attempt->options->seconds);
    } else {
        snprintf(line, sizeof line, "%s: %zu of %zu done, %.0f s", ACTIVITIES[slowest], done,
                 needed, seconds);
    }
    attempt->options->callbacks.show_progress(line);
}

static long poll_ms(const Attempt *attempt) {
    if (attempt->options->watch) {
        return WATCH_POLL_MS;
    }
    return attempt->request.starts.count ? POLL_MS : FAST_POLL_MS;
}

/** Polls until the attempt is over, or has to be given up. */
static void poll_until_over(Attempt *attempt) {
    for (;;) {
        Error cause;
        if (!processes_refresh(attempt->processes, attempt->control, &cause)) {
            fail(attempt, &cause);
            return;
        }
        members_update(attempt->arena, &attempt->members, attempt->processes, &attempt->request);
        take_results(attempt);
        if (attempt->options->watch) {
            gpus_update(&attempt->gpus, attempt->members, &attempt->request.devices);
        }
        report_overdue_stops(attempt);
        check_for_failures(attempt);
        if (attempt->options->callbacks.interruptions() > 1) {
            error_set(&cause, "interrupt only once to keep what has been recorded",
                      "interrupted twice: the request is withdrawn");
            fail(attempt, &cause);
            return;
        }
        if (!update_request(attempt) || is_over(attempt)) {
            return;
        }
        show_progress(attempt);
        clock_sleep_ms(poll_ms(attempt));
    }
}

/** A member without a trace is a failure, unless a replica has given one for its rank. */
static void explain_missing_trace(Attempt *attempt, const Member *member) {
    Arena *arena = attempt->arena;
    const ProcessStatus *status = &member->process->status;
    const char *who = process_describe(arena, member->process);
    Error cause;
    bool is_watch = attempt->options->watch;
    if (is_watch && attempt->options->callbacks.interruptions()) {
        error_set(&cause, "let the watch run for longer", "interrupted before %s answered", who);
        fail(attempt, &cause);
    } else if (!is_watch && members_have_result(attempt->members, status->rank)) {
        VEC_PUSH(arena, *attempt->notes,
                 format(arena, "%s %s; the rank's trace is from another process", who,
                        status->idle ? "was idle, and recorded nothing" : "recorded nothing"));
    } else if (attempt->options->callbacks.interruptions()) {
        error_set(&cause, "send the server requests, and let capture wait for them",
                  "interrupted before %s recorded a step", who);
        fail(attempt, &cause);
    } else {
        member_explain_delay(attempt->members, member, attempt->options, &cause);
        fail(attempt, &cause);
    }
}

/** Fails the attempt unless each chosen rank has a trace. */
static void check_all_ranks_recorded(Attempt *attempt) {
    size_t done = 0;
    VEC_EACH (member, attempt->members) {
        if (member->state == STATE_DONE) {
            done++;
        } else if (member_is_needed(attempt->members, member)) {
            explain_missing_trace(attempt, member);
        }
    }
    // A process that was chosen may since have learnt that it has another rank.
    bool complete = done > 0;
    VEC_EACH (rank, attempt->options->ranks.numbers) {
        complete &= members_have_result(attempt->members, *rank);
    }
    if (!complete) {
        Error cause;
        if (check_presence(attempt->processes, attempt->control, attempt->options, &cause) ==
            PRESENCE_ALL) {
            error_set(&cause, "try again", "the live processes changed during the recording");
        }
        fail(attempt, &cause);
    }
}

/** Whether a member has taken our request, and could still begin to record. */
static bool is_any_armed(const Attempt *attempt) {
    VEC_EACH (member, attempt->members) {
        const Answer *answer = &member->process->status.answer;
        if (member->process->alive && same(answer->id, attempt->request.id) &&
            answer->state <= STATE_PAUSED) {
            return true;
        }
    }
    return false;
}

/** Until a server sees that the request is gone, its next step could start a recording. */
static void await_withdrawal(const Attempt *attempt) {
    double deadline = clock_now() + WITHDRAWAL_SECONDS;
    while (is_any_armed(attempt) && clock_now() < deadline) {
        clock_sleep_ms(POLL_MS);
        if (!processes_refresh(attempt->processes, attempt->control, IGNORE_ERROR)) {
            return;
        }
    }
}

bool attempt_run(Attempt *attempt, Error *error) {
    attempt->began_at = clock_now();
    if (!wait_for_presence(attempt, error) || !check_versions(attempt, error)) {
        return false;
    }
    attempt->error = error;
    attempt->request = request_new(attempt->options);
    attempt->asked_at = attempt->published_at = clock_now();
    members_update(attempt->arena, &attempt->members, attempt->processes, &attempt->request);
    if (!request_publish(&attempt->request, attempt->control, error)) {
        return false;
    }
    attempt->gpus.arena = attempt->arena;
    poll_until_over(attempt);
    gpus_stop(&attempt->gpus);
    if (attempt->gpus.why_unknown) {
        VEC_PUSH(
            attempt->arena, *attempt->notes,
            format(attempt->arena, "nothing is known of the GPUs: %s", attempt->gpus.why_unknown));
    }
    request_withdraw(attempt->control);
    if (!attempt->failed) {
        check_all_ranks_recorded(attempt);
    }
    await_withdrawal(attempt);
    return !attempt->failed;
}
