#include "trace/read/symptoms.h"

static const char *const FAULT_CAUSES[FAULT_KIND_COUNT] = {
    [FAULT_ODD_BYTES] =
        "some names have control bytes or invalid UTF-8, which strict JSON readers reject",
    [FAULT_QUOTE] = "the profiler did not escape a quote in a name",
    [FAULT_BACKSLASH] = "the profiler did not escape a backslash in a name",
    [FAULT_BARE_WORD] = "the profiler wrote a bare inf, NaN or N/A, which JSON does not have",
    [FAULT_NO_VALUE] = "the profiler left a value missing",
    [FAULT_LAST_COMMA] = "the profiler wrote a comma before a closing bracket",
};

static void note_event(Symptoms *symptoms, const Event *event) {
    symptoms->events++;
    symptoms->negative_durations += event->has_duration && event->duration < 0;
    symptoms->has_operators |= event->kind == EVENT_OPERATOR;
    if (event->kind == EVENT_KERNEL || event->kind == EVENT_MEMCPY || event->kind == EVENT_MEMSET) {
        symptoms->has_device_work = true;
        symptoms->untimed_work += !event->has_start || !event->has_duration;
    }
    if (event->kind == EVENT_RUNTIME_CALL && !symptoms->has_launches) {
        symptoms->has_launches = str_contains(event->name, "Launch");
    }
}

void symptoms_note(Symptoms *symptoms, const Piece *piece, const Window *window) {
    for (size_t i = 0; i < piece->fault_count; i++) {
        const Fault *fault = &piece->faults[i];
        if (symptoms->faults[fault->kind].count++ == 0) {
            symptoms->faults[fault->kind].first_offset = window_offset(window, fault->text.data);
        }
    }
    if (piece->kind == PIECE_EVENT) {
        note_event(symptoms, &piece->event);
    }
}

/** The one most telling thing that the trace lacks, or NULL. */
static const char *what_is_missing(const Symptoms *symptoms) {
    if (!symptoms->events) {
        return "the trace is empty: it has no events";
    }
    if (symptoms->has_device_work) {
        return NULL;
    }
    if (symptoms->has_launches) {
        return "the trace has launches but no kernels: the device was not recorded";
    }
    return symptoms->has_operators ? NULL : "the trace has no operators, as when a server is idle";
}

void symptoms_report(const Symptoms *symptoms, bool is_whole, Arena *arena, TraceFacts *facts) {
    for (FaultKind kind = 0; kind < FAULT_KIND_COUNT; kind++) {
        size_t count = symptoms->faults[kind].count;
        const char *warning = FAULT_CAUSES[kind];
        if (count && kind != FAULT_ODD_BYTES) {
            facts->is_invalid = true;
            warning = format(arena, "%s (%s near byte %zu)", warning,
                             count == 1 ? "once," : format(arena, "%zu times, first", count),
                             symptoms->faults[kind].first_offset);
        }
        if (count) {
            VEC_PUSH(arena, facts->warnings, warning);
        }
    }
    size_t negative = symptoms->negative_durations;
    if (negative) {
        VEC_PUSH(arena, facts->warnings,
                 format(arena, "%zu %s a negative duration, which no sum includes", negative,
                        negative == 1 ? "event has" : "events have"));
    }
    if (symptoms->untimed_work) {
        VEC_PUSH(arena, facts->warnings,
                 format(arena,
                        "device work whose ts or dur is missing or unusable is in no sum: %zu %s",
                        symptoms->untimed_work, symptoms->untimed_work == 1 ? "event" : "events"));
    }
    const char *missing = is_whole ? what_is_missing(symptoms) : NULL;
    if (missing) {
        VEC_PUSH(arena, facts->warnings, missing);
    }
}
