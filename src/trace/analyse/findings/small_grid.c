// A long kernel has so few blocks that most of the device's multiprocessors (SMs) stay empty.
#include "trace/analyse/inputs.h"
#include "trace/analyse/savings.h"
#include "trace/model/kernel_name.h"
#include "trace/model/name_lists.h"

/** The calls of one kernel from one place that have a small grid. */
typedef struct {
    Savings savings;
    int64_t least_blocks, most_blocks;
} SmallGrid;

typedef VEC(SmallGrid) SmallGrids;

/** How long it runs before another kernel starts, which may fill the empty SMs. */
static int64_t time_alone(const Search *search, const DeviceEvent *event) {
    const DeviceEvent *last = VEC_LAST(search->trace->events);
    int64_t end = event->start + event->duration, beside_ns = 0;
    for (const DeviceEvent *next = event + 1; next <= last && next->start < end; next++) {
        if (next->device == event->device && next->kind == DEVICE_KERNEL) {
            beside_ns = end - next->start;
            break;
        }
    }
    return search_unclaimed_ns(search, event) - beside_ns;
}

/** The blocks of a long kernel that has a small grid and the device mostly to itself; else 0. */
static int64_t blocks_if_small(const Search *search, const DeviceEvent *event) {
    const Trace *trace = search->trace;
    if (event->kind != DEVICE_KERNEL || event->names_collective ||
        event->duration <= SHORTEST_SMALL_GRID_NS || !search_has_work(search, event)) {
        return 0;
    }
    double blocks = grid_blocks(trace_name(trace, event->grid));
    bool is_small = blocks * SMALL_GRID_PARTS < (double)trace->facts.sm_count &&
                    search_unclaimed_ns(search, event) &&
                    time_alone(search, event) > event->duration / 2 &&
                    !name_is_in(kernel_work(trace_name(trace, event->name)), "waiting kernels");
    return is_small ? (int64_t)blocks : 0;
}

static SmallGrids measure(const Search *search) {
    Map keys = {.arena = search->scratch};
    SmallGrids grids = {0};
    VEC_EACH (event, search->trace->events) {
        int64_t blocks = blocks_if_small(search, event);
        if (!blocks) {
            continue;
        }
        const Name *key[] = {name_of_event(search->namer, event->name), event_code(search, event)};
        size_t number = map_add_copy(&keys, KEY_OF(key));
        if (number >= grids.count) {
            VEC_PUSH(search->scratch, grids, (SmallGrid){.least_blocks = blocks});
        }
        SmallGrid *grid = &grids.items[number];
        grid->least_blocks = lesser(grid->least_blocks, blocks);
        grid->most_blocks = greater(grid->most_blocks, blocks);
        int64_t on_all_ns = event->duration / search->trace->facts.sm_count * blocks;
        VEC_PUSH(search->scratch, grid->savings,
                 (Saving){event, time_alone(search, event) - greater(on_all_ns, KERNEL_START_NS)});
    }
    return grids;
}

static Finding word(const Search *search, const SmallGrid *grid) {
    Arena *arena = search->arena;
    const DeviceEvent *first = grid->savings.items[0].event;
    const Name *code = event_code(search, first);
    Categorizer categorizer = {.arena = search->scratch, .trace = search->trace};
    Category category = categorize(&categorizer, first->name, first->stack);
    int64_t sms = search->trace->facts.sm_count, calls = (int64_t)grid->savings.count;
    int64_t ns = savings_events_ns(grid->savings);
    return (Finding){
        .code = code,
        .figures = {{"blocks", grid->most_blocks},
                    {"sms", sms},
                    {"call_ns", ns / calls},
                    {"kernels_ns", ns / search->verdict->steps}},
        .summary =
            format(arena, "The %s%skernel %s runs on %s%lld of %lld SMs%s",
                   category == CATEGORY_OTHER ? "" : category_name(category),
                   category == CATEGORY_OTHER ? "" : " ", kernel_in_words(search, first->name),
                   grid->least_blocks < grid->most_blocks ? "at most " : "",
                   (long long)grid->most_blocks, (long long)sms, at_place(arena, code)),
        .evidence = format(arena,
                           "Its grid leaves the GPU's other multiprocessors (SMs) empty for %s a "
                           "call, which is %s of the GPU's work.",
                           time_text(arena, ns / calls),
                           share_text(arena, ns, greater(ns, verdict_busy_ns(search->verdict)))),
        .advice = category == CATEGORY_ATTENTION
                      ? "Use an attention kernel that splits the keys over more blocks."
                      : "Use a kernel that splits the work over more blocks, or run it beside "
                        "other work on a second stream.",
    };
}

void find_small_grid(Search *search) {
    SmallGrids grids = measure(search);
    VEC_EACH (grid, grids) {
        if (search_is_share(search, savings_ns(search, grid->savings), LEAST_FINDING_PERCENT)) {
            search_report_savings(search, word(search, grid), grid->savings);
        }
    }
}
