// The command trace layers: the kernel timeline of chosen layers, from Nsight Systems.
#include "base/map.h"
#include "cli/print/json.h"
#include "cli/print/terminal.h"
#include "fs/path.h"
#include "fs/write.h"
#include "trace/kernel_name.h"
#include "trace/layers.h"

enum { WIDEST_NAME = 120, BAR_WIDTH = 30 };

static const Option OPTIONS[] = {
    {"eager-trace", "FILE", "An .sqlite or .nsys-rep with layer ranges"},
    {"graph-trace", "FILE", "One taken with CUDA graphs, for the times; by default the same"},
    {"layer-indices", "LIST", "The layers to show, such as 5,6,7"},
    {"target-ctx-reqs", "N", "Take iterations with this many context requests; by default 0"},
    {"target-gen-reqs", "N", "And this many generation requests; by default as in the first"},
    {"iteration-label", "PREFIX", "Take the ranges labelled with this and a number instead"},
    {"warmup-times", "N", "Drop this many iterations first; by default 5"},
    {"pid", "N", "The process; by default the lowest that has iterations"},
    {"graph-pid", "N", "The process in the graph trace, if that is another"},
    {"error-on-unknown-kernel", NULL, "Fail on an elementwise kernel whose functor is not found"},
    {"no-error-on-unknown-kernel", NULL, "Only warn of one; the default"},
    {"output", "FILE", "Write the timeline as JSON; - prints it in place of the table", 'o'},
    {0},
};

static bool parse_count(const char *option, Str text, int64_t *number, Error *error) {
    return (str_to_int(str_trim(text), number) && *number >= 0) ||
           FAIL(error, "write a whole number from 0", "--%s cannot take '%.*s'", option,
                STR_ARG(text));
}

static bool read_count(const Invocation *invocation, const char *option, int64_t *number,
                       Error *error) {
    const char *text = option_value(invocation, option);
    return !text || parse_count(option, str(text), number, error);
}

static bool read_request(const Invocation *invocation, LayersRequest *request, Error *error) {
    *request = (LayersRequest){
        option_path(invocation, "eager-trace"), option_path(invocation, "graph-trace"),
        .selection = {option_value(invocation, "iteration-label"), 0, UNSET, 5, UNSET},
        .graph_pid = UNSET};
    const char *layers = option_value(invocation, "layer-indices");
    if (!request->eager || !layers) {
        return FAIL(error, "`trace layers --help` has an example",
                    "trace layers needs --eager-trace and --layer-indices");
    }
    for (Str rest = str(layers); rest.len;) {
        VEC_PUSH(invocation->arena, request->layers, 0);
        if (!parse_count("layer-indices", str_cut(&rest, ','), VEC_LAST(request->layers), error)) {
            return false;
        }
    }
    if (!request->graph && option_value(invocation, "graph-pid")) {
        return FAIL(error, "give both", "--graph-pid needs --graph-trace");
    }
    Selection *selection = &request->selection;
    return read_count(invocation, "target-ctx-reqs", &selection->context_requests, error) &&
           read_count(invocation, "target-gen-reqs", &selection->generation_requests, error) &&
           read_count(invocation, "warmup-times", &selection->warmup, error) &&
           read_count(invocation, "pid", &selection->pid, error) &&
           read_count(invocation, "graph-pid", &request->graph_pid, error);
}

static bool check_names(const Invocation *invocation, const Timeline *timeline, Error *error) {
    bool fatal = false;
    VEC_EACH (given, invocation->options) {
        fatal =
            str_ends(str(given->name), "error-on-unknown-kernel") ? given->name[0] == 'e' : fatal;
    }
    Map unknown = {.arena = invocation->arena};
    VEC_EACH (layer, timeline->layers) {
        VEC_EACH (entry, layer->kernels) {
            bool known;
            kernel_short_name(str(entry->name), &known);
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

static int name_width(const Timeline *timeline) {
    size_t widest = strlen("Kernel");
    VEC_EACH (layer, timeline->layers) {
        VEC_EACH (entry, layer->kernels) {
            size_t len = kernel_short_name(str(entry->name), &(bool){0}).len;
            widest = len > widest ? len : widest;
        }
    }
    return widest < WIDEST_NAME ? (int)widest : WIDEST_NAME;
}

static void print_table(const Timeline *timeline) {
    double largest = 0;
    int column = name_width(timeline);
    print_line("%5s  %-*s %13s %10s", "Layer", column, "Kernel", "Duration (us)", "End (us)");
    VEC_EACH (layer, timeline->layers) {
        VEC_EACH (entry, layer->kernels) {
            Str name = kernel_short_name(str(entry->name), &(bool){0});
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
    Write write = {path_resolve(arena, NULL, output, error), .content = to_json(arena, timeline)};
    VEC_EACH (input, timeline->inputs) {
        const char *resolved = write.path ? path_resolve(arena, NULL, *input, error) : NULL;
        if (!resolved || same(resolved, write.path)) {
            return resolved &&
                   FAIL_IN(error, output, "name another file", "the output is an input");
        }
    }
    return write_files(&write, 1, error);
}

static Exit run_layers(const Invocation *invocation) {
    Arena *arena = invocation->arena;
    const char *output = option_path(invocation, "output");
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
    if (!ok || !check_names(invocation, &timeline, &error) ||
        (output && !printed && !write_json(arena, output, &timeline, &error))) {
        print_error(&error);
        return EXIT_FAILED;
    }
    if (printed) {
        print_bytes(to_json(arena, &timeline));
    } else {
        print_table(&timeline);
    }
    return EXIT_DONE;
}

const Command TRACE_LAYERS_COMMAND = {
    "trace layers",
    "Print the kernel timeline of layers, from Nsight Systems",
    "--eager-trace FILE --layer-indices LIST [OPTION]...",
    "trace layers --eager-trace eager.nsys-rep --graph-trace graph.nsys-rep --layer-indices 5,6\n"
    "trace layers --eager-trace run.sqlite --iteration-label step --layer-indices 0 -o out.json",
    {OPTIONS},
    .run = run_layers,
};
