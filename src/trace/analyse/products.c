/*
 * The nth call of a kernel is the same product in every step. These places are sorted by their
 * median time, and a new product starts wherever that time jumps:
 *
 *   in a step   230  90  231  89  229  91 us
 *   product       1   0    1   0    1   0
 */
#include "trace/analyse/products.h"

#include "base/dict.h"
#include "trace/analyse/intervals.h"
#include "trace/analyse/thresholds.h"

typedef struct {
    size_t kernel;     ///< Numbers a name, a grid and a stage together.
    Offsets events;    ///< One from each step.
    int64_t median_ns; ///< Of those events.
} Place;

typedef DICT(Place) Places;

static Places list_places(Arena *arena, Categorizer *categorizer) {
    const Trace *trace = categorizer->trace;
    Map kernels = {.arena = arena};
    DICT(size_t) calls = {.keys.arena = arena}; // How often a step has run a kernel so far.
    Places places = {.keys.arena = arena};
    VEC_EACH (event, trace->events) {
        if (event->kind != DEVICE_KERNEL || event->step == NO_STEP ||
            trace->operators.items[event->op].dims ||
            categorize(categorizer, event->name, NO_STACK) != CATEGORY_GEMM) {
            continue;
        }
        uint32_t kernel_key[] = {event->name, event->grid, event_stage(trace, event)};
        size_t kernel = map_add_copy(&kernels, KEY_OF(kernel_key));
        size_t step_key[] = {kernel, event->step, event->device};
        size_t key[] = {kernel, (*DICT_AT(calls, KEY_OF(step_key), 0))++};
        Place *place = DICT_AT(places, KEY_OF(key), (Place){kernel});
        VEC_PUSH(arena, place->events, (size_t)(event - trace->events.items));
    }
    return places;
}

static int compare_places(const void *left, const void *right) {
    const Place *a = left, *b = right;
    return a->kernel != b->kernel ? COMPARE(a->kernel, b->kernel)
                                  : COMPARE(a->median_ns, b->median_ns);
}

static bool is_jump(int64_t from_ns, int64_t to_ns) {
    return to_ns - from_ns > SMALL_KERNEL_NS && to_ns / OTHER_PRODUCT_PERCENT > from_ns / 100;
}

uint32_t *number_products(Categorizer *categorizer) {
    const Trace *trace = categorizer->trace;
    AUTO_ARENA scratch = {0};
    Places places = list_places(&scratch, categorizer);
    Numbers times = {0};
    VEC_EACH (place, places) {
        times.count = 0;
        VEC_EACH (index, place->events) {
            VEC_PUSH(&scratch, times, trace->events.items[*index].duration);
        }
        place->median_ns = median_of(times);
    }
    VEC_SORT(places, compare_places);
    uint32_t *products = NEW_ARRAY(categorizer->arena, uint32_t, trace->events.count), product = 0;
    VEC_EACH (place, places) {
        bool is_first = place == places.items || place[-1].kernel != place->kernel;
        product = is_first ? 0 : product + is_jump(place[-1].median_ns, place->median_ns);
        VEC_EACH (index, place->events) {
            products[*index] = product;
        }
    }
    return products;
}
