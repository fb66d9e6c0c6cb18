/** Python's cached bytecode, which can hide an edit to its source. */
#pragma once

#include "base/error.h"

/**
 * Removes `__pycache__/NAME.*.pyc` for the file `NAME.py`. Fails only if one stays that Python
 * would load without looking at the source. With `only_unchecked`, just those are removed.
 * If `source` is below `root`, which may be NULL, links resolve inside that.
 */
bool bytecode_remove(const char *root, const char *source, bool only_unchecked, Error *error);
