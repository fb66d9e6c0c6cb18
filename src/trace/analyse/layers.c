/**
 * No layer ranges are recorded under CUDA graphs. So the launches of an eager trace say which of an
 * iteration's kernels each layer holds, and aligning the two traces' kernel names, as `diff` aligns
 * lines, carries those spans over to the graph trace:
 *
 *   eager   embed [ norm  add  mul  gemm ] [ norm  gemm ] head      [ ] is a layer's NVTX range
 *   graph   embed   norm  fused     gemm     norm  gemm   head
 *
 * `fused` has no partner, but lies between two kernels of the first layer, so it is in that layer.
 * Each kernel's times are then averaged over the graph trace's iterations.
 */
#include "trace/analyse/layers.h"

#include "base/lcs.h"
#include "trace/model/load.h"

#include <stdlib.h>

/** In launch order. Here copies and memsets count as kernels. */
typedef VEC(const DeviceEvent *) Kernels;

typedef struct {
    const char *path;
    ChosenRanges chosen;
    Kernels *kernels; ///< For each chosen iteration. They lie in Builder.trace.
    Sequence names; ///< Of an iteration's kernels, as numbers in Builder.names. All have the same.
} Input;

typedef struct {
    Arena *arena;
    const LayersRequest *request;
    Timeline *timeline;
    Error *error;
    Trace trace; ///< The one that was read last. One at a time is in memory.
    Map names;   ///< Numbers the kernels' names alike in both traces.
    Input eager, graph;
    Ranges *by_iteration; ///< The layers of each iteration of the eager trace.
    Ranges layers;        ///< Those of the eager trace's first iteration.
    Span *spans;          ///< For each layer, the indices of its kernels.
} Builder;

