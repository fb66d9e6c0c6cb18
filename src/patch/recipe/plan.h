/** From the recipes and settings that a user asked for to a flat list of things to do. */
#pragma once

#include "patch/recipe/recipe.h"
#include "patch/recipe/steps.h"

/** One `KEY=VALUE`. */
typedef struct {
    const char *key;
    const char *value; ///< NULL takes back an earlier setting of the key.
} Setting;

typedef VEC(Setting) Settings;

/** A recipe, with the settings that are for it and for the recipes that it uses. */
typedef struct {
    const Recipe *recipe;
    Settings settings;
    const char *file; ///< The one file of a package that it is for; NULL for any.
} Request;

typedef VEC(Request) Requests;

/** One recipe's own steps, with values for its parameters. */
typedef struct {
    const Recipe *recipe;
    Params params;
    Steps steps;
    size_t request;   ///< The index of the request that it comes from.
    const char *file; ///< That request's.
} Job;

typedef VEC(Job) Plan;

/** Plans the requests in order, each after what it uses. `shared` goes to all that have it. */
bool plan_build(Arena *arena, Requests requests, Settings shared, Plan *plan, Error *error);

/** Makes the job of one recipe alone. Settings that it does not have are passed over. */
bool job_build(Arena *arena, const Recipe *recipe, Settings settings, Job *job, Error *error);
