#include "cli/options.h"

#include "fs/path.h"

#include <assert.h>

static const char *const NAMES[OPTION_COUNT] = {
    [OPTION_BY] = "by",
    [OPTION_CHECK] = "check",
    [OPTION_COLOR] = "color",
    [OPTION_COMMIT] = "commit",
    [OPTION_CONTROL] = "control",
    [OPTION_DETACH] = "detach",
    [OPTION_DRY_RUN] = "dry-run",
    [OPTION_EAGER_TRACE] = "eager-trace",
    [OPTION_ERROR_ON_UNKNOWN_KERNEL] = "error-on-unknown-kernel",
    [OPTION_FAIL_ABOVE] = "fail-above",
    [OPTION_FILE] = "file",
    [OPTION_FOLD] = "fold",
    [OPTION_FORCE] = "force",
    [OPTION_FORMAT] = "format",
    [OPTION_GRAPH_PID] = "graph-pid",
    [OPTION_GRAPH_TRACE] = "graph-trace",
    [OPTION_HELP] = "help",
    [OPTION_IN_PLACE] = "in-place",
    [OPTION_ITERATION_LABEL] = "iteration-label",
    [OPTION_LAYER_INDICES] = "layer-indices",
    [OPTION_LINES] = "lines",
    [OPTION_LIST] = "list",
    [OPTION_MAX_MEMORY] = "max-memory",
    [OPTION_MEMORY] = "memory",
    [OPTION_MESSAGE] = "message",
    [OPTION_NO_ERROR_ON_UNKNOWN_KERNEL] = "no-error-on-unknown-kernel",
    [OPTION_NO_RECEIPT] = "no-receipt",
    [OPTION_NO_STACKS] = "no-stacks",
    [OPTION_OUTPUT] = "output",
    [OPTION_PACKAGE] = "package",
    [OPTION_PATCH] = "patch",
    [OPTION_PID] = "pid",
    [OPTION_QUIET] = "quiet",
    [OPTION_RANKS] = "ranks",
    [OPTION_ROOT] = "root",
    [OPTION_SECONDS] = "seconds",
    [OPTION_SET] = "set",
    [OPTION_SHAPES] = "shapes",
    [OPTION_SOURCE] = "source",
    [OPTION_FAIL_WALL_ABOVE] = "fail-wall-above",
    [OPTION_SKIP] = "skip",
    [OPTION_STACKS_FROM] = "stacks-from",
    [OPTION_STAGE] = "stage",
    [OPTION_STEPS] = "steps",
    [OPTION_STRICT] = "strict",
    [OPTION_TARGET_CTX_REQS] = "target-ctx-reqs",
    [OPTION_TARGET_GEN_REQS] = "target-gen-reqs",
    [OPTION_TIMEOUT] = "timeout",
    [OPTION_TOP] = "top",
    [OPTION_VERSION] = "version",
    [OPTION_WARMUP_TIMES] = "warmup-times",
};

const Option COMMON_OPTIONS[] = {
    {.id = OPTION_COLOR,
     .value = "auto|always|never",
     .bare = "always",
     .help = "Use colour; by default on a terminal, unless NO_COLOR is set"},
    {.id = OPTION_QUIET, .letter = 'q', .help = "Print no summary, notes or progress"},
    {.id = OPTION_HELP, .letter = 'h', .help = "Print the command's help"},
    {.id = OPTION_VERSION, .help = "Print the version"},
    {0},
};

const Option FORMAT_OPTIONS[] = {
    {.id = OPTION_FORMAT, .value = "text|json", .help = "Print lines of text, or a JSON report"},
    {0},
};

const char *option_name(OptionId id) {
    assert(id < OPTION_COUNT && NAMES[id]);
    return NAMES[id];
}

bool option_given(const Invocation *invocation, OptionId id) {
    return option_value(invocation, id) != NULL;
}

const char *option_value(const Invocation *invocation, OptionId id) {
    const char *last = NULL;
    VEC_EACH (given, invocation->options) {
        if (given->id == id) {
            last = given->value;
        }
    }
    return last;
}

Strings option_values(const Invocation *invocation, OptionId id) {
    Strings values = {0};
    VEC_EACH (given, invocation->options) {
        if (given->id == id) {
            VEC_PUSH(invocation->arena, values, given->value);
        }
    }
    return values;
}

const char *option_path(const Invocation *invocation, OptionId id) {
    const char *path = option_value(invocation, id);
    return path ? path_expand_home(invocation->arena, path) : NULL;
}

Format option_format(const Invocation *invocation) {
    static const char *const FORMATS[] = {
        [FORMAT_TEXT] = "text",         [FORMAT_JSON] = "json",     [FORMAT_MOUNTS] = "mounts",
        [FORMAT_MARKDOWN] = "markdown", [FORMAT_FOLDED] = "folded", [FORMAT_HTML] = "html",
    };
    const char *name = option_value(invocation, OPTION_FORMAT);
    for (size_t i = 0; name && i < COUNT_OF(FORMATS); i++) {
        if (same(name, FORMATS[i])) {
            return (Format)i;
        }
    }
    assert(!name); // The parser lets only an option's choices through.
    return FORMAT_TEXT;
}

Strings operand_paths(const Invocation *invocation) {
    Strings paths = {0};
    VEC_EACH (operand, invocation->operands) {
        VEC_PUSH(invocation->arena, paths, path_expand_home(invocation->arena, *operand));
    }
    return paths;
}
