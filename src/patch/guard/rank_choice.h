/** Which expression gives the rank at a site. */
#pragma once

#include "patch/guard/origins.h"
#include "patch/guard/rank.h"
#include "patch/ops/site.h"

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
