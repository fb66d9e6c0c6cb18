#include "trace/analyse/groupings.h"

#include "trace/model/kernel_name.h"

#include <assert.h>

#define UNATTRIBUTED "(unattributed)"

Namer namer_open(Arena *arena, Arena *scratch, const Trace *trace) {
    return (Namer){
        .arena = arena,
        .trace = trace,
        .keys = {.arena = scratch},
        .of_level = NEW_ARRAY(scratch, const Name *, trace->names.keys.count),
        .of_event = NEW_ARRAY(scratch, const Name *, trace->names.keys.count),
    };
}

static Name *new_name(Namer *namer, const Frame *frame, NameKind kind) {
    Name *name = NEW(namer->arena, Name);
    name->frame = frame_copy(namer->arena, frame);
    name->full = name->brief = name->frame.name.data;
    name->kind = kind;
    return name;
}

const Name *name_of_text(Namer *namer, Str text) {
    size_t number = map_add_copy(&namer->keys, text);
    if (number == namer->names.count) {
        const Name *name = new_name(namer, &(Frame){.name = text}, NAME_OTHER);
        VEC_PUSH(namer->keys.arena, namer->names, name);
    }
    return namer->names.items[number];
}

const Name *name_of_event(Namer *namer, NameId id) {
    if (!namer->of_event[id]) {
        Str text = trace_name(namer->trace, id);
        Name *name = new_name(namer, &(Frame){.name = text}, NAME_KERNEL);
        if (namer->trace->has_device) {
            name->brief = str_copy(namer->arena, kernel_short_name(namer->keys.arena, text, NULL));
        }
        namer->of_event[id] = name;
    }
    return namer->of_event[id];
}

const Name *name_of_level(Namer *namer, StackId stack) {
    static const NameKind KINDS[] = {[LEVEL_FRAME] = NAME_FRAME,
                                     [LEVEL_MODULE] = NAME_MODULE,
                                     [LEVEL_OPERATOR] = NAME_OTHER,
                                     [LEVEL_RANGE] = NAME_OTHER};
    const Level *level = &namer->trace->levels.items[stack];
    if (!namer->of_level[level->name]) {
        Name *name = new_name(namer, trace_frame(namer->trace, stack), KINDS[level->kind]);
        name->brief = frame_short_name(namer->arena, &name->frame);
        name->is_library = (level->kind == LEVEL_FRAME && level->innermost.code != stack) ||
                           (level->kind == LEVEL_MODULE && level->innermost.module != stack);
        namer->of_level[level->name] = name;
    }
    return namer->of_level[level->name];
}

/** The level's name; without that level, a remark. */
static const Name *level_or(Namer *namer, const Sample *sample, StackId level, const char *remark) {
    return level ? name_of_level(namer, level)
                 : name_of_text(namer, str(sample->has_launch ? remark : UNATTRIBUTED));
}

static const Name *class_of(Namer *namer, StackId level) {
    return level ? name_of_text(namer, trace_frame(namer->trace, level)->class) : NULL;
}

/** The innermost levels of what is around this level. */
static const Innermost *around(const Trace *trace, StackId level) {
    return trace_innermost(trace, trace->levels.items[level].outer);
}

static RowKey key_by_kernel(Namer *namer, const Sample *sample) {
    return (RowKey){.name = name_of_event(namer, sample->name)};
}

/** Nsight Systems has no frames, so there the code is the range. */
static RowKey key_by_frame(Namer *namer, const Sample *sample) {
    const Innermost *in = trace_innermost(namer->trace, sample->stack);
    if (in->frame) {
        return (RowKey){.name = level_or(namer, sample, in->code, "(only library code)")};
    }
    return (RowKey){.name = level_or(namer, sample, in->range, "(no frames)")};
}

static RowKey key_by_op(Namer *namer, const Sample *sample) {
    if (!namer->trace->has_device) {
        return key_by_kernel(namer, sample);
    }
    StackId op = trace_innermost(namer->trace, sample->stack)->op;
    return (RowKey){.name = level_or(namer, sample, op, "(no operator)")};
}

