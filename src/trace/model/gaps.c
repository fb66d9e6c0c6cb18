#include "trace/model/gaps.h"

enum { GAPS_OF_A_STAGE = 10 };

Occupation occupancy_add(Occupancy *occupancy, const DeviceEvent *event) {
    if (event->kind == DEVICE_OPERATOR) {
        return (Occupation){.busy_ns = event->duration}; // Own times do not overlap.
    }
    while (occupancy->ends.count <= event->device) {
        VEC_PUSH(occupancy->arena, occupancy->ends, INT64_MIN);
    }
    int64_t *busy_until = &occupancy->ends.items[event->device],
            end = event->start + event->duration;
    if (*busy_until == INT64_MIN) {
        *busy_until = event->start;
    }
    Occupation added = {0};
    if (*busy_until < event->start) {
        added.idle_ns = event->start - *busy_until;
        *busy_until = event->start;
    }
    if (*busy_until < end) {
        added.busy_ns = end - *busy_until;
        *busy_until = end;
    }
    return added;
}

/** Keeps `longest` sorted, with the longest first. */
static void keep_if_long(Gap longest[GAPS_OF_A_STAGE], Gap gap) {
    size_t at = GAPS_OF_A_STAGE;
    for (; at > 0 && longest[at - 1].duration < gap.duration; at--) {
        if (at < GAPS_OF_A_STAGE) {
            longest[at] = longest[at - 1];
        }
    }
    if (at < GAPS_OF_A_STAGE) {
        longest[at] = gap;
    }
}

static int compare_gaps(const void *left, const void *right) {
    const Gap *a = left, *b = right;
    return a->duration != b->duration ? COMPARE(b->duration, a->duration)
                                      : COMPARE(a->next_event, b->next_event);
}

void gaps_find(Trace *trace) {
    AUTO_ARENA scratch = {0};
    Occupancy occupancy = {.arena = &scratch};
    Gap longest[STAGE_COUNT + 1][GAPS_OF_A_STAGE] = {0}; // The last is for work of no step.
    for (uint32_t i = 0; i < trace->events.count; i++) {
        const DeviceEvent *event = &trace->events.items[i];
        int64_t idle = occupancy_add(&occupancy, event).idle_ns;
        keep_if_long(longest[event_stage(trace, event)],
                     (Gap){.start = event->start - idle, .duration = idle, .next_event = i});
    }
    for (size_t stage = 0; stage < COUNT_OF(longest); stage++) {
        for (size_t i = 0; i < GAPS_OF_A_STAGE && longest[stage][i].duration; i++) {
            VEC_PUSH(&trace->arena, trace->gaps, longest[stage][i]);
        }
    }
    VEC_SORT(trace->gaps, compare_gaps);
}
