/** Running the tests that a recipe carries. */
#pragma once

#include "patch/recipe/recipe.h"

/**
 * Runs one item of `tests`: once, a second time, and back through revert. On failure the error is
 * placed in the recipe, and `*diff` is from the expected to the actual text, or empty.
 */
bool recipe_test_run(Arena *arena, const Recipe *recipe, const Value *test, Str *diff,
                     Error *error);