/** The outer module counts, as a layer's attention and its MLP often use one class and kernel. */
static RowKey key_by_site(Namer *namer, const Sample *sample) {
    StackId module = trace_innermost(namer->trace, sample->stack)->module;
    return (RowKey){.name = name_of_event(namer, sample->name),
                    .code = key_by_frame(namer, sample).name,
                    .module = class_of(namer, module),
                    .outer_module = class_of(namer, around(namer->trace, module)->module)};
}

static RowKey key_by_layer(Namer *namer, const Sample *sample) {
    StackId layer = trace_innermost(namer->trace, sample->stack)->layer;
    return (RowKey){.name = layer ? class_of(namer, layer)
                                  : level_or(namer, sample, NO_STACK, "(no layer)")};
}

/** The time inside one instance of a layer's class. */
typedef struct {
    const Name *class;
    StackId level;
    int64_t ns;
    const Sample *last; ///< Keeps a module that calls itself from counting twice.
} Instance;

typedef VEC(Instance) Instances;

static int compare_instances(const void *left, const void *right) {
    const Instance *a = left, *b = right;
    return a->class != b->class ? strcmp(a->class->full, b->class->full) : COMPARE(a->ns, b->ns);
}

/** By class, and the cheapest of each first. */
static Instances sum_instances(Namer *namer, Samples samples) {
    const Trace *trace = namer->trace;
    Map names = {.arena = namer->keys.arena};
    Instances instances = {0};
    VEC_EACH (sample, samples) {
        for (StackId level = trace_innermost(trace, sample->stack)->layer; level;
             level = around(trace, level)->layer) {
            size_t number = map_add(&names, trace_frame(trace, level)->name);
            if (number == instances.count) {
                VEC_PUSH(names.arena, instances,
                         (Instance){.class = class_of(namer, level), .level = level});
            }
            Instance *instance = &instances.items[number];
            instance->ns += instance->last == sample ? 0 : sample->ns;
            instance->last = sample;
        }
    }
    VEC_SORT(instances, compare_instances);
    return instances;
}

static void add_instances(Namer *namer, Samples samples, Rows *rows) {
    Map classes = {.arena = namer->keys.arena};
    VEC_EACH (row, *rows) {
        row->inclusive_ns = row->ns;
        map_add(&classes, str(row->key.name->full));
    }
    Instances instances = sum_instances(namer, samples);
    const Instance *all = instances.items;
    for (size_t first = 0, end = 0; first < instances.count; first = end) {
        size_t number = map_add(&classes, str(all[first].class->full));
        if (number == rows->count) {
            VEC_PUSH(namer->arena, *rows, (Row){.key.name = all[first].class});
        }
        Row *row = &rows->items[number];
        for (row->inclusive_ns = 0; end < instances.count && all[end].class == row->key.name;) {
            row->inclusive_ns += all[end++].ns;
        }
        row->instances = (int64_t)(end - first);
        row->least_ns = all[first].ns;
        row->median_ns = all[first + (end - first - 1) / 2].ns;
        row->most_ns = all[end - 1].ns;
        StackId costliest = all[end - 1].level;
        bool is_range = namer->trace->levels.items[costliest].kind == LEVEL_RANGE;
        row->costliest = format(namer->arena, "%s%.*s", is_range ? "layer_" : "",
                                STR_ARG(trace_frame(namer->trace, costliest)->instance));
    }
}

const Grouping GROUPINGS[BY_COUNT] = {
    [BY_SITE] = {"", "sites", "Kernel", key_by_site,
                 .columns = {ROW_SHARE, ROW_TIME_IF_ROOM, ROW_COUNT, ROW_KERNEL, ROW_MODULE,
                             ROW_CODE}},
    [BY_KERNEL] = {"kernel", "kernels", "Kernel", key_by_kernel,
                   .columns = {ROW_SHARE, ROW_TIME, ROW_COUNT, ROW_KERNEL}},
    [BY_FRAME] = {"frame", "frames", "Code", key_by_frame,
                  .columns = {ROW_SHARE, ROW_TIME, ROW_COUNT, ROW_FRAME}},
    [BY_OP] = {"op", "ops", "Operator", key_by_op,
               .columns = {ROW_SHARE, ROW_TIME, ROW_COUNT, ROW_NAME}},
    [BY_LAYER] = {"layer", "layers", "Layer", key_by_layer, add_instances,
                  .columns = {ROW_INCLUSIVE_SHARE, ROW_INCLUSIVE_TIME, ROW_OWN_TIME, ROW_NAME,
                              ROW_INSTANCES, ROW_LEAST, ROW_MEDIAN, ROW_MOST, ROW_COSTLIEST}},
    [BY_STEP] = {"step", .title = "Step"},
    [BY_RANK] = {"rank", .title = "Rank"},
};

