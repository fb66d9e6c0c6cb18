/** The check of an `expr` parameter against its `gives`. */
#pragma once

#include "base/error.h"

/**
 * Fails if the text of the expression shows that it can give something other than None or one of
 * the `allowed` strings. What is known only at run time passes.
 */
bool results_check(const char *text, Strings allowed, Error *error);
