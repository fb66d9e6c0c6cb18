#include "capture/cause.h"

#include "base/clock.h"

#define SEE_LOG "look at that server's log, and capture again"

enum {
    /** A `problem` may be with an earlier request, until the process has looked at ours. */
    SECONDS_TO_SEE_A_REQUEST = 2,
    /** Beyond --seconds, at which the server itself ends the recording. */
    SECONDS_TO_STOP = 120,
};

/** With the time that the release takes, no process is held for more than 2 seconds. */
static const double LONGEST_HOLD_SECONDS = 1.5;

static const char *help_for(const Status *status, const Wish *wish) {
    const char *cause = status->answer.cause;
    if (same(cause, "unsupported") && wish->detach && !status->has_old_helper) {
        return "leave out --detach, and restart the server when its speed matters";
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
        {"unsupported", "patch the server again with this patch-executor, and restart it"},
    };
    for (size_t i = 0; i < COUNT_OF(HELP); i++) {
        if (same(cause, HELP[i].cause)) {
            return HELP[i].help;
        }
    }
    return SEE_LOG;
}

static const char *describe_moment(State state) {
    switch (state) {
    case STATE_RECORDING:
        return "while it was recording";
    case STATE_WRITING:
        return "while it was writing its trace";
    default:
        return "before it recorded a step";
    }
}

static void explain_fate(const Member *member, const char *who, Error *error) {
    const char *moment = describe_moment(member->state);
    switch (member->process->fate) {
    case FATE_DIED:
        error_set(error, SEE_LOG, "%s died %s", who, moment);
        break;
    case FATE_SILENT:
        error_set(error, SEE_LOG, "%s stopped writing its status %s", who, moment);
        break;
    case FATE_UNREGISTERED:
        error_set(error, "capture again: a process that is still running registers again",
                  "%s left the control folder %s: it exited, or its files there were deleted", who,
                  moment);
        break;
    }
}

bool cause_of_loss(const Member *member, const Wish *wish, double timeout, Error *error) {
    AUTO_ARENA arena = {0};
    const Status *status = &member->process->status;
    const Answer *answer = &status->answer;
    const char *who = process_describe(&arena, member->process);
    State state = member->state;
    double seconds = clock_now() - member->state_since;
    if (state == STATE_DONE) {
        return false;
    }
    if (state == STATE_FAILED) {
        error_set(error, help_for(status, wish), "%s: %s", who,
                  answer->message[0] ? answer->message : "it failed, and gave no reason");
    } else if (!member->process->alive) {
        explain_fate(member, who, error);
    } else if (state == STATE_SILENT && member->has_answered) {
        error_set(error, "capture again; a request lapses if capture is suspended for 10 seconds",
                  "%s dropped the request", who);
    } else if (state == STATE_SILENT && status->problem && seconds > SECONDS_TO_SEE_A_REQUEST) {
        error_set(error, "run capture as the server's user, with the release that patched it",
                  "%s cannot read the request: %s", who, status->problem);
    } else if (state == STATE_RECORDING && member->overdue_since) {
        if (clock_now() < member->overdue_since + timeout) {
            return false;
        }
        error_set(error,
                  "the server will stop the profiler and drop this trace when that thread next "
                  "runs; keep sending requests until capture ends, or raise --timeout",
                  "%s has not stopped recording: for %.3g s it has waited for %s", who, timeout,
                  answer->waits_for);
    } else if (state == STATE_RECORDING && seconds > wish->seconds + SECONDS_TO_STOP) {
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
        if (member->state == STATE_SILENT && member_is_needed(members, member)) {
            return member;
        }
    }
    return NULL;
}

static void explain_silence(Arena *arena, const Process *process, double seconds, Error *error) {
    const char *who = process_describe(arena, process);
    const Answer *earlier = &process->status.answer;
    if (process->damage) {
        error_set(error, SEE_LOG, "the status of %s cannot be read: %s", who, process->damage);
    } else if (process->status.problem) {
        error_set(error, SEE_LOG, "%s cannot read the request: %s", who, process->status.problem);
    } else if (earlier->state == STATE_RECORDING) {
        error_set(error, "send the server a request, so that it can stop, and capture again",
                  "%s is still recording for an earlier capture%s%s", who,
                  earlier->waits_for[0] ? ", and waits for " : "", earlier->waits_for);
    } else if (earlier->state == STATE_WRITING) {
        error_set(error, "capture again when it has finished",
                  "%s is still writing the trace of an earlier capture", who);
    } else {
        error_set(error,
                  "see whether it is stopped or hangs, or leave it out with --ranks or --pid",
                  "%s did not answer within %.3g s", who, seconds);
    }
}

bool cause_of_long_hold(Members members, Error *error) {
    const Member *silent = find_silent(members);
    VEC_EACH (member, members) {
        bool is_held = member->state == STATE_READY && member->has_called && !member->group &&
                       clock_now() > member->state_since + LONGEST_HOLD_SECONDS;
        // Ours is the shorter limit, unless this program was kept from running.
        bool gave_up = member_failed_with(member, "late") && !member->group;
        if (silent && (is_held || gave_up)) {
            AUTO_ARENA arena = {0};
            explain_silence(&arena, silent->process, LONGEST_HOLD_SECONDS, error);
            return true;
        }
    }
    return false;
}

void cause_of_delay(Members members, const Member *member, const Wish *wish, double seconds,
                    Error *error) {
    AUTO_ARENA arena = {0};
    const Member *silent = member->group ? NULL : find_silent(members);
    if (silent || member->process->damage) {
        explain_silence(&arena, silent ? silent->process : member->process, seconds, error);
        return;
    }
    const Status *status = &member->process->status;
    const char *who = process_describe(&arena, member->process);
    int64_t before = status->answer.next >= 0 ? status->answer.next : member->steps_when_asked;
    long long calls = status->steps - before;
    if (member->state == STATE_READY) {
        error_set(error, "raise --timeout", "%s did not take up its start within %.3g s", who,
                  seconds);
    } else if (calls <= 0) {
        error_set(error, "send the server requests while capture waits, or raise --timeout",
                  "no step within %.3g s: %s is idle", seconds, who);
        if (status->steps == 0) {
            const char *advice = wish->serving_advice(&arena, status->functions);
            error_help(error,
                       "send the server requests while capture waits; if it has had some, "
                       "they do not reach the function that `capture --list` shows%s%s",
                       advice ? ": " : "", advice ? advice : "");
        }
    } else if (status->steps <= member->start) {
        error_set(error, "send the server more requests, or choose this process alone with --pid",
                  "no step within %.3g s: %s has not reached step %lld, where its group starts",
                  seconds, who, (long long)member->start);
    } else if (wish->stage) {
        error_set(error, "send requests that lead to such steps, or leave out --stage",
                  "no %s step within %.3g s: %s made %lld other calls", wish->stage, seconds, who,
                  calls);
    } else {
        error_set(error, "send the server requests while capture waits, or raise --timeout",
                  "no step within %.3g s: %s made %lld calls, and began to record at none", seconds,
                  who, calls);
    }
}
