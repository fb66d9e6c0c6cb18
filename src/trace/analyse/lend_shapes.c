/**
 * A stack holds for any batch, but shapes hold for only one. A replay is taken to have a step's
 * batch if that step ran all of its kernels in a row, from the same code, with the same names and
 * grids, and had as many requests if both traces say. Where several steps fit, an operator gets
 * shapes only if they all agree on them: attention's may grow while no grid does.
 */
#include "trace/analyse/lend_shapes.h"

/** A replay is compared with no more of the reference than this, which keeps the time linear. */
enum { MOST_PLACES = 256 };

typedef struct BatchKernel {
    uint32_t key;
    LentOperator lent;
    int64_t requests; ///< Of its step.
} BatchKernel;

/** The names are the reference's. A copy or a fill has neither. */
typedef struct {
    uint32_t call_path;
    NameId name, grid;
} KernelKey;

static bool is_kernel(const Trace *trace, const DeviceEvent *event) {
    return kind_of_work(event->kind, trace_name(trace, event->name)) == DEVICE_KERNEL;
}

static int64_t requests_of(const Trace *trace, const DeviceEvent *event) {
    return event->step == NO_STEP ? UNKNOWN : trace->steps.items[event->step].requests;
}

static void keep_shapes_if_same(const Trace *reference, LentOperator *kept, LentOperator other) {
    const Operator *all = reference->operators.items;
    kept->has_shapes &= other.has_shapes && !memcmp(&all[kept->op], &all[other.op], sizeof *all);
}

Batches batches_make(Arena *arena, const Trace *reference) {
    Batches batches = {.arena = arena,
                       .reference = reference,
                       .places.keys.arena = arena,
                       .step_starts.keys.arena = arena};
    VEC_EACH (op, reference->operators) {
        batches.has_shapes |= op->dims != NO_NAME;
    }
    return batches;
}

static uint32_t number_kernel(Batches *batches, const DeviceEvent *event, const StackInfo *info) {
    KernelKey key = {.call_path = info[event->stack].call_path};
    if (is_kernel(batches->reference, event)) {
        key.name = event->name;
        key.grid = event->grid;
    }
    return (uint32_t)DICT_INDEX(batches->places, KEY_OF(key), (Sequence){0});
}

void batches_add(Batches *batches, DeviceEvents step, const StackInfo *info) {
    if (!batches->has_shapes) {
        return;
    }
    AUTO_ARENA scratch = {0};
    int64_t requests = requests_of(batches->reference, step.items[0]);
    uint32_t *keys = NEW_ARRAY(&scratch, uint32_t, step.count);
    Buffer identity = {.arena = &scratch};
    buffer_add(&identity, KEY_OF(requests));
    for (size_t i = 0; i < step.count; i++) {
        keys[i] = number_kernel(batches, step.items[i], info);
        buffer_add(&identity, KEY_OF(keys[i]));
    }
    uint32_t start =
        *DICT_AT(batches->step_starts, buffer_str(&identity), (uint32_t)batches->kernels.count);
    for (uint32_t i = 0, at = start; i < step.count; i++, at++) {
        LentOperator lent = {.op = step.items[i]->op, .has_shapes = true};
        if (at < batches->kernels.count) {
            keep_shapes_if_same(batches->reference, &batches->kernels.items[at].lent, lent);
        } else {
            VEC_PUSH(batches->arena, batches->kernels, (BatchKernel){keys[i], lent, requests});
            VEC_PUSH(batches->arena, batches->places.items[keys[i]], at);
        }
    }
}

static NameId name_in_reference(const Batches *batches, const Trace *trace, NameId name) {
    size_t found = map_find(&batches->reference->names, trace_name(trace, name));
    return found == NOT_FOUND ? NO_NAME : (NameId)found;
}

/** False unless the reference has each kernel, with its grid. Copies alone show no batch. */
static bool find_keys(const Batches *batches, const Trace *trace, DeviceEvents replay,
                      const ReferenceKernel **matches, uint32_t *keys) {
    bool has_grid = false;
    for (size_t i = 0; i < replay.count; i++) {
        const DeviceEvent *event = replay.items[i];
        if (!matches[i]) {
            return false;
        }
        KernelKey key = {.call_path = matches[i]->info->call_path};
        if (is_kernel(trace, event)) {
            key.name = name_in_reference(batches, trace, event->name);
            key.grid = name_in_reference(batches, trace, event->grid);
            if (key.grid == NO_NAME) {
                return false;
            }
            has_grid |= !event->names_collective;
        }
        size_t number = map_find(&batches->places.keys, KEY_OF(key));
        if (number == NOT_FOUND) {
            return false;
        }
        keys[i] = (uint32_t)number;
    }
    return has_grid;
}

static bool is_same_batch(const BatchKernel *kernels, Sequence keys, int64_t requests) {
    for (size_t i = 0; i < keys.count; i++) {
        bool are_known = requests != UNKNOWN && kernels[i].requests != UNKNOWN;
        if (kernels[i].key != keys.items[i] || (are_known && kernels[i].requests != requests)) {
            return false;
        }
    }
    return true;
}

bool batches_find(const Batches *batches, const Trace *trace, DeviceEvents replay,
                  const ReferenceKernel **matches, LentOperator *operators) {
    AUTO_ARENA scratch = {0};
    Sequence keys = {.items = NEW_ARRAY(&scratch, uint32_t, replay.count), .count = replay.count};
    if (!batches->has_shapes || !find_keys(batches, trace, replay, matches, keys.items)) {
        return false;
    }
    const Sequence *places = batches->places.items;
    size_t rarest = 0;
    for (size_t i = 0; i < keys.count; i++) {
        rarest = places[keys.items[i]].count < places[keys.items[rarest]].count ? i : rarest;
    }
    Sequence candidates = places[keys.items[rarest]];
    candidates.count = candidates.count < MOST_PLACES ? candidates.count : MOST_PLACES;
    bool is_found = false;
    VEC_EACH (place, candidates) {
        if (*place < rarest || *place - rarest + keys.count > batches->kernels.count) {
            continue;
        }
        const BatchKernel *kernels = &batches->kernels.items[*place - rarest];
        if (!is_same_batch(kernels, keys, requests_of(trace, replay.items[0]))) {
            continue;
        }
        for (size_t i = 0; i < keys.count; i++) {
            operators[i] = is_found ? operators[i] : kernels[i].lent;
            keep_shapes_if_same(batches->reference, &operators[i], kernels[i].lent);
        }
        is_found = true;
    }
    return is_found;
}
