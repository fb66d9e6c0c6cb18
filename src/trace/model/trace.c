#include "trace/model/trace.h"

#include <assert.h>

const char *stage_name(Stage stage) {
    static const char *const NAMES[STAGE_COUNT] = {
        [STAGE_PREFILL] = "prefill",
        [STAGE_DECODE] = "decode",
        [STAGE_MIXED] = "mixed",
        [STAGE_UNKNOWN] = "unknown",
    };
    assert(stage < STAGE_COUNT);
    return NAMES[stage];
}

NameId trace_add_name(Trace *trace, Str name) {
    return (NameId)map_add_copy(&trace->names, name);
}

StackId trace_add_level(Trace *trace, Level level) {
    uint32_t key[] = {level.outer, level.name, level.kind};
    size_t number = map_add_copy(&trace->level_keys, KEY_OF(key));
    if (number == trace->levels.count) {
        VEC_PUSH(&trace->arena, trace->levels, level);
    }
    return (StackId)number;
}

void trace_open(Trace *trace, const char *path) {
    *trace = (Trace){.path = path};
    trace->names.arena = trace->level_keys.arena = &trace->arena;
    trace_add_name(trace, str(""));     // NO_NAME
    trace_add_level(trace, (Level){0}); // NO_STACK
}

StackId trace_copy_stack(Trace *to, const Trace *from, StackId stack) {
    if (stack == NO_STACK) {
        return NO_STACK;
    }
    Level level = from->levels.items[stack];
    level.outer = trace_copy_stack(to, from, level.outer);
    level.name = trace_add_name(to, trace_name(from, level.name));
    return trace_add_level(to, level);
}

void trace_free(Trace *trace) {
    arena_free(&trace->arena);
}

static int compare_work(const void *left, const void *right) {
    const DeviceEvent *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->launch, b->launch);
}

void trace_sort_events(Trace *trace) {
    VEC_SORT(trace->events, compare_work);
}
