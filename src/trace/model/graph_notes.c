/*
 * Gives a replay's events the stacks that our helper noted while their graph was captured:
 *
 *   the replay      serve > step > replay
 *   its node        capture > Model_0 > forward > Linear_3
 *   the new stack   serve > step > replay > cudaGraphLaunch > capture > Model_0 > forward >
 * Linear_3
 *
 * The marker around the replay names the graph, and graph_match.c finds each event's node.
 */
#include "trace/model/collection.h"
#include "trace/model/graph_match.h"
#include "trace/model/kernel_name.h"

/** A level that is further in counts as malformed. This bounds the recursion. */
enum { DEEPEST_LEVEL = 2048 };

enum { MEMCPY_WORK = FIRST_WORK, MEMSET_WORK, FIRST_KERNEL_WORK };

typedef struct {
    const Value *entry;
    size_t outer;        ///< Or NOT_FOUND.
    size_t module;       ///< The innermost, or NOT_FOUND.
    size_t depth;        ///< From 1; 0 if it or an outer one is malformed.
    StackId base, stack; ///< What it was last put inside, and became.
} NotedLevel;

typedef struct {
    Values entries;
    bool is_read;
    GraphNodes nodes;    ///< None if they are malformed.
    Operator *operators; ///< By node; without a name unless it is a linear layer's product.
} NotedGraph;

typedef VEC(DeviceEvent *) Events;

typedef struct {
    Arena *arena;
    Trace *trace;
    VEC(NotedLevel) levels;
    Map graph_ids;
    VEC(NotedGraph) graphs;
    Map kernel_names;
    VEC(uint32_t) work_by_name; ///< NO_WORK until it is needed.
    bool has_malformed;
} Notes;

/** The index that `value` is, if it is less than `count`; else NOT_FOUND. */
static size_t index_below(const Value *value, size_t count) {
    int64_t index = annotation_number(value);
    return index != UNKNOWN && (size_t)index < count ? (size_t)index : NOT_FOUND;
}

static void read_level(Notes *notes, const Value *entry) {
    size_t index = notes->levels.count;
    NotedLevel level = {entry, index_below(value_get(entry, "outer"), index), NOT_FOUND};
    if (level.outer != NOT_FOUND) {
        const NotedLevel *outer = &notes->levels.items[level.outer];
        level.module = outer->module;
        level.depth = outer->depth && outer->depth < DEEPEST_LEVEL ? outer->depth + 1 : 0;
    } else if (!value_text(entry, "outer")) {
        level.depth = 1;
    }
    if (value_text(entry, "module")) {
        level.module = index;
    } else if (!value_text(entry, "file") || !value_text(entry, "function")) {
        level.depth = 0;
    }
    notes->has_malformed |= !level.depth;
    VEC_PUSH(notes->arena, notes->levels, level);
}

/** As the profiler names it, which drops the folder of installed packages. */
static NameId name_of_level(Notes *notes, const Value *entry) {
    AUTO_ARENA scratch = {0};
    const char *class = value_text(entry, "module");
    int64_t number = annotation_number(value_get(entry, class ? "instance" : "def"));
    long long shown = number == UNKNOWN ? 0 : number;
    if (class) {
        return trace_add_name(notes->trace,
                              str(format(&scratch, MODULE_PREFIX "%s_%lld", class, shown)));
    }
    const char *file = value_text(entry, "file"), *packages = strstr(file, "-packages/");
    file = packages ? packages + strlen("-packages/") : file;
    return trace_add_name(notes->trace, str(format(&scratch, "%s(%lld): %s", file, shown,
                                                   value_text(entry, "function"))));
}

/** `base`, and inside it the noted stack that ends in this level. */
static StackId graft(Notes *notes, StackId base, size_t index) {
    if (index == NOT_FOUND) {
        return base;
    }
    NotedLevel *level = &notes->levels.items[index];
    if (level->base == base) {
        return level->stack;
    }
    Trace *trace = notes->trace;
    StackId outer = graft(notes, base, level->outer);
    LevelKind kind = level->module == index ? LEVEL_MODULE : LEVEL_FRAME;
    SourceLine line = kind == LEVEL_FRAME ? annotation_line(trace, level->entry) : (SourceLine){0};
    StackId stack =
        trace_add_level_at(trace, outer, name_of_level(notes, level->entry), kind, line);
    if (value_is_true(level->entry, "compiled")) {
        trace->levels.items[stack].innermost.compiled = stack;
        // Generated code is no call site, so its source nodes are shown as the kernel's operator.
        stack = line.source ? trace_add_level(trace, stack, line.source, LEVEL_OPERATOR) : stack;
    }
    level->base = base;
    return level->stack = stack;
}

