/** Recognises the rank in a file: in tests, in scope at a site, and in the path of a trace. */
#pragma once

#include "base/ranks.h"
#include "patch/guard/origins.h"
#include "patch/ops/op.h"
#include "patch/ops/site.h"
#include "patch/python/expression.h"

/** The `rank` key of a step. */
typedef struct {
    Document *document;
    const Value *settings;
    Values candidates;
    Map last_names;   ///< Those of the candidates.
    Expression given; ///< Its node is NULL if there is none.
    Ranks keep;
} RankSpec;

/** Whether the node is the given rank, or one of the candidates. */
bool rank_is(const RankSpec *spec, const Node *node);

/** Whether the node is that, or looks like some rank: `tp_rank`, `get_rank`, `"LOCAL_RANK"`. */
bool rank_resembles(const RankSpec *spec, const Node *node);

/** Reads `R == 0`, `0 == R`, `not R` or `R in (0, 3)` as the ranks for which it holds. */
bool rank_test_read(const RankSpec *spec, const Node *test, Ranks *ranks);

/** Whether the test is sure to come out as `truth` on every kept rank, by their numbers alone. */
bool rank_test_gives(const RankSpec *spec, const Node *test, bool truth);

/** Set the first three, and leave the rest zero. */
typedef struct {
    OpRun *run;
    Program *program;
    const RankSpec *spec;
    // What holds for a whole class is worked out once, or many sites would take quadratic time.
    Map asked;         ///< A region and a dotted name.
    VEC(bool) answers; ///< Whether the one uses the other.
} RankChoice;

/** Sets `*rank` to the given expression or the first candidate that has a value; else refuses. */
bool rank_choose(RankChoice *choice, const Site *site, const char **rank);

/** Whether the ranks would write no trace file, one together, or one each. */
typedef enum { PATHS_NONE, PATHS_SHARED, PATHS_SEPARATE } TracePaths;

/** Whether the arguments of every one of the calls are built from the rank. */
TracePaths trace_paths_read(Program *program, const RankSpec *spec, NodeRefs writer_calls);
