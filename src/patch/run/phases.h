/**
 * A run has two halves, so that nothing is written until every result is verified. Set its `arena`
 * and `options`, then call run_prepare, and run_deliver if that is done.
 */
#pragma once

#include "patch/run/run.h"

/** Finds the targets and makes their results in memory. A target may still lack its result. */
Outcome run_prepare(Run *run);

/** Fails if a target lacks its result. Else checks, or writes and commits, as the options ask. */
Outcome run_deliver(Run *run);
