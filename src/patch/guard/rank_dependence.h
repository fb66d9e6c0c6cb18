/** Whether the rank already decides on some code, so that a guard might leave no rank to run it. */
#pragma once

#include "patch/guard/origins.h"
#include "patch/guard/rank.h"

/** Set `program` and `spec`, and leave the rest zero. What was searched is not looked at again. */
typedef struct {
    Program *program;
    const RankSpec *spec;
    Map seen;
    Map skipped; ///< Nodes that the search does not go into.
    VEC(struct Question) questions;
    Map exit_scopes;                 ///< Defs and loops.
    VEC(StatementId) exits_asked_to; ///< By their number there.
    NodeRef rank; ///< The use of the rank that was found; its node is NULL if none was.
    NodeRef test; ///< The test or value by which it decides.
} RankDependence;

/** Has the search pass over a node: a site, whose operands are judged by themselves. */
void rank_dependence_skip(RankDependence *search, const Node *node);

/** Whether the rank may keep the expression from being true on a kept rank. */
bool rank_decides_value(RankDependence *search, NodeRef value);

/** Whether the rank may keep one of the kept ranks from getting to the node. */
bool rank_decides_reaching(RankDependence *search, NodeRef ref);
