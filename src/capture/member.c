/*
 * Reads from the members' statuses where they can start together, and why one gave no trace.
 *
 * Ranks must record the same steps, but no collective can be added to a running server. So each
 * member that is ready holds back its next call, and reports that call's number:
 *
 *   rank 0: 1041    rank 1: 1042    a data-parallel replica: 97
 *
 * Members with close numbers are taken to step together, and form a group. All of a group start at
 * its largest number, which none can have passed: here 1042 for the ranks, and 97 for the replica.
 */
#include "capture/member.h"

#include "base/clock.h"

#include <stdlib.h>

#define SEE_LOG "look at that server's log, and try again"

enum {
    /** In calls. Ranks that step together are never further apart; replicas mostly are. */
    WIDEST_GROUP = 32,
    /** A `problem` may be with an earlier request, until the process has looked at ours. */
    SECONDS_TO_SEE_A_REQUEST = 2,
    /** Beyond --seconds, at which the server itself ends the recording. */
    SECONDS_TO_STOP = 120,
};

/** Leaves time to withdraw the request, so that no process stalls for more than 2 seconds. */
static const double LONGEST_HOLD_SECONDS = 1.5;

/** How long a job that has only just started is held, so that its last ranks can answer. */
static const double STARTING_JOB_SECONDS = 1;

/** A member that turns out not to be a worker stays `ready`, but holds back no call. */
static bool is_ready(const Member *member) {
    return member->chosen && member->state == STATE_READY;
}

static void member_update(Member *member, const Request *request) {
    const ProcessStatus *status = &member->process->status;
    const Answer *answer = &status->answer;
    if (member->state == STATE_DONE) {
        return;
    }
    AnswerState state = same(answer->id, request->id) ? answer->state : STATE_SILENT;
    bool is_watch = request->options->watch;
    if (is_watch && state == STATE_TIMING) {
        state = STATE_RECORDING; // Timing steps is all that a watch records.
    }
    if (state != member->state) {
        member->state = state;
        member->state_since = clock_now();
    }
    // The recording may be for an earlier request, and keep the process from answering ours.
    if (answer->state != STATE_RECORDING || !answer->waits_for[0]) {
        member->overdue_since = 0;
    } else if (!member->overdue_since) {
        member->overdue_since = clock_now();
    }
    bool has_recorded = !is_watch && state > STATE_WAITING && state != STATE_FAILED;
    // A process may learn its rank and role only with its first call, so this can change.
    member->chosen = options_choose(request->options, status);
    member->has_answered |= state != STATE_SILENT;
    member->has_called |= status->steps > 0 || answer->next > 0 || has_recorded;
    if (is_ready(member) && member->has_called && !member->held_since) {
        member->held_since = clock_now();
    }
}

bool members_include(Members members, const Process *process) {
    VEC_EACH (member, members) {
        if (member->process == process) {
            return true;
        }
    }
    return false;
}

void members_update(Arena *arena, Members *members, const Processes *processes,
                    const Request *request) {
    VEC_EACH (process, processes->all) {
        if (process_is_live(*process) && !members_include(*members, *process)) {
            VEC_PUSH(arena, *members,
                     (Member){.process = *process,
                              .state_since = clock_now(),
                              .steps_when_asked = (*process)->status.steps});
        }
    }
    VEC_EACH (member, *members) {
        member_update(member, request);
    }
}

static bool has_left(const Member *member) {
    return !member->process->alive || member_failed_with(member, "no-step");
}

bool member_is_needed(Members members, const Member *member) {
    if (!member->chosen || member->has_called) {
        return member->chosen;
    }
    // It has made no call, so another process may be the one that does this rank's work.
    VEC_EACH (other, members) {
        bool is_replica = other != member && other->chosen &&
                          other->process->status.rank == member->process->status.rank;
        if (is_replica && (other->has_called || (has_left(member) && !has_left(other)))) {
            return false;
        }
    }
    return true;
}

bool member_is_profiling(const Member *member) {
    return member->process->alive && member->state > STATE_WAITING && member->state < STATE_DONE;
}

