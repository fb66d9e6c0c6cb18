#include "trace/analyse/peers.h"

#include "base/map.h"

#include <math.h>

static bool is_comparable(const Peer *peer) {
    return peer->rank != UNKNOWN && origin_is_known(peer->origin);
}

/** From the end of one span to the start of the other; negative if they overlap. */
static double seconds_between(Origin a, Origin b) {
    int64_t later_start = a.start > b.start ? a.start : b.start;
    int64_t earlier_end = a.end < b.end ? a.end : b.end;
    return (double)(((long double)later_start - (long double)earlier_end) / 1e9L);
}

const char *peers_describe_time_apart(Arena *arena, Peers peers, size_t index) {
    const Peer *peer = &peers.items[index];
    double nearest = INFINITY; // Among the traces of one rank.
    for (const Peer *other = peers.items; is_comparable(peer) && other->rank != peer->rank;
         other++) {
        if (is_comparable(other)) {
            double seconds = seconds_between(peer->origin, other->origin);
            nearest = seconds < nearest ? seconds : nearest;
        }
        if (other[1].rank == other->rank) {
            continue;
        }
        if (isfinite(nearest) && nearest > 0) {
            return format(arena,
                          "the traces of ranks %lld and %lld do not overlap in time, but lie "
                          "%.3g s apart: they show different steps, unless their clocks differ",
                          (long long)other->rank, (long long)peer->rank, nearest);
        }
        nearest = INFINITY;
    }
    return NULL;
}

bool peers_has_replica(Peers peers, size_t index) {
    const Peer *peer = &peers.items[index];
    for (const Peer *other = peers.items; is_comparable(peer) && other < peer; other++) {
        // Containers can share a pid, but one process records only one trace at a time.
        if (other->rank == peer->rank && is_comparable(other) &&
            (other->origin.process != peer->origin.process ||
             seconds_between(peer->origin, other->origin) < 0)) {
            return true;
        }
    }
    return false;
}

static int compare_latest_ends(const void *left, const void *right) {
    const Peer *a = left, *b = right;
    return COMPARE(b->origin.end, a->origin.end);
}

/*
 * Traces that overlap in time form a group. The clocks of a job's machines may differ, so an
 * earlier group is of another capture only if it has a rank that a later one has too, or
 * if either is a watch, which may be of any choice of processes.
 */
int64_t peers_start_of_newest_capture(Peers peers) {
    AUTO_ARENA scratch = {0};
    Peers sorted = {0};
    VEC_EACH (peer, peers) {
        if (origin_is_known(peer->origin)) {
            VEC_PUSH(&scratch, sorted, *peer);
        }
    }
    VEC_SORT(sorted, compare_latest_ends);
    Map ranks = {.arena = &scratch};
    size_t later_ranks = 0; // So many of `ranks` are from later groups.
    int64_t start = INT64_MAX, later_start = INT64_MAX;
    VEC_EACH (peer, sorted) {
        if (peer->origin.end < start) {
            if (peer != sorted.items && (peer->origin.is_watch || peer[-1].origin.is_watch)) {
                return start;
            }
            later_ranks = ranks.keys.count;
            later_start = start;
        }
        if (map_add_copy(&ranks, KEY_OF(peer->rank)) < later_ranks) {
            return later_start;
        }
        start = peer->origin.start < start ? peer->origin.start : start;
    }
    return INT64_MIN;
}
