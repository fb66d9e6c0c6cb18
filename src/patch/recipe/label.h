/** Labels: text with `{fields}`, as in an f-string. */
#pragma once

#include "base/error.h"

/**
 * Writes the label as `"text {}".format(field)`. Unlike an f-string, that takes any quotes in its
 * fields on any version of Python.
 */
bool label_to_python(Arena *arena, Str label, const char **python, Error *error);
