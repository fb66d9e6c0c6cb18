// The command trace layers: the kernel timeline of chosen layers, from Nsight Systems.
#include "base/json_write.h"
#include "base/map.h"
#include "cli/command.h"
#include "cli/print/terminal.h"
#include "fs/path.h"
#include "fs/write.h"
#include "trace/analyse/layers.h"
#include "trace/model/kernel_name.h"

enum { BAR_WIDTH = 30, DEFAULT_WARMUP = 5 };

static const Option OPTIONS[] = {
    {.id = OPTION_EAGER_TRACE,
     .value = "FILE",
     .help = "An .sqlite or .nsys-rep with layer ranges"},
    {.id = OPTION_GRAPH_TRACE,
     .value = "FILE",
     .help = "One taken with CUDA graphs, for the times; by default the same"},
    {.id = OPTION_LAYER_INDICES, .value = "LIST", .help = "The layers to show, such as 5,6,7"},
    {.id = OPTION_TARGET_CTX_REQS,
     .value = "N",
     .help = "Take iterations with this many context requests; by default 0"},
    {.id = OPTION_TARGET_GEN_REQS,
     .value = "N",
     .help = "And this many generation requests; by default as in the first"},
    {.id = OPTION_ITERATION_LABEL,
     .value = "PREFIX",
     .help = "Take the ranges labelled with this and a number instead"},
    {.id = OPTION_WARMUP_TIMES,
     .value = "N",
     .help = "Drop this many iterations first; by default 5"},
    {.id = OPTION_PID,
     .value = "N",
     .help = "The process; by default the lowest that has iterations"},
    {.id = OPTION_GRAPH_PID,
     .value = "N",
     .help = "The process in the graph trace, if that is another"},
    {.id = OPTION_ERROR_ON_UNKNOWN_KERNEL,
     .help = "Fail on an elementwise kernel whose functor is not found"},
    {.id = OPTION_NO_ERROR_ON_UNKNOWN_KERNEL, .help = "Only warn of one; the default"},
    {.id = OPTION_OUTPUT,
     .letter = 'o',
     .value = "FILE",
     .help = "Write the timeline as JSON; - prints it in place of the table"},
    {0},
};

static bool parse_count(OptionId option, Str text, int64_t *number, Error *error) {
    if (str_to_int(str_trim(text), number) && *number >= 0) {
        return true;
    }
    return FAIL(error, "write a whole number from 0", "--%s cannot take '%.*s'",
                option_name(option), STR_ARG(text));
}

static bool read_count(const Invocation *invocation, OptionId option, int64_t *number,
                       Error *error) {
    const char *text = option_value(invocation, option);
    return !text || parse_count(option, str(text), number, error);
}

static bool read_request(const Invocation *invocation, LayersRequest *request, Error *error) {
    Selection defaults = {
        .label = option_value(invocation, OPTION_ITERATION_LABEL),
        .context_requests = 0,
        .generation_requests = UNKNOWN,
        .warmup = DEFAULT_WARMUP,
        .pid = UNKNOWN,
    };
    *request = (LayersRequest){
        .eager = option_path(invocation, OPTION_EAGER_TRACE),
        .graph = option_path(invocation, OPTION_GRAPH_TRACE),
        .selection = defaults,
        .graph_pid = UNKNOWN,
    };
    const char *layers = option_value(invocation, OPTION_LAYER_INDICES);
    if (!request->eager || !layers) {
        return FAIL(error, "`trace layers --help` has an example",
                    "trace layers needs --eager-trace and --layer-indices");
    }
    for (Str rest = str(layers); rest.len;) {
        VEC_PUSH(invocation->arena, request->layers, 0);
        if (!parse_count(OPTION_LAYER_INDICES, str_cut(&rest, ','), VEC_LAST(request->layers),
                         error)) {
            return false;
        }
    }
    if (!request->graph && option_given(invocation, OPTION_GRAPH_PID)) {
        return FAIL(error, "give both", "--graph-pid needs --graph-trace");
    }
    Selection *selection = &request->selection;
    return read_count(invocation, OPTION_TARGET_CTX_REQS, &selection->context_requests, error) &&
           read_count(invocation, OPTION_TARGET_GEN_REQS, &selection->generation_requests, error) &&
           read_count(invocation, OPTION_WARMUP_TIMES, &selection->warmup, error) &&
           read_count(invocation, OPTION_PID, &selection->pid, error) &&
           read_count(invocation, OPTION_GRAPH_PID, &request->graph_pid, error);
}

