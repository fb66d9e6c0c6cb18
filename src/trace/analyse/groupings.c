#include "trace/analyse/groupings.h"

#include "trace/model/kernel_name.h"

#define UNATTRIBUTED "(unattributed)"

Tally tally_open(Arena *arena, Arena *scratch, const Trace *trace) {
    return (Tally){
        .arena = arena,
        .scratch = scratch,
        .trace = trace,
        .shown = shown_levels(scratch, trace),
        .texts = NEW_ARRAY(scratch, const char *, trace->names.keys.count),
        .short_names = NEW_ARRAY(scratch, const char *, trace->names.keys.count),
    };
}

static const char *text_of(Tally *tally, NameId name) {
    if (!tally->texts[name]) {
        tally->texts[name] = str_copy(tally->arena, trace_name(tally->trace, name));
    }
    return tally->texts[name];
}

static const char *level_text(Tally *tally, StackId level) {
    return text_of(tally, tally->trace->levels.items[level].name);
}

const char *tally_short_name(Tally *tally, NameId name) {
    if (!tally->trace->has_device) {
        return text_of(tally, name);
    }
    if (!tally->short_names[name]) {
        bool is_known;
        Str text = kernel_short_name(tally->scratch, trace_name(tally->trace, name), &is_known);
        tally->short_names[name] = str_copy(tally->arena, text);
    }
    return tally->short_names[name];
}

const char *tally_doing(Tally *tally, StackId stack) {
    const Shown *shown = &tally->shown[stack];
    StackId frame = shown->code ? shown->code : shown->frame;
    if (frame) {
        return frame_short_name(tally->arena, str(level_text(tally, frame)));
    }
    return stack == NO_STACK ? NULL : level_text(tally, stack);
}

/** Rows under construction, each known by a key. */
typedef struct {
    Arena *arena;
    Map keys;
    Rows rows;
} Table;

static Table table_open(const Tally *tally) {
    return (Table){.arena = tally->arena, .keys = {.arena = tally->scratch}};
}

/** The row with this key. A new one has no name yet. It stays valid until the next is added. */
static Row *table_row(Table *table, Str key) {
    size_t number = map_add_copy(&table->keys, key);
    if (number == table->rows.count) {
        VEC_PUSH(table->arena, table->rows, (Row){0});
    }
    return &table->rows.items[number];
}

static Row *table_add(Table *table, Str key, const Bundle *bundle) {
    Row *row = table_row(table, key);
    row->count += bundle->count;
    row->ns += bundle->ns;
    row->lent_ns += bundle->lent_ns;
    return row;
}

static int compare_texts(const char *a, const char *b) {
    return strcmp(a ? a : "", b ? b : "");
}

static int compare_rows(const void *left, const void *right) {
    const Row *a = left, *b = right;
    if (a->ns != b->ns) {
        return COMPARE(b->ns, a->ns);
    }
    int order = compare_texts(a->name, b->name);
    order = order ? order : compare_texts(a->code, b->code);
    order = order ? order : compare_texts(a->module, b->module);
    return order ? order : compare_texts(a->outer_module, b->outer_module);
}

static Rows table_close(Table *table) {
    VEC_SORT(table->rows, compare_rows);
    return table->rows;
}

/** The code shown. Nsight Systems has no frames, so there it is the range. */
static const char *code_of(Tally *tally, const Bundle *bundle) {
    const Shown *shown = &tally->shown[bundle->stack];
    if (shown->code) {
        return level_text(tally, shown->code);
    }
    if (!bundle->has_launch) {
        return UNATTRIBUTED;
    }
    if (shown->frame) {
        return "(only library code)";
    }
    return shown->range ? level_text(tally, shown->range) : "(no frames)";
}

static const char *operator_of(Tally *tally, const Bundle *bundle) {
    StackId level = tally->shown[bundle->stack].op;
    if (!tally->trace->has_device) {
        return text_of(tally, bundle->name);
    }
    if (level) {
        return level_text(tally, level);
    }
    return bundle->has_launch ? "(no operator)" : UNATTRIBUTED;
}

static Layer layer_at(Tally *tally, StackId level) {
    return layer_read(tally->scratch,
                      trace_name(tally->trace, tally->trace->levels.items[level].name));
}

/** The outer module counts, since a layer's attention and its MLP often use one class and kernel.
 */
static void add_site(Tally *tally, Table *sites, const Bundle *bundle) {
    StackId level = tally->shown[bundle->stack].module;
    StackId outer = level ? tally->shown[tally->trace->levels.items[level].outer].module : NO_STACK;
    Str module = level ? layer_at(tally, level).class : str("");
    Str outer_module = outer ? layer_at(tally, outer).class : str("");
    const char *code = code_of(tally, bundle);
    const char *key = format(tally->scratch, "%u %p %.*s\n%.*s", bundle->name, (const void *)code,
                             STR_ARG(module), STR_ARG(outer_module));
    Row *row = table_add(sites, str(key), bundle);
    if (!row->name) {
        row->name = text_of(tally, bundle->name);
        row->short_name = tally_short_name(tally, bundle->name);
        row->code = code;
        row->short_code = frame_short_name(tally->arena, str(code));
        row->module = level ? str_copy(tally->arena, module) : NULL;
        row->outer_module = outer ? str_copy(tally->arena, outer_module) : NULL;
    }
}

