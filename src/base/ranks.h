/** Sets of ranks, written `0,3-5` or `all`. */
#pragma once

#include "base/error.h"

typedef struct {
    bool all;
    VEC(int64_t) numbers; ///< Ascending, without repeats; empty for `all`.
} Ranks;

/** Reads a set of ranks. */
bool ranks_parse(Arena *arena, const char *text, Ranks *ranks, Error *error);

/** Sorts the numbers and drops repeats. */
void ranks_normalize(Ranks *ranks);

/** Whether two normalized sets are the same. */
bool ranks_equal(Ranks a, Ranks b);

/** Writes the set the way ranks_parse reads it, with runs as ranges. */
const char *ranks_format(Arena *arena, Ranks ranks);

/** Writes the set as a Python tuple; `None` for all. */
const char *ranks_to_python(Arena *arena, Ranks ranks);
