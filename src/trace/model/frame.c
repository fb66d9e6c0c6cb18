#include "trace/model/frame.h"

#define LIBRARIES "torch torch_npu functorch triton tensorplay typing_extensions"
/** Those of the standard library's modules that can stand between a model and its kernels. */
#define STANDARD_LIBRARY                                                                           \
    "_collections_abc _weakrefset abc ast asyncio bisect cProfile collections concurrent "         \
    "contextlib contextvars copy copyreg ctypes dataclasses enum functools genericpath heapq "     \
    "importlib inspect json logging multiprocessing operator os pathlib pickle pkgutil posixpath " \
    "pprint queue random re reprlib runpy selectors socket statistics string subprocess "          \
    "threading timeit traceback types typing unittest warnings weakref"
/** Modules that PyTorch makes around a user's. */
#define GENERATED_MODULES "GraphModule GraphModuleImpl OptimizedModule _LazyGraphModule"

/** The path in `path(LINE): function`; empty for a built-in. */
static Str frame_path(Str frame) {
    size_t end = str_find(frame, 0, str("): "));
    const char *bracket = end == NOT_FOUND ? NULL : memrchr(frame.data, '(', end);
    return (Str){frame.data, bracket ? (size_t)(bracket - frame.data) : 0};
}

static bool contains_any(Str text, const char *const *parts) {
    for (; *parts; parts++) {
        if (str_contains(text, *parts)) {
            return true;
        }
    }
    return false;
}

/** The profiler cuts off the folder in `sys.path`, but misses some, such as an editable install's.
 */
static bool is_plumbing(Str path) {
    static const char *const GENERATED[] = {"torchinductor", "inductor_cache/",
                                            "torch_compile_cache/", NULL};
    static const char *const INSIDE_LIBRARIES[] = {"/lib/python3",      "/lib64/python3",
                                                   "/torch/_",          "/torch/nn/",
                                                   "/pytorch/torch/",   "/triton/runtime/",
                                                   "/triton/backends/", "/triton/compiler/",
                                                   "/python/triton/",   NULL};
    if (str_starts(path, "<") || contains_any(path, GENERATED)) {
        return true;
    }
    size_t packages = str_find(path, 0, str("-packages/"));
    if (packages != NOT_FOUND) {
        path = str_from(path, packages + strlen("-packages/"));
    }
    if (str_starts(path, "/")) {
        return contains_any(path, INSIDE_LIBRARIES);
    }
    Str top = str_cut(&path, '/');
    top = str_cut(&top, '.');
    return str_among(top, LIBRARIES) || str_among(top, STANDARD_LIBRARY);
}

const char *frame_short_name(Arena *arena, Str frame) {
    Str path = frame_path(frame);
    if (!path.len) {
        return str_copy(arena, frame);
    }
    const char *slash = memrchr(path.data, '/', path.len);
    Str file = slash ? str_from(path, (size_t)(slash + 1 - path.data)) : path;
    Str rest = str_from(frame, path.len + 1), line = str_cut(&rest, ')');
    str_take(&rest, ": ");
    return format(arena, "%.*s:%.*s %.*s", STR_ARG(file), STR_ARG(line), STR_ARG(rest));
}

static Str class_of(Str instance) {
    const char *bar = memrchr(instance.data, '_', instance.len);
    int64_t number;
    bool is_numbered =
        bar && str_to_int(str_from(instance, (size_t)(bar + 1 - instance.data)), &number);
    return (Str){instance.data, is_numbered ? (size_t)(bar - instance.data) : instance.len};
}

Layer layer_read(Arena *arena, Str name) {
    if (str_take(&name, LAYER_LABEL)) {
        return (Layer){.class = str("layer"),
                       .instance = str(format(arena, "layer_%.*s", STR_ARG(name)))};
    }
    str_take(&name, MODULE_PREFIX);
    return (Layer){.class = class_of(name), .instance = name};
}

typedef enum { NOT_JUDGED, IS_BUILT_IN, IS_PLUMBING, IS_CODE } Verdict;

static Verdict judge_frame(Str name) {
    Str path = frame_path(name);
    if (!path.len) {
        // TensorPlay's call sites have another form.
        return str_starts(name, "<") || is_plumbing(name) ? IS_BUILT_IN : IS_CODE;
    }
    return is_plumbing(path) ? IS_PLUMBING : IS_CODE;
}

const Shown *shown_levels(Arena *arena, const Trace *trace) {
    Shown *shown = NEW_ARRAY(arena, Shown, trace->levels.count);
    uint8_t *verdicts = NEW_ARRAY(arena, uint8_t, trace->names.keys.count);
    for (StackId id = 1; id < trace->levels.count; id++) {
        Level level = trace->levels.items[id];
        Str name = trace_name(trace, level.name);
        Shown *here = &shown[id];
        *here = shown[level.outer];
        if (level.kind == LEVEL_FRAME) {
            if (verdicts[level.name] == NOT_JUDGED) {
                verdicts[level.name] = judge_frame(name);
            }
            here->code = verdicts[level.name] == IS_CODE ? id : here->code;
            here->frame = verdicts[level.name] == IS_BUILT_IN ? here->frame : id;
        } else if (level.kind == LEVEL_OPERATOR) {
            here->op = id;
        } else if (level.kind == LEVEL_RANGE) {
            here->range = id;
            here->layer = str_starts(name, LAYER_LABEL) ? id : here->layer;
        } else if (!str_among(layer_read(arena, name).class, GENERATED_MODULES)) {
            here->module = here->layer = id;
        }
    }
    return shown;
}
