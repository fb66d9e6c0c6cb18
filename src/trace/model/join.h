/** Joins device work to the calls that launched it. */
#pragma once

#include "trace/model/collect.h"

/** Fills in Trace.launches and each Work.launch, and sorts the work. */
void join_launches(Collection *collection);
