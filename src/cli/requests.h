/** From --patch, --set and --ranks to a plan. */
#pragma once

#include "cli/command.h"
#include "recipe/plan.h"

/** Loads a recipe. An unknown name is wrong usage; a bad file is a failure. */
Exit requests_load(Arena *arena, const char *reference, const Recipe **recipe, Error *error);

/** Loads the recipes that --patch names, each with its settings; `shared` gets those before any. */
Exit requests_read(const Invocation *invocation, Requests *requests, Settings *shared,
                   Error *error);