/** Demanglers differ in their spaces. */
static uint32_t work_of(Notes *notes, DeviceEventKind kind, Str name) {
    kind = kind_of_work(kind, name);
    if (kind != DEVICE_KERNEL) {
        return kind == DEVICE_MEMCPY ? MEMCPY_WORK : MEMSET_WORK;
    }
    NameId id = trace_add_name(notes->trace, name);
    while (notes->work_by_name.count <= id) {
        VEC_PUSH(notes->arena, notes->work_by_name, NO_WORK);
    }
    if (notes->work_by_name.items[id] == NO_WORK) {
        Buffer packed = {.arena = notes->arena};
        while (name.len) {
            buffer_add(&packed, str_cut(&name, ' '));
        }
        size_t number = map_add(&notes->kernel_names, buffer_str(&packed));
        notes->work_by_name.items[id] = FIRST_KERNEL_WORK + (uint32_t)number;
    }
    return notes->work_by_name.items[id];
}

static uint32_t work_of_node(Notes *notes, const Value *entry) {
    const char *kind = value_text(entry, "kind"), *name = value_text(entry, "name");
    if (kind && same(kind, "kernel")) {
        return name ? work_of(notes, DEVICE_KERNEL, str(name)) : UNNAMED_KERNEL;
    }
    return !kind                  ? NO_WORK
           : same(kind, "memcpy") ? MEMCPY_WORK
           : same(kind, "memset") ? MEMSET_WORK
                                  : NO_WORK;
}

/** Adds a tensor, which is `[dims, dtype]`, to two arrays as the profiler writes them. */
static bool add_tensor(const Value *tensor, Buffer *dims, Buffer *types) {
    if (tensor->items.count != 2 || !tensor->items.items[1].text) {
        return false;
    }
    buffer_format(types, "%s\"%s\"", types->len ? "," : "[", tensor->items.items[1].text);
    buffer_add(dims, str(dims->len ? ",[" : "[["));
    Values sizes = tensor->items.items[0].items;
    VEC_EACH (size, sizes) {
        buffer_format(dims, "%s%lld", size == sizes.items ? "" : ",",
                      (long long)annotation_number(size));
    }
    buffer_add_char(dims, ']');
    return true;
}

/** The call of a linear layer, if this node is its matrix product. */
static Operator operator_of_node(Notes *notes, const Value *entry) {
    size_t level = index_below(value_get(entry, "level"), notes->levels.count);
    size_t index = level == NOT_FOUND ? NOT_FOUND : notes->levels.items[level].module;
    const Value *module = index == NOT_FOUND ? NULL : notes->levels.items[index].entry;
    const char *kernel = value_text(entry, "name");
    Values inputs = value_items(module, "inputs"), parameters = value_items(module, "parameters");
    AUTO_ARENA scratch = {0};
    if (!kernel || !inputs.count || !parameters.count ||
        !strstr(value_text(module, "module"), "Linear") ||
        !str_is(kernel_family(&scratch, str(kernel)), "gemm")) {
        return (Operator){0};
    }
    Buffer dims = {.arena = &scratch}, types = {.arena = &scratch};
    bool is_whole = add_tensor(&inputs.items[0], &dims, &types);
    VEC_EACH (parameter, parameters) {
        is_whole &= add_tensor(parameter, &dims, &types);
    }
    buffer_add_char(&dims, ']');
    buffer_add_char(&types, ']');
    Trace *trace = notes->trace;
    return is_whole ? (Operator){trace_add_name(trace, str(LINEAR_LAYER)),
                                 trace_add_name(trace, buffer_str(&dims)),
                                 trace_add_name(trace, buffer_str(&types))}
                    : (Operator){0};
}

