/** Choosing the functions of a package that `live` wraps, when the user names none. */
#pragma once

#include "patch/run/run.h"

/** The recipe whose parameters a package's recipe supplies. */
#define LIVE_RECIPE "live"

/** The way out when the package's recipe has nothing that fits. */
#define STEP_FUNCTION_HELP                                                                         \
    "name the function that runs one step of the model, with --set function=Class.method"

/** The alternatives that a package's recipe lists for `live`; none if `recipe` is NULL. */
Values step_function_alternatives(const Recipe *recipe);

/** Gives a `live` request the backend of the first alternative whose file exists, or the first. */
bool step_function_supply_backend(Run *run, const Recipe *recipe, Request *request);

/** Whether the request is for `live`, and no setting of the user's names a function for it. */
bool step_function_is_wanted(const Run *run, const Request *request);

/**
 * Finds the first alternative of the package's `recipe` that the installed release has. Appends to
 * `requests` one copy of `wanted` for each of its functions, bound to the file that defines them.
 * The same goes for each item whose `called-by` the release defines, and for the other roles.
 */
bool step_function_add_requests(Run *run, const Recipe *recipe, const Request *wanted,
                                Requests *requests);