bool member_is_pending(const Member *member) {
    bool has_dropped_request = member->state == STATE_SILENT && member->has_answered;
    return member->process->alive && member->state <= STATE_WAITING && !has_dropped_request;
}

bool member_failed_with(const Member *member, const char *cause) {
    return member->state == STATE_FAILED && same(member->process->status.answer.cause, cause);
}

bool members_hold_a_call(Members members) {
    VEC_EACH (member, members) {
        if (member->held_since) {
            return true;
        }
    }
    return false;
}

bool members_have_result(Members members, int64_t rank) {
    VEC_EACH (member, members) {
        if (member->state == STATE_DONE && member->process->status.rank == rank) {
            return true;
        }
    }
    return false;
}

static int64_t next_call(const Member *member) {
    return member->process->status.answer.next;
}

static int compare_latest_first(const void *a, const void *b) {
    return COMPARE(next_call(*(Member *const *)b), next_call(*(Member *const *)a));
}

/**
 * Until a job's first call, its processes may not know their ranks, and some may not be there yet.
 * So the starts wait for that call, which is held, and then a moment for those that are missing.
 */
static bool can_agree(Members members, const CaptureOptions *options) {
    const Member *first_held = NULL;
    int64_t ready = 0;
    bool lacks_answer = false;
    VEC_EACH (member, members) {
        if (!is_ready(member)) {
            if (member_is_needed(members, member)) {
                return false;
            }
            lacks_answer |= member->chosen && member_is_pending(member);
            continue;
        }
        ready++;
        if (member->held_since && (!first_held || member->held_since < first_held->held_since)) {
            first_held = member;
        }
    }
    if (!first_held) {
        return false;
    }
    bool lacks_rank = options->ranks.all && options->pid == NO_NUMBER &&
                      ready < first_held->process->status.world;
    return next_call(first_held) > WIDEST_GROUP || !(lacks_answer || lacks_rank) ||
           clock_now() > first_held->held_since + STARTING_JOB_SECONDS;
}

/** A member whose group `member` can join: close to it, with a start not yet passed. Or NULL. */
static const Member *find_group_member(Members members, const Member *member) {
    VEC_EACH (other, members) {
        if (other->group && next_call(member) <= other->start &&
            next_call(member) >= next_call(other) - WIDEST_GROUP) {
            return other;
        }
    }
    return NULL;
}

bool members_assign_starts(Arena *arena, Members members, Request *request) {
    if (!request->starts.count && !can_agree(members, request->options)) {
        return false;
    }
    AUTO_ARENA scratch = {0};
    VEC(Member *) ready = {0};
    VEC_EACH (member, members) {
        if (is_ready(member) && !member->group) {
            VEC_PUSH(&scratch, ready, member);
        }
    }
    // In this order, the first of each group is the one with its largest number.
    VEC_SORT(ready, compare_latest_first);
    VEC_EACH (item, ready) {
        Member *member = *item;
        const Member *peer = find_group_member(members, member);
        member->start = peer ? peer->start : next_call(member);
        member->group = peer ? peer->group : request->starts.count + 1;
        VEC_PUSH(arena, request->starts,
                 (Start){.process_id = member->process->id, .call = member->start});
    }
    return ready.count > 0;
}

/** The first member of another rank that is done, and seems to step with this one; or NULL. */
static const Member *first_peer(Members members, const Member *member) {
    for (const Member *other = members.items; other != member; other++) {
        if (other->state == STATE_DONE && llabs(other->start - member->start) <= WIDEST_GROUP &&
            other->process->status.rank != member->process->status.rank) {
            return other;
        }
    }
    return NULL;
}

static const char *describe_steps(Arena *arena, const Member *member) {
    return format(arena, "%s has %lld to %lld", process_describe(arena, member->process),
                  (long long)member->result.first, (long long)member->result.last);
}

void members_note_different_steps(Arena *arena, Members members, Strings *notes) {
    VEC_EACH (member, members) {
        const Member *peer = member->state == STATE_DONE ? first_peer(members, member) : NULL;
        if (peer && (peer->result.first != member->result.first ||
                     peer->result.last != member->result.last)) {
            VEC_PUSH(arena, *notes,
                     format(arena, "the ranks recorded different steps: %s, but %s",
                            describe_steps(arena, peer), describe_steps(arena, member)));
        }
    }
}

