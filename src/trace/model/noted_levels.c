#include "trace/model/noted_levels.h"

#include "trace/model/kernel_name.h"

/** A level that is further in counts as malformed. This bounds the recursion. */
enum { DEEPEST_LEVEL = 2048 };

size_t annotation_index(const Value *value, size_t count) {
    int64_t index = annotation_number(value);
    return index != UNKNOWN && (size_t)index < count ? (size_t)index : NOT_FOUND;
}

static NotedLevel read_level(const NotedLevels *noted, const Value *entry) {
    size_t index = noted->levels.count;
    NotedLevel level = {entry, annotation_index(value_get(entry, "outer"), index), NOT_FOUND};
    if (level.outer != NOT_FOUND) {
        const NotedLevel *outer = &noted->levels.items[level.outer];
        level.with_shapes = outer->with_shapes;
        level.depth = outer->depth && outer->depth < DEEPEST_LEVEL ? outer->depth + 1 : 0;
    } else if (!value_text(entry, "outer")) {
        level.depth = 1;
    }
    bool is_module = value_text(entry, "module");
    if (is_module || value_is_true(entry, "compiled")) {
        level.with_shapes = index;
    }
    if (!is_module && !(value_text(entry, "file") && value_text(entry, "function"))) {
        level.depth = 0;
    }
    return level;
}

NotedLevels noted_levels_read(Collection *collection, const char *key) {
    NotedLevels noted = {collection->trace};
    VEC_EACH (entry, value_items(collection->annotations, key)) {
        NotedLevel level = read_level(&noted, entry);
        noted.has_malformed |= !level.depth;
        VEC_PUSH(&collection->arena, noted.levels, level);
    }
    return noted;
}

size_t noted_level_of(const NotedLevels *noted, const Value *entry) {
    size_t index = annotation_index(value_get(entry, "level"), noted->levels.count);
    return index != NOT_FOUND && noted->levels.items[index].depth ? index : NOT_FOUND;
}

/** As the profiler names it, which drops the folder of installed packages. */
static NameId name_of_level(Trace *trace, const Value *entry) {
    AUTO_ARENA scratch = {0};
    const char *class = value_text(entry, "module");
    int64_t number = annotation_number(value_get(entry, class ? "instance" : "def"));
    long long shown = number == UNKNOWN ? 0 : number;
    if (class) {
        return trace_add_name(trace, str(format(&scratch, MODULE_PREFIX "%s_%lld", class, shown)));
    }
    const char *file = value_text(entry, "file"), *packages = strstr(file, "-packages/");
    file = packages ? packages + strlen("-packages/") : file;
    return trace_add_name(
        trace, str(format(&scratch, "%s(%lld): %s", file, shown, value_text(entry, "function"))));
}

StackId noted_levels_graft(NotedLevels *noted, StackId base, size_t index) {
    if (index == NOT_FOUND) {
        return base;
    }
    NotedLevel *level = &noted->levels.items[index];
    if (level->stack && level->base == base) {
        return level->stack;
    }
    Trace *trace = noted->trace;
    StackId outer = noted_levels_graft(noted, base, level->outer);
    LevelKind kind = value_text(level->entry, "module") ? LEVEL_MODULE : LEVEL_FRAME;
    SourceLine line = kind == LEVEL_FRAME ? annotation_line(trace, level->entry) : (SourceLine){0};
    StackId stack =
        trace_add_level_at(trace, outer, name_of_level(trace, level->entry), kind, line);
    if (value_is_true(level->entry, "compiled")) {
        trace->levels.items[stack].innermost.compiled = stack;
        // Generated code is no call site, so its source nodes are shown as the kernel's operator.
        stack = line.source ? trace_add_level(trace, stack, line.source, LEVEL_OPERATOR) : stack;
    }
    level->base = base;
    return level->stack = stack;
}

static const Value *shapes_at(const NotedLevels *noted, size_t index) {
    index = index == NOT_FOUND ? NOT_FOUND : noted->levels.items[index].with_shapes;
    return index == NOT_FOUND ? NULL : noted->levels.items[index].entry;
}

int64_t noted_rows(const NotedLevels *noted, size_t index) {
    Values nested = value_items(shapes_at(noted, index), "inputs");
    for (int depth = 0; depth < 2 && nested.count; depth++) {
        nested = nested.items[0].items; // The first tensor, and then its dimensions.
    }
    return nested.count ? annotation_number(&nested.items[0]) : UNKNOWN;
}

/** Adds a tensor, which is `[dims, dtype]`, to two arrays as the profiler writes them. */
static bool add_tensor(const Value *tensor, int64_t rows, Buffer *dims, Buffer *types) {
    if (tensor->items.count != 2 || !tensor->items.items[1].text) {
        return false;
    }
    buffer_format(types, "%s\"%s\"", types->len ? "," : "[", tensor->items.items[1].text);
    buffer_add(dims, str(dims->len ? ",[" : "[["));
    Values sizes = tensor->items.items[0].items;
    VEC_EACH (size, sizes) {
        bool is_first = size == sizes.items;
        buffer_format(dims, "%s%lld", is_first ? "" : ",",
                      (long long)(is_first && rows != UNKNOWN ? rows : annotation_number(size)));
    }
    buffer_add_char(dims, ']');
    return true;
}

Operator noted_product(const NotedLevels *noted, size_t index, Str kernel, int64_t rows) {
    const Value *level = shapes_at(noted, index);
    const char *module = value_text(level, "module");
    Values inputs = value_items(level, "inputs"), parameters = value_items(level, "parameters");
    AUTO_ARENA scratch = {0};
    if (!inputs.count || !parameters.count || (module && !strstr(module, "Linear")) ||
        !(str_among(kernel, "aten::mm aten::addmm") ||
          str_is(kernel_family(&scratch, kernel), "gemm"))) {
        return (Operator){0};
    }
    Buffer dims = {.arena = &scratch}, types = {.arena = &scratch};
    bool is_whole = add_tensor(&inputs.items[0], rows, &dims, &types);
    VEC_EACH (parameter, parameters) {
        is_whole &= add_tensor(parameter, UNKNOWN, &dims, &types);
    }
    buffer_add_char(&dims, ']');
    buffer_add_char(&types, ']');
    Trace *trace = noted->trace;
    return is_whole ? (Operator){trace_add_name(trace, str(LINEAR_LAYER)),
                                 trace_add_name(trace, buffer_str(&dims)),
                                 trace_add_name(trace, buffer_str(&types))}
                    : (Operator){0};
}
