/** Joins device work to the calls that launched it. */
#pragma once

#include "trace/model/collect.h"

/** Fills in Trace.launches and each Work.launch, and sorts the work. */
void join_launches(Collection *collection);

// Where all calls come before any work, these two join each kernel as it comes.

void join_sort_calls(Collection *collection);

/** Among the sorted calls, the index of the earliest with this correlation, or NO_LAUNCH. */
uint32_t join_find_call(const Collection *collection, int64_t correlation);
