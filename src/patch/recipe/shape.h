/** The keys of the recipe format, and the check of a YAML tree against them. */
#pragma once

#include "base/value.h"

/** The version of the format that this release reads. */
enum { RECIPE_FORMAT = 1 };

/** The keys at the top of a recipe. */
const Field *shape_of_recipe(Arena *arena);

/**
 * Checks `map` against `fields` and makes a copy in the long form: a text that stands for a list
 * or a mapping is one, and null entries are gone.
 */
bool shape_check(Arena *arena, const Value *map, const Field *fields, Value *copy, Error *error);
