/** The join is made here, not by SQLite, because an export has no index on correlation ids. */
#include "trace/analyse/layers_kernels.h"

typedef struct {
    int64_t correlation, start;
    size_t iteration;
} Call;

typedef struct {
    Arena *arena, *scratch;
    const Marks *marks;
    Map *names;
    VEC(Call) calls; ///< Those in the chosen iterations, by correlation id.
    Kernels *iterations;
    size_t whole_graphs; ///< Those that the chosen iterations replayed.
} Join;

bool kernels_require_tables(const NsightExport *export, Error *error) {
    static const char *const NEEDED[] = {NSIGHT_KERNELS_TABLE, NSIGHT_CALLS_TABLE};
    Strings tables = {0};
    VEC_EACH (table, export->tables) {
        if (!str_starts(str(*table), "ENUM_")) {
            VEC_PUSH(export->arena, tables, *table);
        }
    }
    for (size_t i = 0; i < COUNT_OF(NEEDED); i++) {
        if (!nsight_export_has(export, NEEDED[i])) {
            return FAIL_IN(error, export->path,
                           "capture with `nsys profile -t cuda,nvtx --cuda-graph-trace=node`",
                           "there is no kernel table (%s); its tables are: %s", NEEDED[i],
                           tables.count ? strings_join(export->arena, tables, ", ") : "none");
        }
    }
    return true;
}

static void add_call(void *context, const NsightEvent *taken) {
    Join *join = context;
    const Event *event = &taken->event;
    if (event->process != join->marks->pid || event->correlation == UNKNOWN) {
        return;
    }
    size_t iteration =
        ranges_find(join->marks->iterations, event->start, event->start + event->duration);
    if (iteration != NOT_FOUND) {
        Call call = {
            .correlation = event->correlation, .start = event->start, .iteration = iteration};
        VEC_PUSH(join->scratch, join->calls, call);
    }
}

static int compare_calls(const void *left, const void *right) {
    const Call *a = left, *b = right;
    return a->correlation != b->correlation ? COMPARE(a->correlation, b->correlation)
                                            : COMPARE(a->start, b->start);
}

/** The first with that id, since a runtime call and the driver call inside it share one. */
static const Call *find_call(const Join *join, int64_t correlation) {
    size_t before = VEC_COUNT_LEADING(item, join->calls, item->correlation < correlation);
    bool found = before < join->calls.count && join->calls.items[before].correlation == correlation;
    return found ? &join->calls.items[before] : NULL;
}

static void add_kernel(void *context, const NsightEvent *taken) {
    Join *join = context;
    const Event *event = &taken->event;
    const Call *call = find_call(join, event->correlation);
    if (!call) {
        return;
    }
    join->whole_graphs += taken->is_whole_graph;
    // The JSON that other tools read has one name for copies in every direction.
    Str name = event->kind == EVENT_MEMCPY ? str("Memcpy") : event->name;
    Kernel kernel = {
        .launch = call->start,
        .graph_node = taken->graph_node,
        .start = event->start,
        .duration = event->duration,
        .name = (uint32_t)map_add_copy(join->names, name),
        .has_duration = event->has_duration,
    };
    VEC_PUSH(join->arena, join->iterations[call->iteration], kernel);
}

static int compare_kernels(const void *left, const void *right) {
    const Kernel *a = left, *b = right;
    if (a->launch != b->launch) {
        return COMPARE(a->launch, b->launch);
    }
    if (a->graph_node != b->graph_node) {
        return COMPARE(a->graph_node, b->graph_node);
    }
    return COMPARE(a->start, b->start);
}

static const char *name_at(const Join *join, Kernels kernels, size_t index) {
    return index < kernels.count ? join->names->keys.items[kernels.items[index].name].data
                                 : "absent";
}

static bool require_same_as_first(const Join *join, size_t iteration, const char *path,
                                  Error *error) {
    Kernels first = join->iterations[0], other = join->iterations[iteration];
    size_t at = 0;
    while (at < first.count && at < other.count && first.items[at].name == other.items[at].name) {
        at++;
    }
    if (at == first.count && at == other.count) {
        return true;
    }
    const Range *ranges = join->marks->iterations.items;
    return FAIL_IN(error, path, "raise --warmup-times, or choose iterations that do the same work",
                   "the kernels differ between iterations %lld (%zu kernels) and %lld (%zu): "
                   "number %zu is %.200s in one and %.200s in the other",
                   (long long)ranges[0].number, first.count, (long long)ranges[iteration].number,
                   other.count, at + 1, name_at(join, first, at), name_at(join, other, at));
}

bool kernels_read(Arena *arena, NsightReader *reader, const Marks *marks, Map *names,
                  IterationKernels *kernels, Error *error) {
    AUTO_ARENA scratch = {0};
    const char *path = reader->export.path;
    *kernels = (IterationKernels){.iterations = NEW_ARRAY(arena, Kernels, marks->iterations.count)};
    Join join = {
        .arena = arena,
        .scratch = &scratch,
        .marks = marks,
        .names = names,
        .iterations = kernels->iterations,
    };
    if (!nsight_read_part(reader, NSIGHT_CALLS, add_call, &join, error)) {
        return false;
    }
    VEC_SORT(join.calls, compare_calls);
    if (!nsight_read_part(reader, NSIGHT_WORK, add_kernel, &join, error)) {
        return false;
    }
    if (join.whole_graphs) {
        return FAIL_IN(
            error, path, NSIGHT_GRAPH_ADVICE,
            "iterations %s replay graphs that were recorded as a whole, without their kernels",
            ranges_list(&scratch, marks->iterations));
    }
    for (size_t i = 0; i < marks->iterations.count; i++) {
        VEC_SORT(join.iterations[i], compare_kernels);
        if (!require_same_as_first(&join, i, path, error)) {
            return false;
        }
    }
    if (join.iterations[0].count == 0) {
        return FAIL_IN(error, path, "under CUDA graphs, " NSIGHT_GRAPH_ADVICE,
                       "no kernel was launched in iterations %s",
                       ranges_list(&scratch, marks->iterations));
    }
    VEC_EACH (kernel, join.iterations[0]) {
        VEC_PUSH(names->arena, kernels->names, kernel->name);
    }
    return true;
}
