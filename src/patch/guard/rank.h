/** What stands for the rank in a file, and the tests of it that can be read. */
#pragma once

#include "base/ranks.h"
#include "patch/ops/op.h"
#include "patch/python/expression.h"

/** The `rank` key of a step. */
typedef struct {
    Document *document;
    const Value *settings;
    Values candidates;
    Expression given; ///< Its node is NULL if there is none.
    Ranks keep;
} RankSpec;

/** Whether the node is the given rank, or one of the candidates. */
bool rank_is(const RankSpec *spec, const Node *node);

/** Whether the node has the last name of one of those, as `mapping.rank` has. */
bool rank_is_named_like(const RankSpec *spec, const Node *node);

/** Whether the node is that, or looks like some rank: `tp_rank`, `get_rank`, `"LOCAL_RANK"`. */
bool rank_resembles(const RankSpec *spec, const Node *node);

/** Reads `R == 0`, `0 == R`, `not R` or `R in (0, 3)` as the ranks for which it holds. */
bool rank_test_read(const RankSpec *spec, const Node *test, Ranks *ranks);

/** Whether the test is sure to come out as `truth` on every kept rank, by their numbers alone. */
bool rank_test_gives(const RankSpec *spec, const Node *test, bool truth);
