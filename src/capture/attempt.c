/*
 * One attempt is one request. Each round of it reads the statuses, takes finished results, gives
 * out starts, and decides whether to go on. It ends when no member is at work and none is worth
 * waiting for. Every wait is bounded: for a first step by the timeout, and for a member at work by
 * cause_of_loss.
 *
 * After the first failure or interruption, the request says `finish`, so that what the other
 * members have recorded is still written.
 */
#include "capture/attempt.h"

#include "base/clock.h"
#include "capture/member.h"
#include "capture/request.h"

#include <stdio.h>

enum {
    FAST_POLL_MS = 5, ///< Servers are holding a call meanwhile.
    POLL_MS = 25,
};

static const double HEARTBEAT_SECONDS = 0.5;
static const double WITHDRAWAL_SECONDS = 0.5;
static const double SECONDS_UNTIL_OVERDUE_NOTICE = 0.5;
/** Half of the time after which servers take a request without beats for withdrawn. */
static const double LONGEST_HEARTBEAT_GAP_SECONDS = 5;

typedef struct {
    Recording *recording;
    Request request;
    double began_at; ///< When the timeout began to run, which is before the request.
    double published_at, finish_asked_at, last_result_at;
    bool failed; ///< `error` has the first cause.
    Error *error;
} Attempt;

/** Keeps the first cause as the error. Later ones mostly follow from it. */
static void fail(Attempt *attempt, const Error *cause) {
    if (!attempt->failed) {
        *attempt->error = *cause;
        attempt->failed = true;
    }
}

static Strings copy_strings(Arena *arena, Strings texts) {
    Strings copies = {0};
    VEC_EACH (text, texts) {
        VEC_PUSH(arena, copies, str_copy(arena, str(*text)));
    }
    return copies;
}

