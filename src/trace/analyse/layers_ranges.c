#include "trace/analyse/layers_ranges.h"

#include "trace/model/labels.h"

enum { MOST_LISTED = 12, MOST_EXAMPLES = 3 };

typedef struct {
    Arena *arena;
    const char *label; ///< As in Selection.
    LabelReader *step_labels;
    Buffer name; ///< Of the range at hand, with a NUL at its end.
    Ranges iterations, layers;
    size_t others;
    Strings examples; ///< Of the others' labels.
} Reader;

static bool read_executor_label(Reader *reader, Str text, Range *range) {
    reader->name.len = 0;
    buffer_add(&reader->name, text);
    LabelNumbers numbers;
    if (!label_read_numbers(reader->step_labels, "tensorrt_llm", buffer_str(&reader->name).data,
                            &numbers)) {
        return false;
    }
    range->number = numbers.step;
    range->context_requests = numbers.prefills;
    range->generation_requests = numbers.decodes;
    return true;
}

static bool read_numbered(Str text, const char *prefix, Range *range) {
    if (!str_take(&text, prefix)) {
        return false;
    }
    text = str_trim(text);
    return str_take_number(&text, &range->number) && !text.len;
}

static void add_range(void *context, const Event *event) {
    Reader *reader = context;
    if (!event->has_duration) {
        return;
    }
    Range range = {
        .start = event->start, .end = event->start + event->duration, .pid = event->process};
    Str text = event->name;
    if (reader->label ? read_numbered(text, reader->label, &range)
                      : read_executor_label(reader, text, &range)) {
        VEC_PUSH(reader->arena, reader->iterations, range);
    } else if (read_numbered(text, LAYER_LABEL, &range)) {
        VEC_PUSH(reader->arena, reader->layers, range);
    } else if (reader->others++ < MOST_EXAMPLES) {
        VEC_PUSH(reader->arena, reader->examples,
                 format(reader->arena, "'%.60s'", str_copy(reader->arena, text)));
    }
}

static bool fail_no_iterations(const Reader *reader, const char *path, Error *error) {
    const char *help =
        "capture with `nsys profile -t cuda,nvtx`. The nvtx recipe adds the ranges: --patch nvtx "
        "--set function=Engine.step --set 'label=step {_call}', then --iteration-label step";
    if (reader->label) {
        help = "give --iteration-label the text before the number, or leave it out for "
               "TensorRT-LLM's own ranges; the nvtx recipe adds ranges";
    }
    return FAIL_IN(error, path, help,
                   "there are no iteration ranges labelled '%s' and a number; it has %zu layer "
                   "ranges and %zu other NVTX ranges%s%s",
                   reader->label ? reader->label : "[Executor] _forward_step ",
                   reader->layers.count, reader->others, reader->others ? ", such as " : "",
                   strings_join(reader->arena, reader->examples, ", "));
}

/** By process, then by time; a range comes before those inside it. */
static int compare_ranges(const void *left, const void *right) {
    const Range *a = left, *b = right;
    if (a->pid != b->pid) {
        return COMPARE(a->pid, b->pid);
    }
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->end, a->end);
}

/** The part of sorted `ranges` that is in a process. */
static Ranges in_process(Ranges ranges, int64_t pid) {
    Ranges part = {0};
    VEC_EACH (range, ranges) {
        if (range->pid == pid && part.count++ == 0) {
            part.items = range;
        }
    }
    return part;
}

static bool choose_process(const NsightExport *export, Ranges iterations,
                           const Selection *selection, ChosenRanges *chosen, Error *error) {
    bool found = selection->pid == UNKNOWN;
    chosen->pid = iterations.items[0].pid;
    VEC_EACH (range, iterations) {
        if (range == iterations.items || range[-1].pid != range->pid) {
            VEC_PUSH(export->arena, chosen->pids,
                     format(export->arena, "%lld", (long long)range->pid));
        }
        if (!found && range->pid == selection->pid) {
            chosen->pid = range->pid;
            found = true;
        }
    }
    if (found || (selection->pid_is_optional && chosen->pids.count == 1)) {
        return true;
    }
    return FAIL_IN(error, export->path,
                   "choose one with --pid, or with --graph-pid for the graph trace",
                   "process %lld has no iterations; these have: %s", (long long)selection->pid,
                   strings_join(export->arena, chosen->pids, ", "));
}