static bool require_kernel_tables(const NsightExport *export, Error *error) {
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

static bool is_in_chosen_iteration(const void *context, const Event *call) {
    const ChosenRanges *chosen = context;
    return call->process == chosen->pid &&
           ranges_find(chosen->iterations, call->start, call->start + call->duration) != NOT_FOUND;
}

static int64_t launch_time(const Trace *trace, const DeviceEvent *kernel) {
    return trace->calls.items[kernel->launch].time;
}

/** A graph's kernels share one launch, and on several streams they may start in any order. */
static int compare_launch_order(const void *left, const void *right, void *trace) {
    const DeviceEvent *a = *(const DeviceEvent *const *)left,
                      *b = *(const DeviceEvent *const *)right;
    if (launch_time(trace, a) != launch_time(trace, b)) {
        return COMPARE(launch_time(trace, a), launch_time(trace, b));
    }
    return a->graph_node != b->graph_node ? COMPARE(a->graph_node, b->graph_node)
                                          : COMPARE(a->start, b->start);
}

static bool group_by_iteration(Builder *builder, Input *input) {
    Trace *trace = &builder->trace;
    Ranges iterations = input->chosen.iterations;
    input->kernels = NEW_ARRAY(&trace->arena, Kernels, iterations.count);
    VEC_EACH (kernel, trace->events) {
        if (kernel->is_whole_graph) {
            return FAIL_IN(
                builder->error, input->path, NSIGHT_GRAPH_ADVICE,
                "iterations %s replay graphs that were recorded as a whole, without their kernels",
                ranges_list(builder->arena, iterations));
        }
        int64_t time = launch_time(trace, kernel);
        Kernels *kernels = &input->kernels[ranges_find(iterations, time, time)];
        VEC_PUSH(&trace->arena, *kernels, kernel);
    }
    for (size_t i = 0; i < iterations.count; i++) {
        Kernels kernels = input->kernels[i];
        if (kernels.count) {
            qsort_r(kernels.items, kernels.count, sizeof(const DeviceEvent *), compare_launch_order,
                    trace);
        }
    }
    return true;
}

/** The JSON that other tools read has one name for copies in every direction. */
static const char *name_at(const Trace *trace, Kernels kernels, size_t index) {
    if (index >= kernels.count) {
        return "absent";
    }
    const DeviceEvent *kernel = kernels.items[index];
    return kernel->kind == DEVICE_MEMCPY ? "Memcpy" : trace_name(trace, kernel->name).data;
}

static bool require_same_as_first(const Builder *builder, const Input *input, size_t iteration) {
    const Trace *trace = &builder->trace;
    Kernels first = input->kernels[0], other = input->kernels[iteration];
    size_t at = 0;
    while (at < first.count && at < other.count &&
           same(name_at(trace, first, at), name_at(trace, other, at))) {
        at++;
    }
    if (at == first.count && at == other.count) {
        return true;
    }
    const Range *ranges = input->chosen.iterations.items;
    return FAIL_IN(builder->error, input->path,
                   "raise --warmup-times, or choose iterations that do the same work",
                   "the kernels differ between iterations %lld (%zu kernels) and %lld (%zu): "
                   "number %zu is %.200s in one and %.200s in the other",
                   (long long)ranges[0].number, first.count, (long long)ranges[iteration].number,
                   other.count, at + 1, name_at(trace, first, at), name_at(trace, other, at));
}

static bool read_kernels(Builder *builder, NsightReader *reader, Input *input) {
    CallFilter filter = {.accepts = is_in_chosen_iteration, .context = &input->chosen};
    if (!trace_load_nsight_launches(&builder->trace, reader, filter, builder->error) ||
        !group_by_iteration(builder, input)) {
        return false;
    }
    for (size_t i = 1; i < input->chosen.iterations.count; i++) {
        if (!require_same_as_first(builder, input, i)) {
            return false;
        }
    }
    Kernels first = input->kernels[0];
    if (first.count == 0) {
        return FAIL_IN(builder->error, input->path, "under CUDA graphs, " NSIGHT_GRAPH_ADVICE,
                       "no kernel was launched in iterations %s",
                       ranges_list(builder->arena, input->chosen.iterations));
    }
    for (size_t i = 0; i < first.count; i++) {
        size_t name = map_add_copy(&builder->names, str(name_at(&builder->trace, first, i)));
        VEC_PUSH(builder->arena, input->names, (uint32_t)name);
    }
    return true;
}

static void add_warning(Builder *builder, const char *path, const char *warning) {
    if (warning) {
        VEC_PUSH(builder->arena, builder->timeline->warnings,
                 format(builder->arena, "%s: %s", path, warning));
    }
}

static bool read_trace(Builder *builder, const char *path, Selection *selection, Input *input) {
    Arena *arena = builder->arena;
    CLEANUP(nsight_close) NsightReader reader = {0};
    trace_free(&builder->trace);
    builder->trace = (Trace){0};
    if (!nsight_open(arena, path, &reader, builder->error) ||
        !require_kernel_tables(&reader.export, builder->error)) {
        return false;
    }
    input->path = reader.export.path;
    bool ok = ranges_read(&reader, selection, &input->chosen, builder->error) &&
              read_kernels(builder, &reader, input);
    add_warning(builder, path, nsight_duration_warning(&reader));
    add_warning(builder, path, nsight_range_warning(&reader));
    VEC_EACH (warning, builder->trace.facts.warnings) {
        add_warning(builder, path, *warning);
    }
    if (!ok) {
        return false;
    }
    const ChosenRanges *chosen = &input->chosen;
    VEC_PUSH(arena, builder->timeline->inputs, path);
    VEC_PUSH(arena, builder->timeline->inputs, input->path);
    VEC_PUSH(arena, builder->timeline->notes,
             format(arena, "%s: process %lld%s%s; iterations %s; %zu kernels in each", path,
                    (long long)chosen->pid, chosen->pids.count > 1 ? " of " : "",
                    chosen->pids.count > 1 ? strings_join(arena, chosen->pids, ", ") : "",
                    ranges_list(arena, chosen->iterations), input->names.count));
    return true;
}

static bool read_layers(Builder *builder) {
    Arena *arena = builder->arena;
    Ranges iterations = builder->eager.chosen.iterations;
    Ranges *by_iteration = NEW_ARRAY(arena, Ranges, iterations.count);
    VEC_EACH (layer, builder->eager.chosen.layers) {
        size_t index = ranges_find(iterations, layer->start, layer->end);
        if (index != NOT_FOUND) {
            VEC_PUSH(arena, by_iteration[index], *layer);
        }
    }
    builder->by_iteration = by_iteration;
    for (size_t i = 0; i < iterations.count; i++) {
        if (!ranges_drop_nested(&by_iteration[i], "layers", builder->eager.path, builder->error)) {
            return false;
        }
        if (!ranges_match(by_iteration[0], by_iteration[i])) {
            return FAIL_IN(
                builder->error, builder->eager.path, "choose iterations that do the same work",
                "the layers differ: iteration %lld has %s, and iteration %lld has %s",
                (long long)iterations.items[0].number, ranges_list(arena, by_iteration[0]),
                (long long)iterations.items[i].number, ranges_list(arena, by_iteration[i]));
        }
    }
    builder->layers = by_iteration[0];
    if (builder->layers.count == 0) {
        return FAIL_IN(
            builder->error, builder->eager.path,
            "take the eager trace without CUDA graphs. TensorRT-LLM marks layers only with "
            "`layer_wise_benchmarks_config: {calibration_mode: MARK}`. Elsewhere, the nvtx "
            "recipe adds the ranges: --set 'label=layer_wise_benchmarks layer_idx "
            "{self.layer_idx}'",
            "there are no layer ranges in iterations %s", ranges_list(arena, iterations));
    }
    return true;
}

/** Makes the span end with `index`. An empty span is zeroed. */
static void extend(Span *span, size_t index) {
    *span = (Span){span->end ? span->start : index, index + 1};
}

/** For each layer, the indices of its kernels in one iteration of the eager trace. */
static Span *spans_in(const Builder *builder, size_t iteration) {
    Kernels kernels = builder->eager.kernels[iteration];
    Span *spans = NEW_ARRAY(builder->arena, Span, builder->layers.count);
    for (size_t i = 0; i < kernels.count; i++) {
        int64_t launch = launch_time(&builder->trace, kernels.items[i]);
        size_t layer = ranges_find(builder->by_iteration[iteration], launch, launch);
        if (layer != NOT_FOUND) {
            extend(&spans[layer], i);
        }
    }
    return spans;
}

static bool find_eager_spans(Builder *builder) {
    Ranges iterations = builder->eager.chosen.iterations;
    builder->spans = spans_in(builder, 0);
    for (size_t i = 1; i < iterations.count; i++) {
        const Span *spans = spans_in(builder, i);
        if (memcmp(builder->spans, spans, builder->layers.count * sizeof *spans) != 0) {
            return FAIL_IN(
                builder->error, builder->eager.path, "choose iterations that do the same work",
                "the layers hold different kernels in iterations %lld and %lld",
                (long long)iterations.items[0].number, (long long)iterations.items[i].number);
        }
    }
    return true;
}

/** Turns the layers' spans from kernels of the eager trace into kernels of the graph trace. */
static void find_graph_spans(Builder *builder) {
    Sequence eager = builder->eager.names, graph = builder->graph.names;
    const size_t *partners = lcs_align(builder->arena, graph, eager);
    Span *spans = NEW_ARRAY(builder->arena, Span, builder->layers.count);
    size_t layer = 0, next_paired = 0, between = 0;
    for (size_t i = 0; i < graph.count; i++) {
        while (next_paired < graph.count &&
               (next_paired < i || partners[next_paired] == NOT_FOUND)) {
            next_paired++;
        }
        // Its index among the eager kernels. An unpaired one stands just before the next pair.
        size_t position = next_paired < graph.count ? partners[next_paired] : eager.count;
        while (layer < builder->layers.count && builder->spans[layer].end <= position) {
            layer++;
        }
        // If that pair starts a layer, the unpaired one is therefore outside it.
        size_t least_offset = next_paired == i ? 0 : 1;
        if (layer < builder->layers.count &&
            builder->spans[layer].start + least_offset <= position) {
            extend(&spans[layer], i);
        } else {
            between++;
        }
    }
    builder->spans = spans;
    VEC_PUSH(builder->arena, builder->timeline->notes,
             format(builder->arena, "layers %s; %zu of the %zu timed kernels fall between layers",
                    ranges_list(builder->arena, builder->layers), between, graph.count));
}

/** Sets `*first` to the first kernel of the chosen layers. */
static bool check_chosen(const Builder *builder, size_t *first) {
    *first = NOT_FOUND;
    VEC_EACH (number, builder->request->layers) {
        bool known = false, filled = false;
        for (size_t i = 0; i < builder->layers.count; i++) {
            Span span = builder->spans[i];
            if (builder->layers.items[i].number != *number) {
                continue;
            }
            known = true;
            if (span.end) {
                filled = true;
                *first = span.start < *first ? span.start : *first;
            }
        }
        if (!filled) {
            return FAIL_IN(builder->error, known ? builder->graph.path : builder->eager.path,
                           "choose others with --layer-indices", "layer %lld %s; the layers are %s",
                           (long long)*number, known ? "is empty: it has no kernels" : "is unknown",
                           ranges_list(builder->arena, builder->layers));
        }
    }
    return true;
}

/** Averages over the iterations in which the kernel has a duration; false if there is none. */
static bool average(const Builder *builder, size_t index, size_t first, TimelineEntry *entry) {
    const Input *graph = &builder->graph;
    long double duration = 0, end = 0; // Times since 1970 in ns need more than a double's digits.
    size_t count = 0;
    for (size_t i = 0; i < graph->chosen.iterations.count; i++) {
        Kernels kernels = graph->kernels[i];
        const DeviceEvent *kernel = kernels.items[index];
        if (!kernel->is_untimed) {
            duration += kernel->duration;
            end += (long double)kernel->start - kernels.items[first]->start + kernel->duration;
            count++;
        }
    }
    if (count == 0) {
        return false;
    }
    *entry = (TimelineEntry){
        .name = builder->names.keys.items[graph->names.items[index]].data,
        .duration = (double)duration / (double)count,
        .end = (double)end / (double)count,
    };
    return true;
}

static TimelineLayer time_layer(const Builder *builder, int64_t number, size_t first) {
    TimelineLayer layer = {.number = number};
    for (size_t i = 0; i < builder->layers.count; i++) {
        Span span = builder->layers.items[i].number == number ? builder->spans[i] : (Span){0};
        for (size_t kernel = span.start; kernel < span.end; kernel++) {
            TimelineEntry entry;
            if (average(builder, kernel, first, &entry)) {
                VEC_PUSH(builder->arena, layer.kernels, entry);
                layer.total += entry.duration;
            }
        }
    }
    return layer;
}

static bool read_graph(Builder *builder, Selection selection) {
    const LayersRequest *request = builder->request;
    if (!request->graph) {
        builder->graph = builder->eager;
        return true;
    }
    selection.pid_is_optional =
        request->graph_pid == UNKNOWN && !same(request->graph, request->eager);
    selection.pid = request->graph_pid == UNKNOWN ? selection.pid : request->graph_pid;
    if (!read_trace(builder, request->graph, &selection, &builder->graph)) {
        return false;
    }
    Ranges eager = builder->eager.chosen.iterations, graph = builder->graph.chosen.iterations;
    if (ranges_match(eager, graph)) {
        return true;
    }
    return FAIL_IN(builder->error, builder->graph.path, "capture the same iterations in both",
                   "the iterations differ: the eager trace has %s, and this has %s",
                   ranges_list(builder->arena, eager), ranges_list(builder->arena, graph));
}

static bool build(Builder *builder) {
    const LayersRequest *request = builder->request;
    Selection selection = request->selection;
    if (!read_trace(builder, request->eager, &selection, &builder->eager) ||
        !read_layers(builder) || !find_eager_spans(builder) || !read_graph(builder, selection)) {
        return false;
    }
    find_graph_spans(builder);
    size_t first;
    if (!check_chosen(builder, &first)) {
        return false;
    }
    VEC_EACH (number, request->layers) {
        VEC_PUSH(builder->arena, builder->timeline->layers, time_layer(builder, *number, first));
    }
    return true;
}

bool layers_build(Arena *arena, const LayersRequest *request, Timeline *timeline, Error *error) {
    Builder builder = {
        .arena = arena,
        .request = request,
        .timeline = timeline,
        .error = error,
        .names = {.arena = arena},
    };
    *timeline = (Timeline){0};
    bool ok = build(&builder);
    trace_free(&builder.trace);
    return ok;
}