static void take_results(Attempt *attempt) {
    Recording *recording = attempt->recording;
    VEC_EACH (member, recording->members) {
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
            .notes = copy_strings(recording->arena, answer->notes),
        };
        attempt->last_result_at = clock_now();
        Error cause;
        if (!kept_take(recording->arena, recording->control, member->process, &member->kept,
                       &cause)) {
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
    const Recording *recording = attempt->recording;
    Error cause;
    if (members_held_too_long(recording->members, &cause)) {
        fail(attempt, &cause);
    }
    VEC_EACH (member, recording->members) {
        if (member_is_needed(recording->members, member) && !was_told_to_finish(attempt, member) &&
            member_is_lost(member, recording->wish, recording->timeout, &cause)) {
            fail(attempt, &cause);
        }
    }
}

/** The user may have to act, so this does not wait for the end. */
static void report_overdue_stops(Recording *recording) {
    VEC_EACH (member, recording->members) {
        if (!member->chosen || member->is_overdue_reported || !member->overdue_since ||
            clock_now() < member->overdue_since + SECONDS_UNTIL_OVERDUE_NOTICE) {
            continue;
        }
        member->is_overdue_reported = true;
        recording->callbacks.print_notice(
            format(recording->arena, "%s waits for %s",
                   process_describe(recording->arena, member->process),
                   member->process->status.answer.waits_for));
    }
}

static bool is_worth_waiting_for(const Attempt *attempt, const Member *member) {
    const Recording *recording = attempt->recording;
    double now = clock_now();
    if (member_is_profiling(member)) {
        return !member_is_lost(member, recording->wish, recording->timeout, IGNORE_ERROR);
    }
    if (!member_is_pending(member) || !member_is_needed(recording->members, member)) {
        return false;
    }
    if (attempt->request.finish) {
        // One that has its start may be recording, though its status does not say so yet.
        return member->group && now < attempt->finish_asked_at + STATUS_DELAY_SECONDS;
    }
    const ProcessStatus *status = &member->process->status;
    bool is_idle_replica = status->idle && members_have_result(recording->members, status->rank);
    if (is_idle_replica && now > attempt->last_result_at + STATUS_DELAY_SECONDS) {
        return false;
    }
    return now < attempt->began_at + recording->timeout;
}

static bool is_over(const Attempt *attempt) {
    VEC_EACH (member, attempt->recording->members) {
        if (is_worth_waiting_for(attempt, member)) {
            return false;
        }
    }
    return true;
}

/** Gives out starts or asks to finish, and keeps the beat. False if the servers cannot be told. */
static bool update_request(Attempt *attempt) {
    Recording *recording = attempt->recording;
    Request *request = &attempt->request;
    double now = clock_now();
    bool has_new_starts = false;
    bool is_due = now >= attempt->published_at + HEARTBEAT_SECONDS;
    if (!request->finish && (attempt->failed || recording->callbacks.interruptions())) {
        request->finish = is_due = true;
        attempt->finish_asked_at = now;
    } else if (!request->finish) {
        has_new_starts = members_assign_starts(recording->arena, recording->members, request);
    }
    if (!is_due && !has_new_starts) {
        return true;
    }
    Error cause;
    if (request_publish(request, recording->control, &cause)) {
        attempt->published_at = now;
        return true;
    }
    // A trace that is being written may fill the disk for a moment, and a beat can wait.
    if (!has_new_starts && now < attempt->published_at + LONGEST_HEARTBEAT_GAP_SECONDS) {
        return true;
    }
    fail(attempt, &cause);
    return false;
}

static void show_progress(const Attempt *attempt) {
    static const char *const ACTIVITIES[] = {
        [STATE_SILENT] = "asking",
        [STATE_READY] = "agreeing on a step",
        [STATE_WAITING] = "waiting for a step",
        [STATE_RECORDING] = "recording",
        [STATE_WRITING] = "writing the trace",
        [STATE_DONE] = "done",
        [STATE_FAILED] = "failed",
    };
    const Recording *recording = attempt->recording;
    AnswerState slowest = STATE_WRITING;
    size_t needed = 0, done = 0;
    VEC_EACH (member, recording->members) {
        if (member_is_needed(recording->members, member)) {
            needed++;
            done += member->state == STATE_DONE;
            slowest = member->state < slowest ? member->state : slowest;
        }
    }
    char line[100];
    snprintf(line, sizeof line, "%s: %zu of %zu done, %.0f s", ACTIVITIES[slowest], done, needed,
             clock_now() - attempt->began_at);
    recording->callbacks.show_progress(line);
}

/** Polls until the attempt is over, or has to be given up. */
static void poll_until_over(Attempt *attempt) {
    Recording *recording = attempt->recording;
    for (;;) {
        Error cause;
        if (!processes_refresh(recording->processes, recording->control, &cause)) {
            fail(attempt, &cause);
            return;
        }
        members_update(recording->arena, &recording->members, recording->processes,
                       &attempt->request);
        take_results(attempt);
        report_overdue_stops(recording);
        check_for_failures(attempt);
        if (recording->callbacks.interruptions() > 1) {
            error_set(&cause, "interrupt only once to keep what has been recorded",
                      "interrupted twice: the request is withdrawn");
            fail(attempt, &cause);
            return;
        }
        if (!update_request(attempt) || is_over(attempt)) {
            return;
        }
        show_progress(attempt);
        clock_sleep_ms(attempt->request.starts.count ? POLL_MS : FAST_POLL_MS);
    }
}

/** A member without a trace is a failure, unless a replica has given one for its rank. */
static void explain_missing_trace(Attempt *attempt, const Member *member) {
    Recording *recording = attempt->recording;
    Arena *arena = recording->arena;
    const ProcessStatus *status = &member->process->status;
    const char *who = process_describe(arena, member->process);
    Error cause;
    if (members_have_result(recording->members, status->rank)) {
        VEC_PUSH(arena, *recording->notes,
                 format(arena, "%s %s; the rank's trace is from another process", who,
                        status->idle ? "was idle, and recorded nothing" : "recorded nothing"));
    } else if (recording->callbacks.interruptions()) {
        error_set(&cause, "send the server requests, and let capture wait for them",
                  "interrupted before %s recorded a step", who);
        fail(attempt, &cause);
    } else {
        member_explain_delay(recording->members, member, recording->wish, recording->timeout,
                             &cause);
        fail(attempt, &cause);
    }
}

/** After an attempt that nothing has failed yet: fails it unless each chosen rank has a trace. */
static void check_all_ranks_recorded(Attempt *attempt) {
    const Recording *recording = attempt->recording;
    size_t done = 0;
    VEC_EACH (member, recording->members) {
        if (member->state == STATE_DONE) {
            done++;
        } else if (member_is_needed(recording->members, member)) {
            explain_missing_trace(attempt, member);
        }
    }
    // A process that was chosen may since have learnt that it has another rank.
    bool complete = done > 0;
    VEC_EACH (rank, recording->wish->ranks.numbers) {
        complete &= members_have_result(recording->members, *rank);
    }
    if (!complete) {
        Error cause;
        if (check_presence(recording->processes, recording->control, recording->wish, &cause) ==
            PRESENCE_ALL) {
            error_set(&cause, "capture again", "the live processes changed during the capture");
        }
        fail(attempt, &cause);
    }
}

static bool is_any_armed(const Attempt *attempt) {
    VEC_EACH (member, attempt->recording->members) {
        const Answer *answer = &member->process->status.answer;
        if (member->process->alive && same(answer->id, attempt->request.id) &&
            (answer->state == STATE_READY || answer->state == STATE_WAITING)) {
            return true;
        }
    }
    return false;
}

/** Until a server has seen that the request is gone, its next step would still start a recording.
 */
static void await_withdrawal(const Attempt *attempt) {
    const Recording *recording = attempt->recording;
    double deadline = clock_now() + WITHDRAWAL_SECONDS;
    while (is_any_armed(attempt) && clock_now() < deadline) {
        clock_sleep_ms(POLL_MS);
        if (!processes_refresh(recording->processes, recording->control, IGNORE_ERROR)) {
            return;
        }
    }
}

/** Makes a request, follows it and withdraws it. The timeout runs from `began`. */
static bool attempt_run(Recording *recording, double began_at, Error *error) {
    Attempt attempt = {
        .recording = recording,
        .request = request_new(recording->wish),
        .began_at = began_at,
        .published_at = clock_now(),
        .error = error,
    };
    members_update(recording->arena, &recording->members, recording->processes, &attempt.request);
    if (!request_publish(&attempt.request, recording->control, error)) {
        return false;
    }
    poll_until_over(&attempt);
    request_withdraw(recording->control);
    if (!attempt.failed) {
        check_all_ranks_recorded(&attempt);
    }
    await_withdrawal(&attempt);
    return !attempt.failed;
}

static bool wait_for_presence(Recording *recording, double began_at, Error *error) {
    double unknown_until = began_at;
    for (;;) {
        Presence presence =
            check_presence(recording->processes, recording->control, recording->wish, error);
        double now = clock_now();
        if (presence == PRESENCE_ALL) {
            return true;
        }
        if (presence == PRESENCE_UNKNOWN) {
            unknown_until = now;
        }
        if (presence == PRESENCE_ABSENT || now > unknown_until + STATUS_DELAY_SECONDS ||
            now > began_at + recording->timeout || recording->callbacks.interruptions()) {
            return false;
        }
        recording->callbacks.show_progress("waiting for a first call, which tells the ranks");
        clock_sleep_ms(POLL_MS);
        if (!processes_refresh(recording->processes, recording->control, error)) {
            return false;
        }
    }
}

bool recording_run(Recording *recording, Error *error) {
    double began_at = clock_now();
    // There is no second attempt, since each one holds the servers' calls.
    return wait_for_presence(recording, began_at, error) && attempt_run(recording, began_at, error);
}
