// The command trace diff: what got slower or faster between two captures.
#include "cli/command.h"
#include "cli/print/terminal.h"
#include "cli/print/trace_output.h"
#include "cli/trace_options.h"
#include "trace/render/render.h"

#include <math.h>
#include <stdlib.h>

enum { DEFAULT_TOP = 10 };

static const Option OPTIONS[] = {
    {.id = OPTION_BY,
     .value = "kernel|frame|op|layer|rank",
     .help = "What a row is for; by default a kernel"},
    {.id = OPTION_STAGE,
     .value = "prefill|decode|mixed|unknown",
     .help = "Compare only the steps of this stage"},
    {.id = OPTION_TOP, .value = "N", .help = "Show this many changes for a stage; by default 10"},
    {.id = OPTION_FAIL_ABOVE,
     .value = "PERCENT",
     .help = "Exit with 3 if the device time for a step grew by more"},
    {.id = OPTION_FORMAT, .value = "text|markdown|json", .help = "Print in this format"},
    {0},
};

static bool read_limit(const Invocation *invocation, double *limit, Error *error) {
    const char *text = option_value(invocation, OPTION_FAIL_ABOVE);
    *limit = INFINITY;
    if (!text) {
        return true;
    }
    char *end;
    *limit = strtod(text, &end);
    bool is_decimal = end != text && end == text + strspn(text, "0123456789.");
    return (is_decimal && isfinite(*limit) && (!*end || same(end, "%"))) ||
           FAIL(error, "write a percentage from 0, such as 5 or 2.5",
                "--fail-above cannot take '%s'", text);
}

/** Returns the stages that grew by more than `limit`, and says so of each. */
static Strings find_exceeded(Arena *arena, const TraceDiff *diff, double limit) {
    Strings stages = {0};
    VEC_EACH (stage, diff->stages) {
        double percent = change_percent(&stage->device);
        if (percent > limit) {
            VEC_PUSH(arena, stages, stage->stage);
            print_remark("%s: the time for a step grew by %.4g%%, which is above the limit of %g%%",
                         stage->stage, percent, limit);
        }
    }
    return stages;
}

static void print_page(const Invocation *invocation, const TraceDiff *diff, By by, size_t top) {
    VEC_EACH (text, diff->warnings) {
        Error warning;
        error_set(&warning, "", "%s", *text);
        print_warning(&warning);
    }
    Page page = diff_page(invocation->arena, diff, by, top);
    bool as_text = option_format(invocation) == FORMAT_TEXT;
    print_bytes(as_text ? page_as_text(&page) : page_as_markdown(&page));
}

static Exit run_diff(const Invocation *invocation) {
    Arena *arena = invocation->arena;
    bool as_json = option_format(invocation) == FORMAT_JSON;
    Strings paths = operand_paths(invocation);
    DiffRequest request = {
        .before = paths.items[0],
        .after = paths.items[1],
        .by = grouping_named(option_value(invocation, OPTION_BY), BY_KERNEL),
        .stage = option_stage(invocation),
        .progress = show_reading_progress,
    };
    Error error;
    double limit;
    size_t top = DEFAULT_TOP;
    if (!read_limit(invocation, &limit, &error) || !option_top(invocation, &top, &error)) {
        print_error(&error);
        return EXIT_USAGE;
    }
    TraceDiff diff;
    bool ok = trace_diff_make(arena, request, &diff, &error);
    progress_end();
    if (!ok) {
        print_error(&error);
        if (as_json) {
            json_print_report(json_open_report(arena), &error);
        }
        return EXIT_FAILED;
    }
    if (!as_json) {
        print_page(invocation, &diff, request.by, top);
    }
    Strings exceeded = find_exceeded(arena, &diff, limit);
    if (as_json) {
        Json *json = json_open_report(arena);
        json_string(json, "by", GROUPINGS[request.by].word);
        json_strings(json, "exceeded", exceeded);
        diff_json(json, &diff);
        json_print_report(json, NULL);
    }
    return exceeded.count ? EXIT_WORK_TO_DO : EXIT_DONE;
}

const Command TRACE_DIFF_COMMAND = {
    .name = "trace diff",
    .summary = "Show what got slower or faster between two captures",
    .usage = "BEFORE AFTER [OPTION]...",
    .examples = "trace diff before.json.gz after.json.gz\n"
                "trace diff before/ after/ --stage decode --by frame --fail-above 5",
    .option_tables = {OPTIONS},
    .least_operands = 2,
    .most_operands = 2,
    .run = run_diff,
};
