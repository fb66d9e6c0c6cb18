/** Sets of times, and medians: the arithmetic of the analyses. */
#pragma once

#include "trace/model/trace.h"

static inline int64_t lesser(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t greater(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/** `ns` times `part` over `whole`, but no more than `ns`. */
static inline int64_t part_of(int64_t ns, int64_t part, int64_t whole) {
    return whole <= 0      ? 0
           : part >= whole ? ns
                           : lesser(ns, (int64_t)((double)ns * (double)part / (double)whole));
}

typedef struct {
    int64_t start, end;
    int64_t before; ///< The length of all earlier ones.
} IntervalInSet;

/** A union of intervals. Zeroed, it is empty. */
typedef VEC(IntervalInSet) IntervalSet;

/** Intervals must be added in the order of their starts. Returns the part that is new. */
Interval interval_set_add(Arena *arena, IntervalSet *set, Interval interval);

/** How much of the interval is in the set. */
int64_t interval_set_overlap(const IntervalSet *set, Interval interval);

/** The union of intervals in any order. */
IntervalSet interval_set_of(Arena *arena, Intervals intervals);

typedef VEC(int64_t) Numbers;

void numbers_sort(Numbers numbers);

/** Sorts the numbers. Of an even count, it is the mean of the middle two; of none, 0. */
int64_t median_of(Numbers numbers);