static void read_graph(Notes *notes, NotedGraph *graph) {
    graph->is_read = true;
    graph->operators = NEW_ARRAY(notes->arena, Operator, graph->entries.count);
    VEC_EACH (entry, graph->entries) {
        GraphNode node = {.work = work_of_node(notes, entry)};
        VEC_EACH (earlier, value_items(entry, "after")) {
            VEC_PUSH(notes->arena, node.after, index_below(earlier, graph->nodes.count));
            if (*VEC_LAST(node.after) == NOT_FOUND) {
                notes->has_malformed = true;
                graph->nodes.count = 0;
                return;
            }
        }
        graph->operators[graph->nodes.count] = operator_of_node(notes, entry);
        VEC_PUSH(notes->arena, graph->nodes, node);
    }
    graph_prepare(graph->nodes);
}

/** The graph that the marker around a replay names, or NULL. */
static const NotedGraph *graph_of(Notes *notes, Markers markers, const RuntimeCall *call) {
    size_t begun = VEC_COUNT_LEADING(marker, markers, marker->start <= call->time);
    const Marker *marker = begun ? &markers.items[begun - 1] : NULL;
    size_t number = marker && call->time < marker->end
                        ? map_find(&notes->graph_ids, KEY_OF(marker->number))
                        : NOT_FOUND;
    if (number == NOT_FOUND) {
        return NULL;
    }
    NotedGraph *graph = &notes->graphs.items[number];
    if (!graph->is_read) {
        read_graph(notes, graph);
    }
    return graph;
}

static void name_events(Notes *notes, const NotedGraph *graph, const RuntimeCall *call,
                        Events events) {
    Trace *trace = notes->trace;
    AUTO_ARENA scratch = {0};
    Replay replay = {0};
    VEC_EACH (event, events) {
        uint32_t work = work_of(notes, (*event)->kind, trace_name(trace, (*event)->name));
        VEC_PUSH(&scratch, replay, (ReplayedWork){work, (*event)->start, (*event)->graph_node});
    }
    graph_match(graph->nodes, replay);
    StackId base = trace_add_replay(trace, call);
    for (size_t i = 0; i < replay.count; i++) {
        size_t node = replay.items[i].node;
        const Value *entry = node == NOT_FOUND ? NULL : &graph->entries.items[node];
        size_t level = index_below(value_get(entry, "level"), notes->levels.count);
        if (level == NOT_FOUND || !notes->levels.items[level].depth) {
            continue;
        }
        DeviceEvent *event = events.items[i];
        event->stack = graft(notes, base, level);
        event->has_noted_stack = true;
        event->op = NO_OPERATOR;
        if (graph->operators[node].name) {
            event->op = (uint32_t)trace->operators.count;
            VEC_PUSH(&trace->arena, trace->operators, graph->operators[node]);
        }
    }
}

void graph_notes_give_out(Collection *collection) {
    Trace *trace = collection->trace;
    Arena *arena = &collection->arena;
    Notes notes = {arena, trace, .graph_ids.arena = arena, .kernel_names.arena = arena};
    VEC_EACH (entry, value_items(collection->annotations, "graphs")) {
        int64_t id = annotation_number(value_get(entry, "id"));
        if (map_add_copy(&notes.graph_ids, KEY_OF(id)) == notes.graphs.count) {
            VEC_PUSH(arena, notes.graphs, (NotedGraph){.entries = value_items(entry, "nodes")});
        }
    }
    if (!notes.graphs.count) {
        return;
    }
    VEC_EACH (entry, value_items(collection->annotations, "levels")) {
        read_level(&notes, entry);
    }
    Events *replayed = NEW_ARRAY(arena, Events, trace->calls.count);
    VEC_EACH (event, trace->events) {
        if (event->launch != NO_LAUNCH && trace->calls.items[event->launch].is_graph_replay) {
            VEC_PUSH(arena, replayed[event->launch], event);
        }
    }
    for (size_t i = 0; i < trace->calls.count; i++) {
        const RuntimeCall *call = &trace->calls.items[i];
        Markers markers = collection->threads.items[call->thread].graphs;
        const NotedGraph *graph = replayed[i].count ? graph_of(&notes, markers, call) : NULL;
        if (graph) {
            name_events(&notes, graph, call, replayed[i]);
        }
    }
    if (notes.has_malformed) {
        VEC_PUSH(&trace->arena, trace->facts.warnings,
                 "some of the notes on graphs are malformed, and are ignored");
    }
}
