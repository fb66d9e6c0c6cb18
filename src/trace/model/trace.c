#include "trace/model/trace.h"

#include "trace/model/name_lists.h"

#include <assert.h>
#include <stdlib.h>

typedef struct ParsedName {
    Frame frame;
    bool is_library; ///< For a module: PyTorch made it.
    bool is_shim, is_model, is_compiled;
} ParsedName;

const char *stage_name(Stage stage) {
    static const char *const NAMES[] = {
        [STAGE_PREFILL] = "prefill", [STAGE_DECODE] = "decode", [STAGE_MIXED] = "mixed",
        [STAGE_UNKNOWN] = "unknown", [ALL_STAGES] = "all",      [WHOLE_TRACE] = "whole",
    };
    assert(stage < COUNT_OF(NAMES) && NAMES[stage]);
    return NAMES[stage];
}

NameId trace_add_name(Trace *trace, Str name) {
    return (NameId)map_add_copy(&trace->names, name);
}

/** A prefix counts from the start of the path, or of any folder in it. */
static bool is_skipped(const Trace *trace, Str path) {
    VEC_EACH (prefix, trace->skipped_paths) {
        for (Str rest = path; rest.len; str_cut(&rest, '/')) {
            if (str_starts(rest, *prefix)) {
                return true;
            }
        }
    }
    return false;
}

/** Inductor's cache may be anywhere, but it names a file by a hash, as in `wk/cwk...py`. */
static bool is_inductors_file(Str path) {
    enum { FOLDER = 3, FILE_NAME = 55 };
    if (path.len < FOLDER + FILE_NAME) {
        return false;
    }
    const char *end = path.data + path.len - FOLDER - FILE_NAME;
    return end[2] == '/' && end[3] == 'c' && end[4] == end[0] && end[5] == end[1];
}

static void classify(const Trace *trace, ParsedName *name, LevelKind kind) {
    const Frame *frame = &name->frame;
    name->is_compiled = name_is_in(frame->name, "compiled code") || is_inductors_file(frame->path);
    if (kind == LEVEL_MODULE) {
        name->is_library = name_is_in(frame->class, "generated modules");
    } else if (kind == LEVEL_FRAME) {
        name->is_library = frame_is_library(frame) || is_inductors_file(frame->path);
        bool is_unwanted = name->is_library || is_skipped(trace, frame->path);
        name->is_model = !is_unwanted && name_is_in(frame->path, "model paths");
        name->is_shim = is_unwanted || name_is_in(frame->path, "shim paths") ||
                        name_is_in(frame->function, "shim functions");
    }
}

static const ParsedName *parse_once(Trace *trace, NameId name, LevelKind kind) {
    while (trace->parsed_names.count <= name) {
        VEC_PUSH(&trace->arena, trace->parsed_names, NULL);
    }
    ParsedName **known = &trace->parsed_names.items[name];
    if (!*known) {
        Str text = trace_name(trace, name);
        bool has_parts =
            kind == LEVEL_FRAME || kind == LEVEL_MODULE || str_starts(text, LAYER_LABEL);
        *known = NEW(&trace->arena, ParsedName);
        (*known)->frame = has_parts ? frame_parse(text) : (Frame){.name = text};
        classify(trace, *known, kind);
    }
    return *known;
}

const Frame *trace_frame(const Trace *trace, StackId stack) {
    return &trace->parsed_names.items[trace->levels.items[stack].name]->frame;
}

static bool is_better_call_site(const Trace *trace, const ParsedName *name, StackId outer) {
    bool is_outer_in_model = trace->parsed_names.items[trace->levels.items[outer].name]->is_model;
    return name->is_model || (!name->is_shim && !is_outer_in_model);
}

static void update_innermost(const Trace *trace, Level *level, StackId id, const ParsedName *name) {
    Innermost *innermost = &level->innermost;
    innermost->compiled = name->is_compiled ? id : innermost->compiled;
    innermost->caller = level->kind == LEVEL_FRAME && !name->is_shim ? id : innermost->caller;
    if (level->kind == LEVEL_FRAME && is_better_call_site(trace, name, innermost->call_site)) {
        innermost->call_site = id;
    }
    if (level->kind == LEVEL_FRAME && !name->is_library) {
        innermost->code = innermost->frame = id;
    } else if (level->kind == LEVEL_FRAME && name->frame.path.len && !name->frame.is_at_call) {
        innermost->frame = id;
    } else if (level->kind == LEVEL_MODULE && !name->is_library) {
        innermost->module = innermost->layer = id;
    } else if (level->kind == LEVEL_OPERATOR) {
        innermost->op = id;
    } else if (level->kind == LEVEL_RANGE) {
        innermost->range = id;
        innermost->layer = name->frame.class.len ? id : innermost->layer;
    }
}

