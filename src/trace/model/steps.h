/** The steps of a trace, from the ranges that label them. */
#pragma once

#include "trace/model/collect.h"

/** Fills in Trace.steps, each ending with its label for now. */
void steps_choose(Collection *collection);

/** Gives each piece of work the step that launched it, and each step its end. */
void steps_assign(Collection *collection);
