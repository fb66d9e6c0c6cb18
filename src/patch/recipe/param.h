/** A recipe's typed parameters. */
#pragma once

#include "base/error.h"
#include "base/value.h"

/** What the names of recipes, steps and parameters are made of. */
#define PLAIN_NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

/** Whether `name` is made of those, and is not empty. */
bool is_plain_name(const char *name);

typedef enum {
    PARAM_INT,
    PARAM_BOOL,
    PARAM_RANKS,
    PARAM_NAME,
    PARAM_NAMES,
    PARAM_STRING,
    PARAM_LABEL,
    PARAM_EXPR,
} ParamType;

typedef struct {
    const char *name;
    ParamType type;
    const Value *definition;
    bool required;
    const char *text;   ///< Its value, in its normal spelling; NULL if it has none.
    const char *python; ///< The same as a Python expression.
} Param;

typedef VEC(Param) Params;

/** Reads one entry of `params`, and gives the parameter its default. */
bool param_define(Arena *arena, const Value *definition, Param *param, Error *error);

/** Checks `text` against the parameter's type, and makes it the value. */
bool param_set(Arena *arena, Param *param, const char *text, Error *error);

/** Gives a parameter that has no value some valid one, so that a recipe can be checked. */
void param_set_example(Arena *arena, Param *param);

/** The parameter called `name`, or NULL. */
Param *params_find(Params params, Str name);

/** What `${name}` stands for: one of `params`, else the predefined `profilers`, else NULL. */
const Param *params_resolve(Arena *arena, Params params, Str name);

/** Starts the error for a `name` that is none of `params`, and returns false. */
bool params_fail_unknown(Arena *arena, Params params, Str name, Error *error);

/** Appends the parameters' names. */
void params_list_names(Arena *arena, Params params, Strings *names);
