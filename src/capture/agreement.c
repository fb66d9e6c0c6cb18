/*
 * A member that is ready lets no call begin, and has told the number of its next. Members whose
 * numbers lie close together form a group, and all start at the group's largest number. None can
 * have passed that, since all were holding.
 */
#include "capture/agreement.h"

/** Ranks that step together are never further apart than this; replicas mostly are. */
enum { WIDEST_GAP = 32 };

static int64_t next_call(const Member *member) {
    return member->process->status.answer.next;
}

static int compare_latest_first(const void *a, const void *b) {
    return COMPARE(next_call(*(Member *const *)b), next_call(*(Member *const *)a));
}

static bool all_are_ready(Members members) {
    VEC_EACH (member, members) {
        if (member->state != STATE_READY && member_is_needed(members, member)) {
            return false;
        }
    }
    return true;
}

/** A member that has a start which `member` is close to, and has not passed; or NULL. */
static const Member *find_companion(Members members, const Member *member) {
    VEC_EACH (other, members) {
        if (other->group && next_call(member) <= other->start &&
            next_call(member) >= next_call(other) - WIDEST_GAP) {
            return other;
        }
    }
    return NULL;
}

bool agreement_give_starts(Arena *arena, Members members, Request *request) {
    if (!request->starts.count && !all_are_ready(members)) {
        return false;
    }
    AUTO_ARENA scratch = {0};
    VEC(Member *) ready = {0};
    VEC_EACH (member, members) {
        if (member->state == STATE_READY && !member->group) {
            VEC_PUSH(&scratch, ready, member);
        }
    }
    // In this order, the first of each group is the one with its largest number.
    VEC_SORT(ready, compare_latest_first);
    VEC_EACH (item, ready) {
        Member *member = *item;
        const Member *companion = find_companion(members, member);
        member->start = companion ? companion->start : next_call(member);
        member->group = companion ? companion->group : request->starts.count + 1;
        VEC_PUSH(arena, request->starts,
                 (Start){.process_id = member->process->id, .call = member->start});
    }
    return ready.count > 0;
}

/** The first member that is done, in the same group but of another rank; or NULL. */
static const Member *first_peer(Members members, const Member *member) {
    for (const Member *other = members.items; other != member; other++) {
        if (other->state == STATE_DONE && other->group == member->group &&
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

void agreement_note_differences(Arena *arena, Members members, Strings *notes) {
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
