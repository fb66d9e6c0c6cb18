/** --package: from a package's name to the files that the plan fits, patched in memory. */
#pragma once

#include "cli/run.h"

/** The recipe that describes the package: one of `requests`, else a built-in one, else NULL. */
const Recipe *package_recipe(Arena *arena, const char *name, Requests requests);

/** Finds the package and adds its targets. `recipe` may be NULL if --file is given. */
Exit package_transform(Run *run, const Recipe *recipe);
