/** The stacks of frames, operators and ranges that are open on a thread at given times. */
#pragma once

#include "trace/model/collect.h"

/** Gives each launch, piece of work and gap its stack. */
void stacks_assign(Collection *collection);

/** For a trace without a device: makes each operator a piece of work, launched by itself. */
void stacks_make_operators_work(Collection *collection);

/** Takes from each of those pieces the time of the operators directly inside it. */
void stacks_leave_own_time(Collection *collection);
