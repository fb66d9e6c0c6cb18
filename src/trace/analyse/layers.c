/**
 * The launches of the eager trace say which of an iteration's kernels each layer holds. Aligning
 * the two traces' kernel names carries those spans over to the graph trace, whose iterations are
 * then averaged.
 */
#include "trace/analyse/layers.h"

#include "trace/analyse/layers_kernels.h"

typedef struct {
    const char *path;
    Marks marks;
    IterationKernels kernels;
} Input;

typedef struct {
    Arena *arena;
    const LayersRequest *request;
    Timeline *timeline;
    Error *error;
    Arena kernel_arena; ///< Holds the kernels of one trace at a time.
    Map names;
    Input eager, graph;
    Ranges *by_iteration; ///< The layers of each iteration of the eager trace.
    Ranges layers;        ///< Those of the eager trace's first iteration.
    Span *spans;          ///< For each layer, the indices of its kernels.
} Builder;

static bool read_trace(Builder *builder, const char *path, Selection *selection, Input *trace) {
    Arena *arena = builder->arena;
    CLEANUP(nsight_close) NsightReader reader = {0};
    arena_free(&builder->kernel_arena);
    if (!nsight_open(arena, path, &reader, builder->error) ||
        !kernels_require_tables(&reader.export, builder->error)) {
        return false;
    }
    bool ok = ranges_read(&reader, selection, &trace->marks, builder->error) &&
              kernels_read(&builder->kernel_arena, &reader, &trace->marks, &builder->names,
                           &trace->kernels, builder->error);
    const char *warning = nsight_duration_warning(&reader);
    if (warning) {
        VEC_PUSH(arena, builder->timeline->warnings, format(arena, "%s: %s", path, warning));
    }
    if (!ok) {
        return false;
    }
    const Marks *marks = &trace->marks;
    trace->path = reader.export.path;
    VEC_PUSH(arena, builder->timeline->inputs, path);
    VEC_PUSH(arena, builder->timeline->inputs, trace->path);
    VEC_PUSH(arena, builder->timeline->notes,
             format(arena, "%s: process %lld%s%s; iterations %s; %zu kernels in each", path,
                    (long long)marks->pid, marks->pids.count > 1 ? " of " : "",
                    marks->pids.count > 1 ? strings_join(arena, marks->pids, ", ") : "",
                    ranges_list(arena, marks->iterations), trace->kernels.names.count));
    return true;
}

static bool read_layers(Builder *builder) {
    Arena *arena = builder->arena;
    Ranges iterations = builder->eager.marks.iterations;
    Ranges *by_iteration = NEW_ARRAY(arena, Ranges, iterations.count);
    VEC_EACH (layer, builder->eager.marks.layers) {
        size_t index = ranges_find(iterations, layer->start, layer->end);
        if (index != NOT_FOUND) {
            VEC_PUSH(arena, by_iteration[index], *layer);
        }
    }
    builder->by_iteration = by_iteration;
    for (size_t i = 0; i < iterations.count; i++) {
        if (!ranges_untangle(&by_iteration[i], "layers", builder->eager.path, builder->error)) {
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
    Kernels kernels = builder->eager.kernels.iterations[iteration];
    Span *spans = NEW_ARRAY(builder->arena, Span, builder->layers.count);
    for (size_t i = 0; i < kernels.count; i++) {
        int64_t launch = kernels.items[i].launch;
        size_t layer = ranges_find(builder->by_iteration[iteration], launch, launch);
        if (layer != NOT_FOUND) {
            extend(&spans[layer], i);
        }
    }
    return spans;
}

static bool place_eager_kernels(Builder *builder) {
    Ranges iterations = builder->eager.marks.iterations;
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
static void place_graph_kernels(Builder *builder) {
    Sequence eager = builder->eager.kernels.names, graph = builder->graph.kernels.names;
    const size_t *partners = lcs_align(builder->arena, graph, eager);
    Span *spans = NEW_ARRAY(builder->arena, Span, builder->layers.count);
    size_t layer = 0, next_paired = 0, between = 0;
    for (size_t i = 0; i < graph.count; i++) {
        while (next_paired < graph.count &&
               (next_paired < i || partners[next_paired] == NOT_FOUND)) {
            next_paired++;
        }
        // In a gap the eager kernels come first, so an unpaired one stands just before the next
        // pair.
        size_t place = next_paired < graph.count ? partners[next_paired] : eager.count;
        while (layer < builder->layers.count && builder->spans[layer].end <= place) {
            layer++;
        }
        // So an unpaired one that stands before a layer's first kernel is outside that layer.
        size_t least_offset = next_paired == i ? 0 : 1;
        if (layer < builder->layers.count && builder->spans[layer].start + least_offset <= place) {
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
    for (size_t i = 0; i < graph->marks.iterations.count; i++) {
        const Kernel *kernels = graph->kernels.iterations[i].items, *kernel = &kernels[index];
        if (kernel->has_duration) {
            duration += kernel->duration;
            end += (long double)kernel->start - kernels[first].start + kernel->duration;
            count++;
        }
    }
    if (count == 0) {
        return false;
    }
    *entry = (TimelineEntry){
        .name = builder->names.keys.items[graph->kernels.names.items[index]].data,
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
    selection.pid_is_loose = request->graph_pid == UNKNOWN && !same(request->graph, request->eager);
    selection.pid = request->graph_pid == UNKNOWN ? selection.pid : request->graph_pid;
    if (!read_trace(builder, request->graph, &selection, &builder->graph)) {
        return false;
    }
    Ranges eager = builder->eager.marks.iterations, graph = builder->graph.marks.iterations;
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
        !read_layers(builder) || !place_eager_kernels(builder) || !read_graph(builder, selection)) {
        return false;
    }
    place_graph_kernels(builder);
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
    arena_free(&builder.kernel_arena);
    return ok;
}
