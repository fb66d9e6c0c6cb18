#include "patch/run/planning.h"

#include "base/builtin.h"
#include "patch/run/named_function.h"
#include "patch/run/step_functions.h"

#include <assert.h>

static const char *const DEFAULT_RECIPES[] = {"with-stack", "rank-guard"};

Outcome planning_load_recipe(Arena *arena, const char *reference, const Recipe **recipe,
                             Error *error) {
    *recipe = recipe_load(arena, reference, error);
    if (*recipe) {
        return OUTCOME_DONE;
    }
    if (recipe_is_file(reference) || builtin_recipe(reference)) {
        return OUTCOME_FAILED;
    }
    return OUTCOME_BAD_OPTIONS;
}

static Outcome add_request(Run *run, RecipeChoice choice, Requests *requests) {
    Request request = {.settings = choice.settings};
    Outcome outcome =
        planning_load_recipe(run->arena, choice.reference, &request.recipe, &run->error);
    if (outcome == OUTCOME_DONE) {
        VEC_PUSH(run->arena, *requests, request);
    }
    return outcome;
}

static Outcome add_default_requests(Run *run, const Recipe *package_recipe, Requests *requests) {
    if (step_function_alternatives(package_recipe).count && !run->options.files.count) {
        if (recipe_is_only_for_live(package_recipe)) {
            error_set(&run->error,
                      "add --patch live; `patch-executor capture` then profiles the running server",
                      "no recipe is applied to the package %s by default", run->options.package);
            return OUTCOME_BAD_OPTIONS;
        }
        VEC_PUSH(run->arena, run->notes,
                 "with --patch live, `patch-executor capture` profiles the running server");
    }
    if (package_recipe && !recipe_is_only_for_live(package_recipe)) {
        VEC_PUSH(run->arena, *requests, (Request){.recipe = package_recipe});
        return OUTCOME_DONE;
    }
    Outcome outcome = OUTCOME_DONE;
    for (size_t i = 0; outcome == OUTCOME_DONE && i < COUNT_OF(DEFAULT_RECIPES); i++) {
        outcome = add_request(run, (RecipeChoice){.reference = DEFAULT_RECIPES[i]}, requests);
    }
    return outcome;
}

/** The text of `key` in what the recipe says of its package, or NULL. */
static const char *package_text(const Recipe *recipe, const char *key) {
    return value_text(value_get(&recipe->root, "package"), key);
}

static bool describes_package(const Recipe *recipe, const char *package) {
    const char *name = package_text(recipe, "name");
    return name && same(name, package);
}

static Outcome fail_unknown_package(Run *run, const char *help) {
    error_set(&run->error, help, "there is no recipe for the package %s", run->options.package);
    return OUTCOME_BAD_OPTIONS;
}

/** Sets `*found` to a requested recipe that describes the package, or else to a built-in one. */
static Outcome find_package_recipe(Run *run, Requests requests, const Recipe **found) {
    const char *package = run->options.package;
    VEC_EACH (request, requests) {
        if (describes_package(request->recipe, package)) {
            *found = request->recipe;
            return OUTCOME_DONE;
        }
    }
    if (builtin_recipe(package)) {
        const Recipe *builtin = recipe_load(run->arena, package, &run->error);
        if (!builtin) {
            return OUTCOME_FAILED;
        }
        if (describes_package(builtin, package)) {
            *found = builtin;
            return OUTCOME_DONE;
        }
    }
    bool wants_step_function = false;
    VEC_EACH (request, requests) {
        wants_step_function |= step_function_is_wanted(run, request);
    }
    if (wants_step_function && !run->options.files.count) {
        return fail_unknown_package(run, STEP_FUNCTION_HELP);
    }
    return OUTCOME_DONE;
}

/** For a package without a recipe, each job must say where it goes, unless the user has. */
static Outcome require_places(Run *run) {
    VEC_EACH (job, run->plan) {
        if (!run->options.files.count && !named_function_is_in_job(run->arena, job)) {
            return fail_unknown_package(run, "name its file with --file and the recipes with "
                                             "--patch; `list` shows the known packages");
        }
    }
    return OUTCOME_DONE;
}

