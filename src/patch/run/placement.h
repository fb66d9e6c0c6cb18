/** From a package's name to the files that a run concerns, and the jobs that belong in each. */
#pragma once

#include "patch/run/run.h"

/** Finds the run's package and adds its targets. `recipe` describes the package, or is NULL. */
bool placement_add_targets(Run *run, const Recipe *recipe);
