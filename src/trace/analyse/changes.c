#include "trace/analyse/changes.h"

#include <math.h>
#include <stdlib.h>

int64_t amount_step_ns(Amount amount) {
    if (!amount.steps) {
        return 0;
    }
    return amount.ns / amount.steps + (2 * (amount.ns % amount.steps) >= amount.steps);
}

double amount_step_count(Amount amount) {
    return amount.steps ? (double)amount.count / (double)amount.steps : 0;
}

int64_t change_ns(const Change *change) {
    return amount_step_ns(change->after) - amount_step_ns(change->before);
}

double change_percent(const Change *change) {
    if (!change->before.ns) {
        return change->after.ns ? INFINITY : 0;
    }
    if (!change->after.ns) {
        return -100;
    }
    // With only one division, growth that is exactly at a limit does not round to above it.
    long double before = (long double)change->before.ns * change->after.steps;
    long double after = (long double)change->after.ns * change->before.steps;
    return (double)(100 * (after - before) / before);
}

ChangeKind change_kind(const Change *change) {
    if (amount_occurs(change->before) != amount_occurs(change->after)) {
        return amount_occurs(change->after) ? CHANGE_ADDED : CHANGE_REMOVED;
    }
    if (change_ns(change) == 0) {
        return CHANGE_SAME;
    }
    return change_ns(change) > 0 ? CHANGE_SLOWER : CHANGE_FASTER;
}

double spread_percent(const StepTimesDiff *times) {
    return 100 * (double)times->spread_ns / (double)greater(1, times->median.before.ns);
}

bool is_beyond_spread(const StepTimesDiff *times) {
    return times->fewest_steps >= FEWEST_COMPARED_STEPS &&
           llabs(change_ns(&times->median)) > times->spread_ns;
}

double fastest_growth_percent(const StepTimesDiff *times) {
    bool is_faster = is_beyond_spread(times) && change_ns(&times->median) < 0;
    return times->fastest.before.steps && !is_faster ? change_percent(&times->fastest) : 0;
}