static const char *help_for_failure(const ProcessStatus *status, const CaptureOptions *options) {
    const char *cause = status->answer.cause;
    bool is_refused = same(cause, "unsupported");
    if (options->watch) {
        return same(cause, "write") ? "make room in the control folder, or lower --seconds"
                                    : SEE_LOG;
    }
    if (is_refused && options->detach) {
        return "leave out --detach, and restart the server when its speed matters";
    }
    if (is_refused && options->lines) {
        return "leave out --lines";
    }
    static const struct {
        const char *cause, *help;
    } HELP[] = {
        {"late", "capture again when the machine, or the control folder's disk, is less busy"},
        {"busy", "stop the other profiler, or wait for it to end, and capture again"},
        {"no-stage", "leave out --stage, or patch with --set stage=EXPR and restart the server"},
        {"no-step", "capture while the server is running and has requests"},
        {"stop", "this trace is lost; look at that server's log, and capture again"},
        {"write", "make room in the control folder, or record less with --steps or --no-stacks"},
    };
    for (size_t i = 0; i < COUNT_OF(HELP); i++) {
        if (same(cause, HELP[i].cause)) {
            return HELP[i].help;
        }
    }
    return SEE_LOG;
}

static const char *describe_moment(AnswerState state) {
    switch (state) {
    case STATE_PAUSED:
    case STATE_STARTING:
    case STATE_RECORDING:
        return "while it was recording";
    case STATE_WRITING:
        return "while it was writing its trace";
    default:
        return "before it recorded a step";
    }
}

static void explain_gone(const Member *member, const char *who, Error *error) {
    const char *moment = describe_moment(member->state);
    switch (member->process->gone_reason) {
    case GONE_DIED:
        error_set(error, SEE_LOG, "%s died %s", who, moment);
        break;
    case GONE_SILENT:
        error_set(error, SEE_LOG, "%s stopped writing its status %s", who, moment);
        break;
    case GONE_UNREGISTERED:
        error_set(error, "try again: a process that is still running registers again",
                  "%s left the control folder %s: it exited, or its files there were deleted", who,
                  moment);
        break;
    }
}

bool member_is_lost(const Member *member, const CaptureOptions *options, Error *error) {
    AUTO_ARENA arena = {0};
    const ProcessStatus *status = &member->process->status;
    const Answer *answer = &status->answer;
    const char *who = process_describe(&arena, member->process);
    AnswerState state = member->state;
    double seconds = clock_now() - member->state_since;
    if (state == STATE_DONE) {
        return false;
    }
    if (state == STATE_FAILED) {
        error_set(error, help_for_failure(status, options), "%s: %s", who,
                  answer->message[0] ? answer->message : "it failed, and gave no reason");
    } else if (!member->process->alive) {
        explain_gone(member, who, error);
    } else if (state == STATE_SILENT && member->has_answered) {
        error_set(error, "try again; a request lapses if this program is suspended for 10 seconds",
                  "%s dropped the request", who);
    } else if (state == STATE_SILENT && status->problem && seconds > SECONDS_TO_SEE_A_REQUEST) {
        error_set(error, "run capture as the server's user, with the release that patched it",
                  "%s cannot read the request: %s", who, status->problem);
    } else if (state == STATE_RECORDING && member->overdue_since) {
        if (clock_now() < member->overdue_since + options->timeout) {
            return false;
        }
        error_set(error,
                  "the server will stop the profiler and drop this trace when that thread next "
                  "runs; keep sending requests until capture ends, or raise --timeout",
                  "%s has not stopped recording: for %.3g s it has waited for %s", who,
                  options->timeout, answer->waits_for);
    } else if (member_is_profiling(member) && state != STATE_WRITING &&
               seconds > options->seconds + SECONDS_TO_STOP) {
        // Its notes may tell why, such as that only its next call can stop this profiler.
        error_set(error, "send the server a request, and look at its log",
                  "%s has not stopped recording after %.0f s%s%s", who, seconds,
                  answer->notes.count ? ": " : "", strings_join(&arena, answer->notes, "; "));
    } else if (state == STATE_WRITING && seconds > LONGEST_WRITING_SECONDS) {
        error_set(error, SEE_LOG, "%s has not written its trace after %.0f s", who, seconds);
    } else {
        return false;
    }
    return true;
}

