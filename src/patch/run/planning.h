/** From the recipes that a user named, or did not, to a plan. */
#pragma once

#include "patch/run/run.h"

/** Loads a recipe. An unknown name is a bad option; a bad file is a failure. */
Outcome planning_load_recipe(Arena *arena, const char *reference, const Recipe **recipe,
                             Error *error);

/** Makes the run's plan. Sets `*package_recipe` if a recipe describes the run's package. */
Outcome planning_make_plan(Run *run, const Recipe **package_recipe);