/** A recipe that only names step functions can mean nothing but `live`, if it is given alone. */
static Outcome imply_live(Run *run, const Recipe *package_recipe, Requests requests) {
    if (requests.count != 1 || requests.items->recipe != package_recipe ||
        !recipe_is_only_for_live(package_recipe)) {
        return OUTCOME_DONE;
    }
    return planning_load_recipe(run->arena, LIVE_RECIPE, &requests.items->recipe, &run->error);
}

/** Fills in what each request for `live` leaves open, from the package's recipe. */
static Outcome complete_requests(Run *run, const Recipe *package_recipe, Requests *requests) {
    if (!step_function_alternatives(package_recipe).count) {
        return OUTCOME_DONE;
    }
    Requests completed = {0};
    VEC_EACH (request, *requests) {
        if (step_function_is_wanted(run, request)) {
            if (!step_function_add_requests(run, package_recipe, request, &completed)) {
                return OUTCOME_FAILED;
            }
            const char *advice = package_text(package_recipe, "serve");
            if (advice) {
                VEC_PUSH(run->arena, run->notes,
                         format(run->arena, "for steps to come: %s", advice));
            }
            continue;
        }
        if (same(request->recipe->name, LIVE_RECIPE) &&
            !step_function_supply_backend(run, package_recipe, request)) {
            return OUTCOME_FAILED;
        }
        // A recipe with no steps was given only for its `package`, and makes no job.
        bool only_describes_package = request->recipe == package_recipe && requests->count > 1 &&
                                      recipe_is_only_for_live(package_recipe);
        if (!only_describes_package) {
            VEC_PUSH(run->arena, completed, *request);
        }
    }
    *requests = completed;
    return OUTCOME_DONE;
}

/** Adds to what the user is told about making a capture. */
static void advise(Run *run, const char *advice) {
    if (!run->capture_advice) {
        run->capture_advice = advice;
    } else if (!strstr(run->capture_advice, advice)) {
        run->capture_advice = format(run->arena, "%s; or %s", run->capture_advice, advice);
    }
}

static Outcome plan_requests(Run *run, Requests requests) {
    VEC_EACH (request, requests) {
        if (!recipe_require_steps(request->recipe, &run->error)) {
            return OUTCOME_FAILED;
        }
        const char *advice = package_text(request->recipe, "capture");
        if (advice) {
            advise(run, advice);
        }
        if (same(request->recipe->name, LIVE_RECIPE)) {
            advise(run, "start or restart the server, then run `patch-executor watch` or "
                        "`patch-executor capture` beside it");
        }
    }
    if (!plan_build(run->arena, requests, run->options.shared_settings, &run->plan, &run->error)) {
        return OUTCOME_BAD_OPTIONS;
    }
    return OUTCOME_DONE;
}

Outcome planning_make_plan(Run *run, const Recipe **package_recipe) {
    assert(!run->options.reverting); // That goes by receipts alone.
    Requests requests = {0};
    Outcome outcome = OUTCOME_DONE;
    VEC_EACH (choice, run->options.recipes) {
        outcome = add_request(run, *choice, &requests);
        if (outcome != OUTCOME_DONE) {
            return outcome;
        }
    }
    if (run->options.package) {
        outcome = find_package_recipe(run, requests, package_recipe);
        if (outcome != OUTCOME_DONE) {
            return outcome;
        }
    }
    outcome = requests.count ? imply_live(run, *package_recipe, requests)
                             : add_default_requests(run, *package_recipe, &requests);
    if (outcome != OUTCOME_DONE) {
        return outcome;
    }
    outcome = complete_requests(run, *package_recipe, &requests);
    if (outcome != OUTCOME_DONE) {
        return outcome;
    }
    outcome = plan_requests(run, requests);
    if (outcome != OUTCOME_DONE || !run->options.package || *package_recipe) {
        return outcome;
    }
    return require_places(run);
}