static bool check_names(const Invocation *invocation, const Timeline *timeline, Error *error) {
    bool fatal = false;
    VEC_EACH (given, invocation->options) {
        if (given->id == OPTION_ERROR_ON_UNKNOWN_KERNEL) {
            fatal = true;
        } else if (given->id == OPTION_NO_ERROR_ON_UNKNOWN_KERNEL) {
            fatal = false;
        }
    }
    Map unknown = {.arena = invocation->arena};
    VEC_EACH (layer, timeline->layers) {
        VEC_EACH (entry, layer->kernels) {
            bool known;
            kernel_short_name(invocation->arena, str(entry->name), &known);
            if (!known) {
                map_add(&unknown, str(entry->name));
            }
        }
    }
    VEC_EACH (name, unknown.keys) {
        error_set(error, fatal ? "--no-error-on-unknown-kernel goes on with its generic name" : "",
                  "unknown kernel: %s", name->data);
        if (fatal) {
            return false;
        }
        print_warning(error);
    }
    return true;
}

static int name_width(Arena *arena, const Timeline *timeline) {
    size_t widest = strlen("Kernel");
    VEC_EACH (layer, timeline->layers) {
        VEC_EACH (entry, layer->kernels) {
            size_t len = kernel_short_name(arena, str(entry->name), NULL).len;
            widest = len > widest ? len : widest;
        }
    }
    return (int)widest;
}

static void print_table(Arena *arena, const Timeline *timeline) {
    double largest = 0;
    int column = name_width(arena, timeline);
    print_line("%5s  %-*s %13s %10s", "Layer", column, "Kernel", "Duration (us)", "End (us)");
    VEC_EACH (layer, timeline->layers) {
        VEC_EACH (entry, layer->kernels) {
            Str name = kernel_short_name(arena, str(entry->name), NULL);
            print_line("%5lld  %-*.*s %13.1f %10.1f", (long long)layer->number, column,
                       STR_ARG(name), entry->duration / 1000, entry->end / 1000);
        }
        largest = layer->total > largest ? layer->total : largest;
    }
    print_line("%s", "");
    print_line("%5s  %10s", "Layer", "Total (us)");
    char bar[BAR_WIDTH];
    memset(bar, '#', sizeof bar);
    VEC_EACH (layer, timeline->layers) {
        int width = layer->total > 0 ? (int)((2 * BAR_WIDTH * layer->total / largest + 1) / 2) : 0;
        print_line("%5lld  %10.1f  %.*s", (long long)layer->number, layer->total / 1000, width,
                   bar);
    }
}

/** The form of TensorRT-LLM's parse_e2e.py, which other tools read. */
static Str to_json(Arena *arena, const Timeline *timeline) {
    Json *json = json_open(arena);
    json_array(json, NULL);
    json_object(json, NULL);
    json_string(json, "name", "parse_e2e");
    json_array(json, "timeline");
    VEC_EACH (layer, timeline->layers) {
        VEC_EACH (entry, layer->kernels) {
            json_object(json, NULL);
            json_string(json, "name", entry->name);
            json_double(json, "duration", entry->duration);
            json_double(json, "end", entry->end);
            json_end(json);
        }
    }
    return json_close(json);
}

static bool write_json(Arena *arena, const char *output, const Timeline *timeline, Error *error) {
    Write write = {.path = path_resolve(arena, NULL, output, error),
                   .content = to_json(arena, timeline),
                   .denied = file_denied_modes(timeline->inputs.items, timeline->inputs.count)};
    if (!write.path) {
        return false;
    }
    VEC_EACH (input, timeline->inputs) {
        const char *resolved = path_resolve(arena, NULL, *input, error);
        if (!resolved) {
            return false;
        }
        if (same(resolved, write.path)) {
            return FAIL_IN(error, output, "name another file", "the output is an input");
        }
    }
    return write_files(&write, 1, error);
}

static Exit run_layers(const Invocation *invocation) {
    Arena *arena = invocation->arena;
    const char *output = option_path(invocation, OPTION_OUTPUT);
    bool printed = output && same(output, "-");
    LayersRequest request;
    Timeline timeline;
    Error error;
    if (!read_request(invocation, &request, &error)) {
        print_error(&error);
        return EXIT_USAGE;
    }
    bool ok = layers_build(arena, &request, &timeline, &error);
    VEC_EACH (note, timeline.notes) {
        print_remark("%s", *note);
    }
    VEC_EACH (text, timeline.warnings) {
        Error warning;
        error_set(&warning, "", "%s", *text);
        print_warning(&warning);
    }
    if (!ok || !check_names(invocation, &timeline, &error) ||
        (output && !printed && !write_json(arena, output, &timeline, &error))) {
        print_error(&error);
        return EXIT_FAILED;
    }
    if (printed) {
        print_bytes(to_json(arena, &timeline));
    } else {
        print_table(arena, &timeline);
    }
    return EXIT_DONE;
}

const Command TRACE_LAYERS_COMMAND = {
    .name = "trace layers",
    .summary = "Print the kernel timeline of layers, from Nsight Systems",
    .usage = "--eager-trace FILE --layer-indices LIST [OPTION]...",
    .examples = "trace layers --eager-trace eager.nsys-rep --graph-trace graph.nsys-rep "
                "--layer-indices 5,6\n"
                "trace layers --eager-trace run.sqlite --iteration-label step --layer-indices 0 -o "
                "out.json",
    .option_tables = {OPTIONS},
    .run = run_layers,
};
