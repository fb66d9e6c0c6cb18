/** --commit: which edits in a work tree count as ours, and what the commit says. */
#pragma once

#include "patch/git/commit.h"
#include "patch/run/run.h"

/** Checks that the run's outputs could be committed. NULL on failure. */
Commit *committing_prepare(Run *run);

/** Commits the written outputs, and notes what came of it. */
bool committing_finish(Run *run, Commit *commit);
