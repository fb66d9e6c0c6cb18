/** A longest common subsequence of two sequences of small numbers, in linear space. */
#pragma once

#include "base/str.h"

typedef VEC(uint32_t) Sequence;

/** For each item of `a`, the index of its partner in `b`, or NOT_FOUND. Partners ascend. */
size_t *lcs_align(Arena *arena, Sequence a, Sequence b);
