#include "trace/analyse/groupings.h"

#include "base/value.h"
#include "trace/model/kernel_name.h"

#include <assert.h>

#define UNATTRIBUTED "(unattributed)"

Namer namer_open(Arena *arena, Arena *scratch, const Trace *trace) {
    return (Namer){
        .arena = arena,
        .trace = trace,
        .keys = {.arena = scratch},
        .of_level = NEW_ARRAY(scratch, const Name *, trace->names.keys.count),
        .of_array = NEW_ARRAY(scratch, const Name *, trace->names.keys.count),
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

Name *name_of_text(Namer *namer, Str text) {
    size_t number = map_add_copy(&namer->keys, text);
    if (number == namer->names.count) {
        Name *name = new_name(namer, &(Frame){.name = text}, NAME_OTHER);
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
                 : name_of_text(namer, str(sample->key.has_launch ? remark : UNATTRIBUTED));
}

static const Name *class_of(Namer *namer, StackId level) {
    return level ? name_of_text(namer, trace_frame(namer->trace, level)->class) : NULL;
}

/** The innermost levels of what is around this level. */
static const Innermost *around(const Trace *trace, StackId level) {
    return trace_innermost(trace, trace->levels.items[level].outer);
}

static RowKey key_by_kernel(Namer *namer, const Sample *sample) {
    return (RowKey){.name = name_of_event(namer, sample->key.name)};
}

/** Nsight Systems has no frames, so there the code is the range. */
static RowKey key_by_frame(Namer *namer, const Sample *sample) {
    const Innermost *in = trace_innermost(namer->trace, sample->key.stack);
    if (in->frame) {
        return (RowKey){.name = level_or(namer, sample, in->code, "(only library code)")};
    }
    return (RowKey){.name = level_or(namer, sample, in->range, "(no frames)")};
}

static RowKey key_by_op(Namer *namer, const Sample *sample) {
    if (!namer->trace->has_device) {
        return key_by_kernel(namer, sample);
    }
    StackId op = trace_innermost(namer->trace, sample->key.stack)->op;
    return (RowKey){.name = level_or(namer, sample, op, "(no operator)")};
}

/** The outer module counts, as a layer's attention and its MLP often use one class and kernel. */
static RowKey key_by_site(Namer *namer, const Sample *sample) {
    StackId module = trace_innermost(namer->trace, sample->key.stack)->module;
    return (RowKey){.name = name_of_event(namer, sample->key.name),
                    .code = key_by_frame(namer, sample).name,
                    .module = class_of(namer, module),
                    .outer_module = class_of(namer, around(namer->trace, module)->module)};
}

/** The module is the one whose code that is, and not a linear layer which the code calls. */
static RowKey key_by_code_in_layer(Namer *namer, const Sample *sample) {
    const Trace *trace = namer->trace;
    const Innermost *in = trace_innermost(trace, sample->key.stack);
    StackId code = in->call_site ? in->call_site : in->code;
    StackId module = trace_innermost(trace, code)->layer, outer = around(trace, module)->layer;
    return (RowKey){.name = code ? name_of_level(namer, code) : key_by_frame(namer, sample).name,
                    .module = module ? name_of_level(namer, module) : NULL,
                    .outer_module = outer ? name_of_level(namer, outer) : NULL};
}

static RowKey key_by_layer(Namer *namer, const Sample *sample) {
    StackId layer = trace_innermost(namer->trace, sample->key.stack)->layer;
    return (RowKey){.name = layer ? class_of(namer, layer)
                                  : level_or(namer, sample, NO_STACK, "(no layer)")};
}

/** Without its spaces; NULL unless it is a JSON array of numbers, or of such arrays. */
static const Name *name_of_array(Namer *namer, NameId id) {
    if (id != NO_NAME && !namer->of_array[id]) {
        AUTO_ARENA scratch = {0};
        Buffer text = {.arena = &scratch};
        for (const char *byte = trace_name(namer->trace, id).data; *byte; byte++) {
            buffer_add(&text, (Str){byte, !strchr(" \t\r\n", *byte)});
        }
        Str array = buffer_str(&text);
        bool is_array = str_starts(array, "[") && strspn(array.data, "[],-0123456789") == array.len;
        namer->of_array[id] =
            is_array && json_value_parse(&scratch, array) ? name_of_text(namer, array) : NULL;
    }
    return namer->of_array[id];
}

/** A compiled graph's own ranges say nothing of what a kernel does. */
static const Name *name_of_operator(Namer *namer, const Sample *sample) {
    const Innermost *in = trace_innermost(namer->trace, sample->key.stack);
    if (!namer->trace->has_device) {
        return name_of_event(namer, sample->key.name);
    }
    return in->op && in->op != in->compiled &&
                   in->op != around(namer->trace, in->compiled)->compiled
               ? name_of_level(namer, in->op)
               : NULL;
}

static RowKey key_by_call(Namer *namer, const Sample *sample) {
    const Innermost *in = trace_innermost(namer->trace, sample->key.stack);
    StackId call_site = in->call_site ? in->call_site : in->code;
    RowKey key = key_by_site(namer, sample);
    key.call_site = call_site ? name_of_level(namer, call_site) : NULL;
    SourceLine line = namer->trace->levels.items[call_site].line;
    key.line = line.number;
    key.line_kind = line.kind;
    key.source = line.source ? name_of_text(namer, trace_name(namer->trace, line.source)) : NULL;
    key.op = name_of_operator(namer, sample);
    key.shapes = name_of_array(namer, sample->key.op.dims);
    key.grid = key.shapes ? NULL : name_of_array(namer, sample->key.grid);
    key.product = sample->key.product;
    key.position = sample->key.position;
    key.is_compiled = in->compiled != NO_STACK;
    return key;
}

static RowKey key_by_category(Namer *namer, const Sample *sample) {
    return (RowKey){.name = name_of_text(namer, str(category_name(sample->category)))};
}

static RowKey key_by_range(Namer *namer, const Sample *sample) {
    StackId range = trace_innermost(namer->trace, sample->key.stack)->range;
    return (RowKey){.name = level_or(namer, sample, range, "(no range)")};
}

static const char *const OWNER_REMARKS[] = {[OWNER_CODE] = "(no frames)",
                                            [OWNER_DEVICE] = "(device)",
                                            [OWNER_PROFILER] = PROFILERS_NAME,
                                            [OWNER_MISSING] = "(missing work)"};

static RowKey key_by_owner(Namer *namer, const Sample *sample) {
    StackId level =
        sample->key.owner == OWNER_CODE ? owning_level(namer->trace, sample->key.stack) : NO_STACK;
    return (RowKey){.name = level_or(namer, sample, level, OWNER_REMARKS[sample->key.owner])};
}

static RowKey key_by_owner_and_call(Namer *namer, const Sample *sample) {
    RowKey key = key_by_owner(namer, sample);
    key.op =
        sample->key.name ? name_of_text(namer, trace_name(namer->trace, sample->key.name)) : NULL;
    return key;
}

Str instance_key(Arena *arena, const Trace *trace, StackId layer) {
    Str outer_class = trace_frame(trace, around(trace, layer)->layer)->class;
    return str(
        format(arena, "%.*s %.*s", STR_ARG(outer_class), STR_ARG(trace_frame(trace, layer)->name)));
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
    Str *keys = NEW_ARRAY(names.arena, Str, trace->levels.count);
    Instances instances = {0};
    VEC_EACH (sample, samples) {
        for (StackId level = trace_innermost(trace, sample->key.stack)->layer; level;
             level = around(trace, level)->layer) {
            keys[level] = keys[level].len ? keys[level] : instance_key(names.arena, trace, level);
            size_t number = map_add(&names, keys[level]);
            if (number >= instances.count) {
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
        row->costliest_level = costliest;
        bool is_range = namer->trace->levels.items[costliest].kind == LEVEL_RANGE;
        row->costliest = format(namer->arena, "%s%.*s", is_range ? "layer_" : "",
                                STR_ARG(trace_frame(namer->trace, costliest)->instance));
    }
}

const Grouping GROUPINGS[BY_COUNT] = {
    [BY_SITE] = {"", "sites", "Kernel", key_by_site, .columns = {ROW_MODULE}},
    [BY_KERNEL] = {"kernel", "kernels", "Kernel", key_by_kernel,
                   .columns = {ROW_SHARE, ROW_TIME, ROW_COUNT, ROW_KERNEL}},
    [BY_FRAME] = {"frame", "frames", "Code", key_by_frame,
                  .columns = {ROW_SHARE, ROW_TIME, ROW_COUNT, ROW_FRAME}},
    [BY_OP] = {"op", "ops", "Operator", key_by_op,
               .columns = {ROW_SHARE, ROW_TIME, ROW_COUNT, ROW_NAME}},
    [BY_LAYER] = {"layer", "layers", "Layer", key_by_layer, add_instances,
                  .columns = {ROW_INCLUSIVE_SHARE, ROW_INCLUSIVE_TIME, ROW_OWN_TIME, ROW_NAME,
                              ROW_INSTANCES, ROW_LEAST, ROW_MEDIAN, ROW_MOST, ROW_COSTLIEST}},
    [BY_CALL] = {"", "calls", "Kernel", key_by_call,
                 .columns = {ROW_SHARE, ROW_TIME_OF_A_CALL, ROW_CALLS_IN_A_STEP, ROW_KERNEL,
                             ROW_RATE, ROW_SHAPE, ROW_MODULE, ROW_CALL_SITE, ROW_SOURCE}},
    [BY_CODE_IN_LAYER] = {"", NULL, "Code", key_by_code_in_layer, .columns = {ROW_FRAME}},
    [BY_CATEGORY] = {"category", "categories", "Category", key_by_category,
                     .columns = {ROW_SHARE, ROW_TIME, ROW_COUNT, ROW_NAME}},
    [BY_RANGE] = {"range", "ranges", "Range", key_by_range,
                  .columns = {ROW_SHARE, ROW_TIME, ROW_COUNT, ROW_NAME}},
    [BY_IDLE] = {"idle", "idle", "The device waits for", key_by_owner_and_call, .samples = OF_IDLE,
                 .columns = {ROW_SHARE, ROW_TIME, ROW_FRAME, ROW_RUNTIME_CALL}},
    [BY_HOST] = {"host", "host", "The host is in", key_by_owner, .samples = OF_HOST,
                 .columns = {ROW_SHARE, ROW_TIME, ROW_COUNT, ROW_FRAME}},
    [BY_WAIT] = {"wait", "waits", "The host waits in", key_by_owner_and_call, .samples = OF_WAITS,
                 .columns = {ROW_SHARE, ROW_TIME, ROW_COUNT, ROW_FRAME, ROW_RUNTIME_CALL}},
    [BY_SEQUENCE] = {"sequence", "sequence", "Kernel", key_by_call, .samples = OF_SEQUENCE,
                     .columns = {ROW_SHARE, ROW_TIME, ROW_KERNEL, ROW_SHAPE, ROW_MODULE,
                                 ROW_CALL_SITE, ROW_SOURCE}},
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
    int order = COMPARE(a->key.position, b->key.position);
    order = order ? order : COMPARE(b->ns, a->ns);
    const Name *const firsts[] = {a->key.name,      a->key.code, a->key.module, a->key.outer_module,
                                  a->key.call_site, a->key.op,   a->key.shapes, a->key.grid};
    const Name *const seconds[] = {b->key.name,         b->key.code,      b->key.module,
                                   b->key.outer_module, b->key.call_site, b->key.op,
                                   b->key.shapes,       b->key.grid};
    for (size_t i = 0; !order && i < COUNT_OF(firsts); i++) {
        order = compare_names(firsts[i], seconds[i]);
    }
    return order ? order : COMPARE(a->key.line, b->key.line);
}

static int64_t sum_or_unknown(int64_t a, int64_t b) {
    int64_t sum;
    return a == UNKNOWN || b == UNKNOWN || __builtin_add_overflow(a, b, &sum) ? UNKNOWN : sum;
}

Rows group_samples(Namer *namer, Samples samples, By by) {
    Map keys = {.arena = namer->keys.arena};
    Rows rows = {0};
    VEC_EACH (sample, samples) {
        RowKey key = GROUPINGS[by].key_of(namer, sample);
        size_t number = map_add_copy(&keys, KEY_OF(key));
        if (number >= rows.count) {
            VEC_PUSH(namer->arena, rows, (Row){.key = key, .category = sample->category});
        }
        Row *row = &rows.items[number];
        row->count += sample->count;
        row->ns += sample->ns;
        row->cost = (Cost){sum_or_unknown(row->cost.flops, sample->cost.flops),
                           sum_or_unknown(row->cost.bytes, sample->cost.bytes)};
        row->lent_ns += sample->key.has_lent_stack ? sample->ns : 0;
    }
    if (GROUPINGS[by].complete) {
        GROUPINGS[by].complete(namer, samples, &rows);
    }
    VEC_SORT(rows, compare_rows);
    return rows;
}

const char *remark_on(const Sample *sample, SampleKind kind) {
    if (kind != OF_DEVICE) {
        return sample->key.stack ? NULL : OWNER_REMARKS[sample->key.owner];
    }
    return sample->key.has_launch ? NULL : UNATTRIBUTED;
}