By grouping_named(const char *word, By usual) {
    for (By by = 0; word && by < BY_COUNT; by++) {
        if (same(word, GROUPINGS[by].word)) {
            return by;
        }
    }
    assert(!word); // The parser lets only an option's choices through.
    return usual;
}

bool grouping_has(By by, RowField column) {
    const RowField *field = GROUPINGS[by].columns;
    while (*field != ROW_END && *field != column) {
        field++;
    }
    return *field == column;
}

const char *grouping_title(By by, bool has_device) {
    return GROUPINGS[!has_device && grouping_has(by, ROW_KERNEL) ? BY_OP : by].title;
}

static int compare_names(const Name *a, const Name *b) {
    return strcmp(a ? a->full : "", b ? b->full : "");
}

static int compare_rows(const void *left, const void *right) {
    const Row *a = left, *b = right;
    int order = COMPARE(b->ns, a->ns);
    order = order ? order : compare_names(a->key.name, b->key.name);
    order = order ? order : compare_names(a->key.code, b->key.code);
    order = order ? order : compare_names(a->key.module, b->key.module);
    return order ? order : compare_names(a->key.outer_module, b->key.outer_module);
}

Rows group_samples(Namer *namer, Samples samples, By by) {
    Map keys = {.arena = namer->keys.arena};
    Rows rows = {0};
    VEC_EACH (sample, samples) {
        RowKey key = GROUPINGS[by].key_of(namer, sample);
        size_t number = map_add_copy(&keys, KEY_OF(key));
        if (number == rows.count) {
            VEC_PUSH(namer->arena, rows, (Row){.key = key});
        }
        Row *row = &rows.items[number];
        row->count += sample->count;
        row->ns += sample->ns;
        row->lent_ns += sample->has_lent_stack ? sample->ns : 0;
    }
    if (GROUPINGS[by].complete) {
        GROUPINGS[by].complete(namer, samples, &rows);
    }
    VEC_SORT(rows, compare_rows);
    return rows;
}

static FoldedStack fold(Namer *namer, const Sample *sample) {
    const Level *levels = namer->trace->levels.items;
    bool has_remark = sample->has_lent_stack || !sample->has_launch;
    size_t count = has_remark ? 2 : 1;
    for (StackId id = sample->stack; id; id = levels[id].outer) {
        count++;
    }
    const Name **names = NEW_ARRAY(namer->arena, const Name *, count);
    FoldedStack stack = {.levels = {.items = names, .count = count, .capacity = count}};
    if (has_remark) {
        names[0] = name_of_text(namer, str(sample->has_lent_stack ? "(lent)" : UNATTRIBUTED));
    }
    names[--count] = name_of_event(namer, sample->name);
    for (StackId id = sample->stack; id; id = levels[id].outer) {
        names[--count] = name_of_level(namer, id);
    }
    return stack;
}

FoldedStacks fold_samples(Namer *namer, Samples samples) {
    Map keys = {.arena = namer->keys.arena};
    FoldedStacks stacks = {0};
    VEC_EACH (sample, samples) {
        const char *key = format(keys.arena, "%u %d %d %s", sample->stack, sample->has_launch,
                                 sample->has_lent_stack, name_of_event(namer, sample->name)->brief);
        size_t number = map_add(&keys, str(key));
        if (number == stacks.count) {
            FoldedStack stack = fold(namer, sample);
            VEC_PUSH(namer->arena, stacks, stack);
        }
        stacks.items[number].ns += sample->ns;
    }
    return stacks;
}