StackId trace_add_level_at(Trace *trace, StackId outer, NameId name, LevelKind kind,
                           SourceLine line) {
    uint32_t key[] = {outer, name, kind, line.number, line.source, line.kind};
    StackId id = (StackId)map_add_copy(&trace->level_keys, KEY_OF(key));
    if (id == trace->levels.count) {
        Level level = {.outer = outer, .name = name, .kind = kind, .line = line};
        trace->has_lines |= line.number != 0;
        const ParsedName *parsed = parse_once(trace, name, id == NO_STACK ? LEVEL_RANGE : kind);
        if (id != NO_STACK) {
            level.innermost = *trace_innermost(trace, outer);
            update_innermost(trace, &level, id, parsed);
        }
        VEC_PUSH(&trace->arena, trace->levels, level);
    }
    return id;
}

StackId trace_add_level(Trace *trace, StackId outer, NameId name, LevelKind kind) {
    return trace_add_level_at(trace, outer, name, kind, (SourceLine){0});
}

void trace_open(Trace *trace, const char *path) {
    *trace = (Trace){.path = path, .pid = UNKNOWN};
    trace->names.arena = trace->level_keys.arena = &trace->arena;
    trace_add_name(trace, str(""));                           // NO_NAME
    trace_add_level(trace, NO_STACK, NO_NAME, LEVEL_FRAME);   // NO_STACK
    VEC_PUSH(&trace->arena, trace->operators, (Operator){0}); // NO_OPERATOR
}

StackId trace_add_replay(Trace *trace, const RuntimeCall *replay) {
    StackId id = trace_add_level(trace, replay->stack, replay->name, LEVEL_FRAME);
    StackId range = trace_innermost(trace, id)->range;
    trace->levels.items[id].innermost = (Innermost){.range = range};
    return id;
}

StackId thread_stack_at(const Thread *thread, int64_t time) {
    size_t begun = VEC_COUNT_LEADING(segment, thread->timeline, segment->start <= time);
    return begun ? thread->timeline.items[begun - 1].stack : NO_STACK;
}

void trace_free(Trace *trace) {
    arena_free(&trace->arena);
}

static int64_t launch_time(const Trace *trace, const DeviceEvent *event) {
    return event->launch == NO_LAUNCH ? INT64_MAX : trace->calls.items[event->launch].time;
}

/** Of two that start together, the one that was launched first ends the gap before them. */
static int compare_events(const void *left, const void *right, void *trace) {
    const DeviceEvent *a = left, *b = right;
    if (a->start != b->start) {
        return COMPARE(a->start, b->start);
    }
    int order = COMPARE(launch_time(trace, a), launch_time(trace, b));
    return order ? order : COMPARE(a->launch, b->launch);
}

void trace_sort_events(Trace *trace) {
    if (trace->events.count) {
        qsort_r(trace->events.items, trace->events.count, sizeof *trace->events.items,
                compare_events, trace);
    }
}

int64_t trace_recorded_before(const Trace *trace, int64_t time, int64_t ns) {
    size_t begun = VEC_COUNT_LEADING(pause, trace->pauses, pause->start < time);
    int64_t since = begun ? time - trace->pauses.items[begun - 1].end : ns;
    return since < 0 ? 0 : since < ns ? since : ns;
}

BusyGrowth busy_time_add(BusyTime *time, const DeviceEvent *event) {
    if (event->kind == DEVICE_OPERATOR) {
        return (BusyGrowth){.busy_ns = event->duration}; // Own times do not overlap.
    }
    while (time->ends.count <= event->device) {
        VEC_PUSH(time->arena, time->ends, INT64_MIN);
    }
    int64_t *busy_until = &time->ends.items[event->device], end = event->start + event->duration;
    if (*busy_until == INT64_MIN) {
        *busy_until = event->start;
    }
    BusyGrowth added = {0};
    if (*busy_until < event->start) {
        added.idle_ns = event->start - *busy_until;
        *busy_until = event->start;
    }
    if (*busy_until < end) {
        added.busy_ns = end - *busy_until;
        *busy_until = end;
    }
    return added;
}
