/*
 * Picks the kernels of one typical layer, for `--by sequence`. With stacks, that is the middle
 * instance of the model's repeated module. Without, it is one period of a step's kernels:
 *
 *   embed  norm gemm attention gemm  norm gemm attention gemm  norm gemm attention gemm  head
 *          |----- the period -----|
 */
#include "trace/analyse/profile.h"

#include "base/dict.h"

typedef VEC(const DeviceEvent *) Events;

typedef struct {
    VEC(StackId) instances;
    int64_t ns;
} ClassSum;

/** Of the repeated classes of module, the middle instance of the one that takes the most time. A
 * stack of layers takes little more than its layers, so a close second with more instances wins. */
static StackId choose_layer(const Trace *trace, Arena *arena, Events events) {
    DICT(ClassSum) sums = {.keys.arena = arena};
    bool *is_seen = NEW_ARRAY(arena, bool, trace->names.keys.count);
    VEC_EACH (event, events) {
        for (StackId level = trace_innermost(trace, (*event)->stack)->layer; level;
             level = trace_innermost(trace, trace->levels.items[level].outer)->layer) {
            ClassSum *sum = DICT_AT(sums, trace_frame(trace, level)->class, (ClassSum){0});
            sum->ns += (*event)->duration;
            if (!is_seen[trace->levels.items[level].name]) {
                is_seen[trace->levels.items[level].name] = true;
                VEC_PUSH(arena, sum->instances, level);
            }
        }
    }
    int64_t most = 0;
    VEC_EACH (sum, sums) {
        most = sum->instances.count > 1 ? greater(most, sum->ns) : most;
    }
    StackId chosen = NO_STACK;
    size_t count = 1;
    int64_t ns = 0;
    VEC_EACH (sum, sums) {
        bool is_better = sum->ns >= most / 50 * 49 &&
                         (sum->instances.count > count ||
                          (sum->instances.count == count && chosen && sum->ns >= ns));
        if (is_better) {
            count = sum->instances.count;
            ns = sum->ns;
            chosen = sum->instances.items[(count - 1) / 2];
        }
    }
    return chosen;
}

static bool is_in_layer(const Trace *trace, StackId stack, NameId layer) {
    while (stack && trace->levels.items[stack].name != layer) {
        stack = trace->levels.items[stack].outer;
    }
    return stack != NO_STACK;
}

/** Without modules, a layer is the period of the kernels: the count that has the most time. */
static Span choose_period(const Trace *trace, Arena *arena, Events events) {
    int64_t *counts = NEW_ARRAY(arena, int64_t, trace->names.keys.count);
    int64_t *ns_by_count = NEW_ARRAY(arena, int64_t, events.count + 1);
    VEC_EACH (event, events) {
        counts[(*event)->name]++;
    }
    VEC_EACH (event, events) {
        ns_by_count[counts[(*event)->name]] += (*event)->duration + 1;
    }
    int64_t layers = 0;
    for (size_t count = 2; count <= events.count; count++) {
        layers = ns_by_count[count] > ns_by_count[layers] ? (int64_t)count : layers;
    }
    Offsets starts = {0};
    for (size_t i = 0; i < events.count; i++) {
        NameId name = events.items[i]->name;
        if (starts.count ? name == events.items[starts.items[0]]->name : counts[name] == layers) {
            VEC_PUSH(arena, starts, i);
        }
    }
    size_t middle = starts.count / 2;
    return middle ? (Span){starts.items[middle - 1], starts.items[middle]}
                  : (Span){0, events.count};
}

void profile_add_sequence(Profile *profile, uint32_t step) {
    const Trace *trace = profile->trace;
    AUTO_ARENA scratch = {0};
    Events events = {0};
    VEC_EACH (event, trace->events) {
        if (profile_step_of(profile, event) == step && event->device == profile->device) {
            VEC_PUSH(&scratch, events, event);
        }
    }
    if (!events.count) {
        return;
    }
    StackId layer = choose_layer(trace, &scratch, events);
    Span span = layer ? (Span){0, events.count} : choose_period(trace, &scratch, events);
    Categorizer categorizer = {.arena = &scratch, .trace = trace};
    for (size_t i = span.start, position = 0; i < span.end; i++) {
        const DeviceEvent *event = events.items[i];
        if (!layer || is_in_layer(trace, event->stack, trace->levels.items[layer].name)) {
            Sample sample = {sample_key_of_event(trace, event), 1, event->duration,
                             .cost = {UNKNOWN, UNKNOWN}};
            sample.category = categorize(&categorizer, event->name, event->stack);
            sample.key.position = (uint32_t)++position;
            VEC_PUSH(profile->arena, profile->samples[OF_SEQUENCE], sample);
        }
    }
}
