/*
 * Gives a replay's events the stacks that our helper noted while their graph was captured:
 *
 *   the replay      serve > step > replay
 *   its node        capture > Model_0 > forward > Linear_3
 *   the new stack   serve > step > replay > cudaGraphLaunch > capture > Model_0 > forward > ...
 *
 * The marker around the replay names the graph, and graph_match.c finds each event's node.
 */
#include "base/dict.h"
#include "trace/model/graph_match.h"
#include "trace/model/noted_levels.h"

enum { MEMCPY_WORK = FIRST_WORK, MEMSET_WORK, FIRST_KERNEL_WORK };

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
    NotedLevels levels;
    DICT(NotedGraph) graphs; ///< By id.
    Map kernel_names;
    VEC(uint32_t) work_by_name; ///< NO_WORK until it is needed.
    bool has_malformed;
} Notes;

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

static void read_graph(Notes *notes, NotedGraph *graph) {
    graph->is_read = true;
    graph->operators = NEW_ARRAY(notes->arena, Operator, graph->entries.count);
    VEC_EACH (entry, graph->entries) {
        GraphNode node = {.work = work_of_node(notes, entry)};
        VEC_EACH (earlier, value_items(entry, "after")) {
            VEC_PUSH(notes->arena, node.after, annotation_index(earlier, graph->nodes.count));
            if (*VEC_LAST(node.after) == NOT_FOUND) {
                notes->has_malformed = true;
                graph->nodes.count = 0;
                return;
            }
        }
        const char *kernel = value_text(entry, "name");
        graph->operators[graph->nodes.count] =
            noted_product(&notes->levels, noted_level_of(&notes->levels, entry),
                          str(kernel ? kernel : ""), UNKNOWN);
        VEC_PUSH(notes->arena, graph->nodes, node);
    }
    graph_prepare(graph->nodes);
}

/** The graph that the marker around a replay names, or NULL. */
static const NotedGraph *graph_of(Notes *notes, Markers markers, const RuntimeCall *call) {
    size_t begun = VEC_COUNT_LEADING(marker, markers, marker->start <= call->time);
    const Marker *marker = begun ? &markers.items[begun - 1] : NULL;
    size_t number = marker && call->time < marker->end
                        ? map_find(&notes->graphs.keys, KEY_OF(marker->number))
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
        size_t level = noted_level_of(&notes->levels, entry);
        if (level == NOT_FOUND) {
            continue;
        }
        DeviceEvent *event = events.items[i];
        event->stack = noted_levels_graft(&notes->levels, base, level);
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
    Notes notes = {arena, trace, .graphs.keys.arena = arena, .kernel_names.arena = arena};
    VEC_EACH (entry, value_items(collection->annotations, "graphs")) {
        int64_t id = annotation_number(value_get(entry, "id"));
        DICT_INDEX(notes.graphs, KEY_OF(id), (NotedGraph){.entries = value_items(entry, "nodes")});
    }
    if (!notes.graphs.count) {
        trace->lacks_graph_notes = true;
        return;
    }
    notes.levels = noted_levels_read(collection, "levels");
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
        trace->lacks_graph_notes |= replayed[i].count && !graph;
    }
    if (notes.has_malformed || notes.levels.has_malformed) {
        VEC_PUSH(&trace->arena, trace->facts.warnings,
                 "some of the notes on graphs are malformed, and are ignored");
    }
}
