/** Fills `${parameter}` into a recipe's fields, so that no value can break out of its place. */
#pragma once

#include "patch/recipe/param.h"

/** Fills in one text, and checks that the result is of this type. */
bool template_fill_text(Arena *arena, const Value *value, FieldType type, Params params,
                        const char **text, Error *error);

/** Fills in a copy of a checked mapping, leaving out entries that are just an unset parameter. */
bool template_fill(Arena *arena, const Value *map, const Field *fields, Params params, Value *copy,
                   Error *error);
