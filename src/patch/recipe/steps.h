/** A recipe's steps with their parameters filled in, ready to run. */
#pragma once

#include "patch/ops/op.h"
#include "patch/recipe/param.h"

/** One way to carry out a step. */
typedef struct {
    const Operation *operation;
    const Value *arguments;
    const char *within; ///< NULL for the whole file.
} Alternative;

typedef struct {
    const char *id;
    bool optional;
    bool enabled;
    Values hints; ///< The items of `if-missing`.
    VEC(Alternative) alternatives;
} Step;

typedef VEC(Step) Steps;

/** Builds steps from the items of a recipe's `steps`, which have been checked against `fields`. */
bool steps_build(Arena *arena, Values sources, const Field *fields, Params params, Steps *steps,
                 Error *error);

/** Fills the parameters into one text, and checks that the result is of this type. */
bool template_fill_text(Arena *arena, const Value *value, FieldType type, Params params,
                        const char **text, Error *error);
