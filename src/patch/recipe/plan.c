/*
 * Flattens recipes into jobs, depth first: what a recipe uses comes before its own steps. The walk
 * ends because loading has rejected cycles. Settings are handed down as one list in which the last
 * of a key counts, so a `use` overrides the request, and the request overrides what all share.
 *
 * If `outer` has steps and uses `inner` with `set: {n: 1}`, then `--patch outer --set m=2` plans
 * two jobs: `inner` with m=2 and n=1, then `outer` with m=2.
 */
#include "patch/recipe/plan.h"

#include "patch/recipe/steps.h"

#include <assert.h>

bool job_build(Arena *arena, const Recipe *recipe, Settings settings, Job *job, Error *error) {
    *job = (Job){.recipe = recipe};
    VEC_EACH (definition, recipe->params) {
        Param param = *definition;
        const char *value = NULL;
        VEC_EACH (setting, settings) {
            if (same(setting->key, param.name)) {
                value = setting->value;
            }
        }
        if (value && !param_set(arena, &param, value, error)) {
            error_prefix(error, "%s: ", recipe->name);
            return false;
        }
        if (!value && param.required) {
            const char *help = value_text(param.definition, "help");
            error_set(error, "", "%s needs the parameter %s", recipe->name, param.name);
            error_help(error, "give it with --set %s=VALUE. %s", param.name, help ? help : "");
            error_at_value(error, param.definition);
            return recipe_blame(recipe, error);
        }
        VEC_PUSH(arena, job->params, param);
    }
    Values sources = value_items(&recipe->root, "steps");
    if (!steps_build(arena, sources, recipe->step_fields, job->params, &job->steps, error)) {
        return recipe_blame(recipe, error);
    }
    return true;
}

static Settings joined(Arena *arena, Settings first, Settings second) {
    Settings all = {0};
    VEC_EACH (setting, first) {
        VEC_PUSH(arena, all, *setting);
    }
    VEC_EACH (setting, second) {
        VEC_PUSH(arena, all, *setting);
    }
    return all;
}

static bool add_jobs(Arena *arena, const Recipe *recipe, Settings settings, Plan *plan,
                     Error *error) {
    Job job;
    if (!job_build(arena, recipe, settings, &job, error)) {
        return false;
    }
    Values uses = value_items(&recipe->root, "use");
    assert(uses.count == recipe->used.count);
    for (size_t i = 0; i < uses.count; i++) {
        Settings fixed = {0};
        VEC_EACH (entry, value_items(&uses.items[i], "set")) {
            Setting setting = {.key = entry->key};
            if (!template_fill_text(arena, entry, FIELD_TEXT, job.params, &setting.value, error)) {
                return recipe_blame(recipe, error);
            }
            // An unset parameter leaves the other recipe's default.
            if (setting.value[0] || !entry->text[0]) {
                VEC_PUSH(arena, fixed, setting);
            }
        }
        if (!add_jobs(arena, recipe->used.items[i], joined(arena, settings, fixed), plan, error)) {
            return false;
        }
    }
    if (job.steps.count) {
        VEC_PUSH(arena, *plan, job);
    }
    return true;
}

/** Appends the parameters that a user can set: the recipe's, and those its `use` leaves open. */
static void list_settable(Arena *arena, const Recipe *recipe, Strings *names) {
    params_list_names(arena, recipe->params, names);
    Values uses = value_items(&recipe->root, "use");
    for (size_t i = 0; i < uses.count; i++) {
        Strings inner = {0};
        list_settable(arena, recipe->used.items[i], &inner);
        VEC_EACH (name, inner) {
            if (!value_get(value_get(&uses.items[i], "set"), *name) &&
                !strings_contain(*names, str(*name))) {
                VEC_PUSH(arena, *names, *name);
            }
        }
    }
}

static bool require_known(Settings settings, Strings known, const char *owner, Error *error) {
    VEC_EACH (setting, settings) {
        if (!strings_contain(known, str(setting->key))) {
            error_set(error,
                      "a setting goes to the --patch before it: move it after its own, or before "
                      "every --patch",
                      "%s has no parameter '%s'", owner, setting->key);
            error_suggest(error, setting->key, known);
            return false;
        }
    }
    return true;
}

bool plan_build(Arena *arena, Requests requests, Settings shared, Plan *plan, Error *error) {
    Strings all = {0}, names = {0};
    VEC_EACH (request, requests) {
        Strings own = {0};
        list_settable(arena, request->recipe, &own);
        list_settable(arena, request->recipe, &all);
        VEC_PUSH(arena, names, request->recipe->name);
        if (!require_known(request->settings, own, request->recipe->name, error)) {
            return false;
        }
    }
    if (!require_known(shared, all, strings_join(arena, names, " + "), error)) {
        return false;
    }
    VEC_EACH (request, requests) {
        size_t first = plan->count;
        if (!add_jobs(arena, request->recipe, joined(arena, shared, request->settings), plan,
                      error)) {
            return false;
        }
        for (size_t i = first; i < plan->count; i++) {
            plan->items[i].request = (size_t)(request - requests.items);
            plan->items[i].file = request->file;
        }
    }
    return true;
}