/** A needed member that has not answered, and so keeps all others from starting; or NULL. */
static const Member *find_silent(Members members) {
    VEC_EACH (member, members) {
        if (member->state < STATE_READY && member_is_needed(members, member)) {
            return member;
        }
    }
    return NULL;
}

static void explain_silence(Arena *arena, const Process *process, double seconds, Error *error) {
    const char *who = process_describe(arena, process);
    const Answer *earlier = &process->status.answer;
    if (process->status_error) {
        error_set(error, SEE_LOG, "the status of %s cannot be read: %s", who,
                  process->status_error);
    } else if (process->status.problem) {
        error_set(error, SEE_LOG, "%s cannot read the request: %s", who, process->status.problem);
    } else if (earlier->state == STATE_RECORDING) {
        error_set(error, "send the server a request, so that it can stop, and try again",
                  "%s is still recording for an earlier capture%s%s", who,
                  earlier->waits_for[0] ? ", and waits for " : "", earlier->waits_for);
    } else if (earlier->state == STATE_WRITING) {
        error_set(error, "try again when it has finished",
                  "%s is still writing the trace of an earlier capture", who);
    } else {
        error_set(error,
                  "see whether it is stopped or hangs, or leave it out with --ranks or --pid",
                  "%s did not answer within %.3g s", who, seconds);
    }
}

bool members_held_too_long(Members members, Error *error) {
    const Member *silent = find_silent(members);
    VEC_EACH (member, members) {
        bool is_held = member->state == STATE_READY && member->held_since && !member->group &&
                       clock_now() > member->held_since + LONGEST_HOLD_SECONDS;
        // The server's own limit is longer than ours, so it comes first only if we were suspended.
        bool gave_up = member_failed_with(member, "late") && !member->group;
        if (silent && (is_held || gave_up)) {
            AUTO_ARENA arena = {0};
            explain_silence(&arena, silent->process, LONGEST_HOLD_SECONDS, error);
            return true;
        }
    }
    return false;
}

void member_explain_delay(Members members, const Member *member, const CaptureOptions *options,
                          Error *error) {
    AUTO_ARENA arena = {0};
    double seconds = options->timeout;
    if (options->watch) {
        explain_silence(&arena, member->process, seconds, error);
        return;
    }
    const Member *silent = member->group ? NULL : find_silent(members);
    if (silent || member->process->status_error) {
        explain_silence(&arena, silent ? silent->process : member->process, seconds, error);
        return;
    }
    const ProcessStatus *status = &member->process->status;
    const char *who = process_describe(&arena, member->process);
    int64_t before = status->answer.next >= 0 ? status->answer.next : member->steps_when_asked;
    long long calls = status->steps - before;
    if (member->state == STATE_READY && member->group) {
        error_set(error, "raise --timeout", "%s did not take up its start within %.3g s", who,
                  seconds);
    } else if (calls <= 0) {
        error_set(error, "send the server requests while capture waits, or raise --timeout",
                  "no step within %.3g s: %s is idle", seconds, who);
        if (status->steps == 0) {
            const char *advice = options->callbacks.serving_advice(&arena, status->functions);
            error_help(error,
                       "send the server requests while capture waits; if it has had some, "
                       "they do not reach the function that `capture --list` shows%s%s",
                       advice ? ": " : "", advice ? advice : "");
        }
    } else if (status->steps <= member->start) {
        error_set(error, "send the server more requests, or choose this process alone with --pid",
                  "no step within %.3g s: %s has not reached step %lld, where its group starts",
                  seconds, who, (long long)member->start);
    } else if (options->stage) {
        error_set(error, "send requests that lead to such steps, or leave out --stage",
                  "no %s step within %.3g s: %s made %lld other calls", options->stage, seconds,
                  who, calls);
    } else {
        error_set(error, "send the server requests while capture waits, or raise --timeout",
                  "no step within %.3g s: %s made %lld calls, and began to record at none", seconds,
                  who, calls);
    }
}
