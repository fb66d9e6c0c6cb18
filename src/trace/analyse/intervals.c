#include "trace/analyse/intervals.h"

Interval interval_set_add(Arena *arena, IntervalSet *set, Interval interval) {
    IntervalInSet *last = set->count ? VEC_LAST(*set) : NULL;
    if (last && interval.start <= last->end) {
        interval = (Interval){last->end, greater(last->end, interval.end)};
        last->end = interval.end;
    } else if (interval.start < interval.end) {
        int64_t before = last ? last->before + last->end - last->start : 0;
        VEC_PUSH(arena, *set, (IntervalInSet){interval.start, interval.end, before});
    }
    return interval;
}

static int64_t length_before(const IntervalSet *set, int64_t time) {
    size_t begun = VEC_COUNT_LEADING(item, *set, item->start < time);
    if (!begun) {
        return 0;
    }
    const IntervalInSet *last = &set->items[begun - 1];
    return last->before + lesser(time, last->end) - last->start;
}

int64_t interval_set_overlap(const IntervalSet *set, Interval interval) {
    if (!set->count || interval.end <= set->items[0].start ||
        interval.start >= VEC_LAST(*set)->end) {
        return 0;
    }
    return greater(0, length_before(set, interval.end) - length_before(set, interval.start));
}

/** It serves for an Interval too, which starts with its start. */
static int compare_numbers(const void *left, const void *right) {
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

IntervalSet interval_set_of(Arena *arena, Intervals intervals) {
    Intervals sorted = {0};
    VEC_EACH (interval, intervals) {
        VEC_PUSH(arena, sorted, *interval);
    }
    VEC_SORT(sorted, compare_numbers);
    IntervalSet set = {0};
    VEC_EACH (interval, sorted) {
        interval_set_add(arena, &set, *interval);
    }
    return set;
}

void numbers_sort(Numbers numbers) {
    VEC_SORT(numbers, compare_numbers);
}

int64_t median_of(Numbers numbers) {
    if (!numbers.count) {
        return 0;
    }
    numbers_sort(numbers);
    int64_t low = numbers.items[(numbers.count - 1) / 2];
    return low + (numbers.items[numbers.count / 2] - low) / 2;
}
