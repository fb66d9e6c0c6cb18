/** The condition "this is one of the chosen ranks", for ensure-condition's `rank` key. */
#pragma once

#include "ops/site.h"
#include "python/names.h"

/** The keys under `rank`. */
extern const Field RANK_FIELDS[];

/** Makes sure that each site is guarded as `rank` says. */
bool rank_guard_ensure(OpRun *run, Names *names, Sites sites, const Value *rank);