static void add_named(Tally *tally, Table *table, Str name, const Bundle *bundle) {
    Row *row = table_add(table, name, bundle);
    if (!row->name) {
        row->name = str_copy(tally->arena, name);
        row->short_name = frame_short_name(tally->arena, name);
    }
}

/** The work inside one instance of a layer's class. */
typedef struct {
    Layer layer;
    int64_t ns;
    const Bundle *last; ///< Keeps a module that calls itself from counting twice.
} Instance;

typedef struct {
    Table table;
    Map instance_names;
    VEC(Instance) instances;
} Layers;

static void add_to_layers(Tally *tally, Layers *layers, const Bundle *bundle) {
    StackId level = tally->shown[bundle->stack].layer;
    Str remark = str(bundle->has_launch ? "(no layer)" : UNATTRIBUTED);
    add_named(tally, &layers->table, level ? layer_at(tally, level).class : remark, bundle);
    for (; level; level = tally->shown[tally->trace->levels.items[level].outer].layer) {
        Layer layer = layer_at(tally, level);
        size_t number = map_add(&layers->instance_names, layer.instance);
        if (number == layers->instances.count) {
            VEC_PUSH(tally->scratch, layers->instances, (Instance){.layer = layer});
        }
        Instance *instance = &layers->instances.items[number];
        instance->ns += instance->last == bundle ? 0 : bundle->ns;
        instance->last = bundle;
    }
}

static int compare_instances(const void *left, const void *right) {
    const Instance *a = left, *b = right;
    if (a->layer.class.len != b->layer.class.len) {
        return COMPARE(a->layer.class.len, b->layer.class.len);
    }
    int order = memcmp(a->layer.class.data, b->layer.class.data, a->layer.class.len);
    return order ? order : COMPARE(a->ns, b->ns);
}

static Rows close_layers(Tally *tally, Layers *layers) {
    VEC_EACH (row, layers->table.rows) {
        row->inclusive_ns = row->ns;
    }
    VEC_SORT(layers->instances, compare_instances);
    const Instance *all = layers->instances.items;
    for (size_t first = 0, end = 0; first < layers->instances.count; first = end) {
        Str class = all[first].layer.class;
        add_named(tally, &layers->table, class, &(Bundle){0});
        Row *row = table_row(&layers->table, class);
        row->inclusive_ns = 0;
        for (; end < layers->instances.count && str_equal(all[end].layer.class, class); end++) {
            row->inclusive_ns += all[end].ns;
        }
        row->instances = (int64_t)(end - first);
        row->least_ns = all[first].ns;
        row->median_ns = all[first + (end - first - 1) / 2].ns;
        row->most_ns = all[end - 1].ns;
        row->costliest = str_copy(tally->arena, all[end - 1].layer.instance);
    }
    return table_close(&layers->table);
}

void tally_rows(Tally *tally, Bundles bundles, Report *report) {
    Table sites = table_open(tally), kernels = table_open(tally);
    Table frames = table_open(tally), ops = table_open(tally);
    Layers layers = {.table = table_open(tally), .instance_names = {.arena = tally->scratch}};
    VEC_EACH (bundle, bundles) {
        Row *kernel = table_add(&kernels, trace_name(tally->trace, bundle->name), bundle);
        kernel->name = text_of(tally, bundle->name);
        kernel->short_name = tally_short_name(tally, bundle->name);
        add_site(tally, &sites, bundle);
        add_named(tally, &frames, str(code_of(tally, bundle)), bundle);
        add_named(tally, &ops, str(operator_of(tally, bundle)), bundle);
        add_to_layers(tally, &layers, bundle);
    }
    report->sites = table_close(&sites);
    report->kernels = table_close(&kernels);
    report->frames = table_close(&frames);
    report->ops = table_close(&ops);
    report->layers = close_layers(tally, &layers);
}

static Strings levels_of(Tally *tally, const Bundle *bundle, const char *last) {
    bool has_remark = bundle->has_lent_stack || !bundle->has_launch;
    size_t count = has_remark ? 2 : 1;
    for (StackId id = bundle->stack; id; id = tally->trace->levels.items[id].outer) {
        count++;
    }
    Strings levels = {
        .items = NEW_ARRAY(tally->arena, const char *, count), .count = count, .capacity = count};
    if (has_remark) {
        levels.items[0] = bundle->has_lent_stack ? "(lent)" : UNATTRIBUTED;
    }
    levels.items[--count] = last;
    for (StackId id = bundle->stack; id; id = tally->trace->levels.items[id].outer) {
        levels.items[--count] = level_text(tally, id);
    }
    return levels;
}

void tally_stacks(Tally *tally, Bundles bundles, Report *report) {
    Map keys = {.arena = tally->scratch};
    VEC_EACH (bundle, bundles) {
        const char *last = tally_short_name(tally, bundle->name);
        const char *key = format(tally->scratch, "%u %d %d %s", bundle->stack, bundle->has_launch,
                                 bundle->has_lent_stack, last);
        size_t number = map_add(&keys, str(key));
        if (number == report->stacks.count) {
            VEC_PUSH(tally->arena, report->stacks,
                     (FoldedStack){.levels = levels_of(tally, bundle, last)});
        }
        report->stacks.items[number].ns += bundle->ns;
    }
}
