/** Tells which node of a CUDA graph each event of a replay is, wherever that is certain. */
#pragma once

#include "base/map.h"

/** Work is numbered by its name. A node and its event have the same number. */
enum { NO_WORK = 0, UNNAMED_KERNEL, FIRST_WORK };

typedef struct {
    uint32_t work;
    Offsets after; ///< The earlier nodes that it directly depends on.
    // graph_prepare finds these:
    size_t peers;    ///< How many nodes have its work, itself included.
    size_t rank;     ///< How many of them come before it.
    bool is_ordered; ///< None of them can run beside it.
} GraphNode;

typedef VEC(GraphNode) GraphNodes; ///< In the order of capture.

typedef struct {
    uint32_t work;
    int64_t start;
    int64_t node_id; ///< CUDA's, or 0.
    size_t node;     ///< graph_match sets this to an index, or NOT_FOUND.
} ReplayedWork;

typedef VEC(ReplayedWork) Replay; ///< By start.

/** Once for each graph. */
void graph_prepare(GraphNodes nodes);

void graph_match(GraphNodes nodes, Replay replay);
