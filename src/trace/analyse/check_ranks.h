/** Whether traces are of the ranks that were to record. */
#pragma once

#include "base/ranks.h"
#include "trace/analyse/check.h"

/** Fails unless the traces are of exactly these ranks. One whose rank came before gets a warning.
 */
bool check_ranks(Arena *arena, TraceChecks checks, Ranks wanted, Error *error);
