/** Loading a recipe, with the recipes that it uses and the files that it carries. */
#pragma once

#include "patch/recipe/param.h"

enum { LARGEST_RECIPE = 1 << 20 };

/** The role of an item under `live` that names none. */
#define WORKER_ROLE "worker"

typedef struct Recipe {
    const char *name;
    const char *origin; ///< Its file, for errors.
    Str source;
    bool builtin;
    Value root; ///< Checked, and in the long form.
    const Field *step_fields;
    Params params;                   ///< With their defaults.
    VEC(const struct Recipe *) used; ///< One for each item of `use`.
} Recipe;

/** Whether `reference` names a file rather than a built-in recipe. */
bool recipe_is_file(const char *reference);

/** Loads a built-in recipe or a file. NULL on failure. */
const Recipe *recipe_load(Arena *arena, const char *reference, Error *error);

/** Loads a recipe from memory, as if it were the file `origin`. NULL on failure. */
const Recipe *recipe_parse(Arena *arena, const char *origin, Str source, Error *error);

/** Whether the recipe has no edits and no advice, but only names a package's step functions. */
bool recipe_is_only_for_live(const Recipe *recipe);

/** Fails, naming the way out, if the recipe has no edits to make. */
bool recipe_require_steps(const Recipe *recipe, Error *error);

/** Says that the error, which has a line and a column, is in this recipe. Returns false. */
bool recipe_blame(const Recipe *recipe, Error *error);

/** The `serve` of the built-in recipe that knows one of these step functions, or NULL. */
const char *recipe_serving_advice(Arena *arena, Strings functions);
