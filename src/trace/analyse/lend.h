/** Gives the kernels of graph replays the stacks that another trace has for them. */
#pragma once

#include "trace/model/trace.h"

/**
 * `reference` is an eager trace of the same model, or one taken while the graphs were captured.
 * Sets `stack`, `op` and `has_lent_stack` in the kernels that it can match, and adds a warning if
 * there is none. Fails if the reference has no stacks.
 */
bool lend_stacks(Trace *trace, const Trace *reference, Error *error);
