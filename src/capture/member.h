/** A member is a server process, with how far it has come in answering one request. */
#pragma once

#include "capture/collect.h"
#include "capture/request.h"

typedef struct {
    const Process *process;
    bool chosen;       ///< By --ranks and --pid.
    bool has_called;   ///< It is known to have begun a call.
    bool has_answered; ///< If it is silent all the same, it has dropped the request.
    AnswerState state; ///< Of its answer to this request. `done` is final.
    double state_since;
    double held_since;        ///< Since when it is ready and has begun a call; else 0.
    double overdue_since;     ///< Since when its recording is due to stop and cannot; else 0.
    bool is_overdue_reported; ///< The user knows of that.
    int64_t steps_when_asked;
    size_t group;  ///< From 1, once it has a start. The members of a group step together.
    int64_t start; ///< The call at which its group starts.
    // Once it is done:
    Answer result;
    KeptResult kept; ///< Its name is NULL if the result could not be taken.
} Member;

/** One for each process that has been seen live since the request was made. */
typedef VEC(Member) Members;

/** Brings the members up to date with their processes, and adds the new ones. */
void members_update(Arena *arena, Members *members, const Processes *processes,
                    const Request *request);

/** Whether the process has a member. */
bool members_include(Members members, const Process *process);

/** Whether the member is chosen, and is not a front end that only imported the patched module. */
bool member_is_needed(Members members, const Member *member);

/** Whether a live member has begun to record, and has not ended. */
bool member_is_profiling(const Member *member);

/** Whether a live member has yet to begin recording. */
bool member_is_pending(const Member *member);

/** Whether the member has failed for this cause. */
bool member_failed_with(const Member *member, const char *cause);

/** Whether some member of this rank is done. */
bool members_have_result(Members members, int64_t rank);

/**
 * Once every needed member is ready and one has begun a call, adds their starts to the request. One
 * that is ready later gets its start at once. Returns whether the request changed.
 */
bool members_assign_starts(Arena *arena, Members members, Request *request);

/** Adds a note for each member that recorded other steps than another rank of its group. */
void members_note_different_steps(Arena *arena, Members members, Strings *notes);

/** Whether the member can give no trace any more. If so, the error says why. */
bool member_is_lost(const Member *member, const CaptureOptions *options, Error *error);

/** Whether any member has begun to hold back its calls, and so waits for the others. */
bool members_hold_a_call(Members members);

/** Whether a member has held its calls for as long as it may. If so, the error says for whom. */
bool members_held_too_long(Members members, Error *error);

/** Says why a pending member has not begun to record within the timeout. */
void member_explain_delay(Members members, const Member *member, const CaptureOptions *options,
                          Error *error);
