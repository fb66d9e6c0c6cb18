/** Times, shares and counts for people. */
#pragma once

#include "trace/analyse/cost.h"

/** A time with three digits and the unit that suits it, such as "41.2 ms" or "870 us". */
const char *time_text(Arena *arena, int64_t ns);

/** Such as "16.2 GB". */
const char *bytes_text(Arena *arena, int64_t bytes);

/** `part` as a percentage, such as "41.2%"; "-" if `whole` is 0. */
const char *share_text(Arena *arena, int64_t part, int64_t whole);

/** A whole number. */
const char *number_text(Arena *arena, int64_t number);

/** A number with its noun, such as "1 step" or "2 steps". */
const char *count_text(Arena *arena, int64_t count, const char *noun);

/** Such as "2.7 TB/s", or "610 TFLOP/s" for work that arithmetic limits; NULL if it is unknown. */
const char *rate_text(Arena *arena, Cost cost, int64_t ns);
