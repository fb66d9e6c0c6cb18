#include "capture/member.h"

#include "base/clock.h"

static void update(Member *member, const Request *request) {
    const Status *status = &member->process->status;
    const Answer *answer = &status->answer;
    if (member->state == STATE_DONE) {
        return;
    }
    State state = same(answer->id, request->id) ? answer->state : STATE_SILENT;
    if (state != member->state) {
        member->state = state;
        member->state_since = clock_now();
    }
    // This may be for an earlier request, which keeps it from answering ours.
    if (answer->state != STATE_RECORDING || !answer->waits_for[0]) {
        member->overdue_since = 0;
    } else if (!member->overdue_since) {
        member->overdue_since = clock_now();
    }
    bool has_recorded = state == STATE_RECORDING || state == STATE_WRITING || state == STATE_DONE;
    // A process may learn its rank only with its first call, so this can change.
    member->chosen = wish_chooses(request->wish, status);
    member->has_answered |= state != STATE_SILENT;
    member->has_called |= status->steps > 0 || answer->next > 0 || has_recorded;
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
        update(member, request);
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

bool member_is_at_work(const Member *member) {
    return member->process->alive &&
           (member->state == STATE_RECORDING || member->state == STATE_WRITING);
}

bool member_is_pending(const Member *member) {
    bool is_yet_to_answer = member->state == STATE_SILENT && !member->has_answered;
    return member->process->alive &&
           (is_yet_to_answer || member->state == STATE_READY || member->state == STATE_WAITING);
}

bool member_failed_with(const Member *member, const char *cause) {
    return member->state == STATE_FAILED && same(member->process->status.answer.cause, cause);
}

bool members_have_result(Members members, int64_t rank) {
    VEC_EACH (member, members) {
        if (member->state == STATE_DONE && member->process->status.rank == rank) {
            return true;
        }
    }
    return false;
}