static bool fail_none_left(const NsightExport *export, Ranges all, const Selection *selection,
                           size_t matching, Error *error) {
    Arena *arena = export->arena;
    Strings kinds = {0};
    VEC_EACH (range, all) {
        const char *kind =
            format(arena, "%lld ctx and %lld gen", (long long)range->context_requests,
                   (long long)range->generation_requests);
        if (!selection->label && kinds.count < MOST_LISTED && !strings_contain(kinds, str(kind))) {
            VEC_PUSH(arena, kinds, kind);
        }
    }
    return FAIL_IN(error, export->path,
                   matching ? "lower --warmup-times, or capture more iterations"
                            : "set --target-ctx-reqs and --target-gen-reqs to requests that it has",
                   "no iteration is left: %zu of %zu match, and the first %lld are warm-up%s%s",
                   matching, all.count, (long long)selection->warmup,
                   kinds.count ? "; their requests are " : "", strings_join(arena, kinds, ", "));
}

static bool select_iterations(const NsightExport *export, Ranges all, Selection *selection,
                              Ranges *chosen, Error *error) {
    if (selection->generation_requests == UNKNOWN && selection->context_requests != 0) {
        selection->generation_requests = 0;
    }
    size_t matching = 0;
    VEC_EACH (range, all) {
        if (selection->generation_requests == UNKNOWN && range->context_requests == 0) {
            selection->generation_requests = range->generation_requests;
        }
        bool matches =
            selection->label || (range->context_requests == selection->context_requests &&
                                 range->generation_requests == selection->generation_requests);
        if (matches && (int64_t)matching++ >= selection->warmup) {
            VEC_PUSH(export->arena, *chosen, *range);
        }
    }
    if (chosen->count == 0) {
        return fail_none_left(export, all, selection, matching, error);
    }
    return true;
}

bool ranges_read(NsightReader *nsight, Selection *selection, ChosenRanges *chosen, Error *error) {
    const NsightExport *export = &nsight->export;
    Reader reader = {.arena = export->arena,
                     .label = selection->label,
                     .step_labels = label_reader_open(export->arena),
                     .name = {.arena = export->arena}};
    *chosen = (ChosenRanges){0};
    bool ok = nsight_read_part(nsight, NSIGHT_RANGES, add_range, &reader, error);
    label_reader_close(reader.step_labels);
    if (!ok) {
        return false;
    }
    if (reader.iterations.count == 0) {
        return fail_no_iterations(&reader, export->path, error);
    }
    VEC_SORT(reader.iterations, compare_ranges);
    VEC_SORT(reader.layers, compare_ranges);
    if (!choose_process(export, reader.iterations, selection, chosen, error)) {
        return false;
    }
    chosen->layers = in_process(reader.layers, chosen->pid);
    Ranges all = in_process(reader.iterations, chosen->pid);
    return ranges_drop_nested(&all, "iterations", export->path, error) &&
           select_iterations(export, all, selection, &chosen->iterations, error);
}

bool ranges_drop_nested(Ranges *ranges, const char *what, const char *path, Error *error) {
    size_t kept = 0;
    VEC_EACH (range, *ranges) {
        const Range *last = kept ? &ranges->items[kept - 1] : NULL;
        if (!last || range->start >= last->end) {
            ranges->items[kept++] = *range;
        } else if (range->number != last->number || range->end > last->end) {
            return FAIL_IN(error, path, "put the ranges on calls that follow one another",
                           "the ranges of %s %lld and %lld overlap", what, (long long)last->number,
                           (long long)range->number);
        }
    }
    ranges->count = kept;
    return true;
}

size_t ranges_find(Ranges ranges, int64_t start, int64_t end) {
    size_t before = VEC_COUNT_LEADING(item, ranges, item->start <= start);
    return before && end <= ranges.items[before - 1].end ? before - 1 : NOT_FOUND;
}

const char *ranges_list(Arena *arena, Ranges ranges) {
    Buffer list = {.arena = arena};
    for (size_t i = 0; i < ranges.count; i++) {
        if (i < MOST_LISTED || i + 1 == ranges.count) {
            buffer_add(&list, str(i > MOST_LISTED ? " ..." : ""));
            buffer_format(&list, "%s%lld", i ? " " : "", (long long)ranges.items[i].number);
        }
    }
    return ranges.count ? buffer_str(&list).data : "none";
}

bool ranges_match(Ranges a, Ranges b) {
    bool matches = a.count == b.count;
    for (size_t i = 0; matches && i < a.count; i++) {
        matches = a.items[i].number == b.items[i].number;
    }
    return matches;
}
