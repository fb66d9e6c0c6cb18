/** The condition "this is one of the chosen ranks", for ensure-condition's `rank` key. */
#pragma once

#include "patch/guard/program.h"
#include "patch/ops/site.h"

/** The keys under `rank`. */
extern const Field RANK_FIELDS[];

/** Makes sure that each site, of which there is at least one, is guarded as `rank` says. */
bool rank_guard_ensure(OpRun *run, Program *program, Sites sites, const Value *rank);
