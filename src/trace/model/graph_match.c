/*
 * Without CUDA's node ids, only names and order tell. A node starts after all that it depends on,
 * so if every other node of its name is before or after it, its place among them is fixed:
 *
 *                 +-> gemm -> rope -+
 *   gemm -> norm -+                 +-> gemm     The first and the last gemm are certain, and so
 *                 +-> gemm ---------+            are norm and rope. The other two are not.
 *
 * To tell what depends on what, the nodes are put in chains, much as they ran on streams, and each
 * has a vector clock: the last node of each chain that it depends on.
 */
#include "trace/model/graph_match.h"

#include "base/dict.h"

/** In a graph with more parallel branches, only ids and names that occur once can tell. */
enum { MOST_CHAINS = 32 };

/** For each chain, the index of a node plus 1, or 0 for none. */
typedef struct {
    uint32_t of_chain[MOST_CHAINS];
} Clock;

typedef struct {
    Clock *clocks;
    uint8_t *chains; ///< By node.
} Ordering;

static bool order_nodes(GraphNodes nodes, Ordering ordering) {
    Clock ends = {0};
    for (uint32_t i = 0; i < nodes.count; i++) {
        uint32_t *clock = ordering.clocks[i].of_chain;
        VEC_EACH (earlier, nodes.items[i].after) {
            for (size_t chain = 0; chain < MOST_CHAINS; chain++) {
                uint32_t known = ordering.clocks[*earlier].of_chain[chain];
                clock[chain] = known > clock[chain] ? known : clock[chain];
            }
        }
        uint8_t chain = 0;
        while (chain < MOST_CHAINS && clock[chain] != ends.of_chain[chain]) {
            chain++;
        }
        if (chain == MOST_CHAINS) {
            return false;
        }
        ordering.chains[i] = chain;
        clock[chain] = ends.of_chain[chain] = i + 1;
    }
    return true;
}

static bool depends_on(Ordering ordering, size_t later, size_t earlier) {
    return ordering.clocks[later].of_chain[ordering.chains[earlier]] > earlier;
}

/** Compares each of the peers with the nearest earlier or later peer in each chain. */
static void find_parallel(GraphNodes nodes, Ordering ordering, Offsets peers, bool looks_ahead) {
    Clock nearest = {0};
    for (size_t i = 0; i < peers.count; i++) {
        size_t node = peers.items[looks_ahead ? peers.count - 1 - i : i];
        for (size_t chain = 0; chain < MOST_CHAINS; chain++) {
            if (nearest.of_chain[chain]) {
                size_t other = nearest.of_chain[chain] - 1;
                nodes.items[node].is_ordered &= looks_ahead ? depends_on(ordering, other, node)
                                                            : depends_on(ordering, node, other);
            }
        }
        nearest.of_chain[ordering.chains[node]] = (uint32_t)node + 1;
    }
}

/** Indexes, grouped by their work. */
typedef DICT(Offsets) ByWork;

static Offsets *group_of(ByWork *by_work, uint32_t work) {
    return DICT_AT(*by_work, KEY_OF(work), (Offsets){0});
}

void graph_prepare(GraphNodes nodes) {
    AUTO_ARENA scratch = {0};
    Ordering ordering = {NEW_ARRAY(&scratch, Clock, nodes.count),
                         NEW_ARRAY(&scratch, uint8_t, nodes.count)};
    bool has_order = order_nodes(nodes, ordering);
    ByWork by_work = {.keys.arena = &scratch};
    for (size_t i = 0; i < nodes.count; i++) {
        Offsets *peers = group_of(&by_work, nodes.items[i].work);
        nodes.items[i].rank = peers->count;
        VEC_PUSH(&scratch, *peers, i);
    }
    VEC_EACH (peers, by_work) {
        VEC_EACH (index, *peers) {
            nodes.items[*index].peers = peers->count;
            nodes.items[*index].is_ordered = has_order || peers->count == 1;
        }
        if (has_order) {
            find_parallel(nodes, ordering, *peers, false);
            find_parallel(nodes, ordering, *peers, true);
        }
    }
}

static void forget_matches(Replay replay) {
    VEC_EACH (event, replay) {
        event->node = NOT_FOUND;
    }
}

/** Whether no node has two events, and none starts before one that it depends on. */
static bool is_possible(Arena *arena, GraphNodes nodes, Replay replay) {
    const ReplayedWork **event_of = NEW_ARRAY(arena, const ReplayedWork *, nodes.count);
    VEC_EACH (event, replay) {
        if (event->node != NOT_FOUND) {
            if (event_of[event->node]) {
                return false;
            }
            event_of[event->node] = event;
        }
    }
    int64_t *earliest = NEW_ARRAY(arena, int64_t, nodes.count);
    for (size_t i = 0; i < nodes.count; i++) {
        earliest[i] = event_of[i] ? event_of[i]->start : INT64_MIN;
        VEC_EACH (earlier, nodes.items[i].after) {
            if (earliest[*earlier] > earliest[i]) {
                if (event_of[i]) {
                    return false;
                }
                earliest[i] = earliest[*earlier];
            }
        }
    }
    return true;
}

/** The low half of an id counts the graph's nodes. A kernel without a name cannot be checked. */
static bool match_by_ids(GraphNodes nodes, Replay replay) {
    bool has_ids = false;
    VEC_EACH (event, replay) {
        size_t index = (uint32_t)event->node_id;
        uint32_t work = index < nodes.count ? nodes.items[index].work : NO_WORK;
        if (work != event->work && work != UNNAMED_KERNEL) {
            return false;
        }
        event->node = work == UNNAMED_KERNEL ? NOT_FOUND : index;
        has_ids |= event->node_id != 0;
    }
    return has_ids;
}

static bool starts_alone(Replay replay, Offsets peers, size_t rank) {
    int64_t start = replay.items[peers.items[rank]].start;
    return (rank == 0 || replay.items[peers.items[rank - 1]].start < start) &&
           (rank + 1 == peers.count || replay.items[peers.items[rank + 1]].start > start);
}

static void match_by_order(Arena *arena, GraphNodes nodes, Replay replay) {
    size_t expected = 0;
    bool has_unnamed = false;
    VEC_EACH (node, nodes) {
        expected += node->work != NO_WORK;
        has_unnamed |= node->work == UNNAMED_KERNEL;
    }
    if (has_unnamed && expected != replay.count) { // Its event could stand in for a lost one.
        return;
    }
    ByWork by_work = {.keys.arena = arena};
    for (size_t i = 0; i < replay.count; i++) {
        Offsets *peers = group_of(&by_work, replay.items[i].work);
        VEC_PUSH(arena, *peers, i);
    }
    for (size_t i = 0; i < nodes.count; i++) {
        const GraphNode *node = &nodes.items[i];
        Offsets peers = *group_of(&by_work, node->work);
        if (node->is_ordered && peers.count == node->peers &&
            starts_alone(replay, peers, node->rank)) {
            replay.items[peers.items[node->rank]].node = i;
        }
    }
}

void graph_match(GraphNodes nodes, Replay replay) {
    AUTO_ARENA scratch = {0};
    if (match_by_ids(nodes, replay) && is_possible(&scratch, nodes, replay)) {
        return;
    }
    forget_matches(replay);
    match_by_order(&scratch, nodes, replay);
    if (!is_possible(&scratch, nodes, replay)) {
        forget_matches(replay);
    }
}
