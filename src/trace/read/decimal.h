/** Exact whole numbers from decimal text. A trace's times have more digits than a double holds. */
#pragma once

#include "base/str.h"

/** The largest magnitude that is read, so that the sum of two cannot overflow. */
#define LARGEST_DECIMAL (INT64_MAX / 2)

/**
 * Reads a number such as `-12.5e3`, times ten to the power of `shift`, rounded half away from zero.
 * False if `text` is anything else, or the result is too large.
 */
bool decimal_read(Str text, int shift, int64_t *number);
