// The command trace diff: what got slower or faster between two captures.
#include "cli/command.h"
#include "cli/print/terminal.h"
#include "cli/print/trace_output.h"
#include "cli/trace_options.h"
#include "trace/analyse/units.h"
#include "trace/render/render.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEFAULT_TOP = 10, ADVISED_STEPS = 20 };

static const Option OPTIONS[] = {
    {.id = OPTION_BY,
     .value = "kernel|frame|op|layer|category|range|idle|host|wait|rank",
     .help = "What a row is for; by default a kernel"},
    {.id = OPTION_STAGE,
     .value = "prefill|decode|mixed|unknown",
     .help = "Compare only the steps of this stage"},
    {.id = OPTION_TOP, .value = "N", .help = "Show this many changes for a stage; by default 10"},
    {.id = OPTION_FAIL_ABOVE,
     .value = "PERCENT",
     .help = "Exit with 3 if the device's busy time in a step grew by more"},
    {.id = OPTION_FAIL_WALL_ABOVE,
     .value = "PERCENT",
     .help = "Exit with 3 if the median step grew by more, and beyond its spread"},
    {.id = OPTION_FORMAT, .value = "text|markdown|json|html", .help = "Print in this format"},
    {.id = OPTION_OUTPUT, .letter = 'o', .value = "FILE", .help = "Write the result to this file"},
    {0},
};

/** In percent; infinite where none was given. */
typedef struct {
    double device, wall;
} Limits;

static bool read_limit(const Invocation *invocation, OptionId id, double *limit, Error *error) {
    const char *text = option_value(invocation, id);
    *limit = INFINITY;
    if (!text) {
        return true;
    }
    char *end;
    *limit = strtod(text, &end);
    bool is_decimal = end != text && end == text + strspn(text, "0123456789.");
    return (is_decimal && isfinite(*limit) && (!*end || same(end, "%"))) ||
           FAIL(error, "write a percentage from 0, such as 5 or 2.5", "--%s cannot take '%s'",
                option_name(id), text);
}

/** The stages that grew by more than a limit, and a sentence on each such growth. */
typedef struct {
    Arena *arena;
    Strings stages, sentences;
} Excesses;

static bool is_above(Excesses *excesses, const StageDiff *stage, const Change *change,
                     const char *what, double limit) {
    double percent = change_percent(change);
    if (percent > limit) {
        VEC_PUSH(excesses->arena, excesses->sentences,
                 format(excesses->arena, "%s: %s grew by %.4g%%, which is above the limit of %g%%",
                        stage_name(stage->stage), what, percent, limit));
    }
    return percent > limit;
}

static Excesses find_excesses(Arena *arena, const TraceDiff *diff, Limits limits) {
    Excesses found = {arena};
    VEC_EACH (stage, diff->stages) {
        bool on_device =
            is_above(&found, stage, &stage->busy, "the busy time of a step", limits.device);
        bool on_wall =
            is_beyond_spread(&stage->times) && is_above(&found, stage, &stage->times.median,
                                                        "the median step's wall time", limits.wall);
        if (!on_wall && fastest_growth_percent(&stage->times) > limits.wall) {
            on_wall = is_above(&found, stage, &stage->times.fastest,
                               "the wall time of the fastest steps", limits.wall);
        }
        if (on_device || on_wall) {
            VEC_PUSH(arena, found.stages, stage_name(stage->stage));
        }
    }
    return found;
}

/** Why the steps cannot show whether they grew by more than the limit; NULL if they can. */
static const char *describe_doubt(Arena *arena, const StepTimesDiff *times, double limit) {
    if (times->fewest_steps < FEWEST_COMPARED_STEPS) {
        return format(arena, "one side has only %s",
                      count_text(arena, times->fewest_steps, "step"));
    }
    double growth = change_percent(&times->median), spread = spread_percent(times);
    if (fastest_growth_percent(times) > limit ||
        (growth > limit ? is_beyond_spread(times) : growth + spread <= limit)) {
        return NULL;
    }
    return format(arena, "the median changed by %+.1f%%, with a spread of %.1f%%", growth, spread);
}

static void warn_of_doubts(Arena *arena, TraceDiff *diff, double limit) {
    VEC_EACH (stage, diff->stages) {
        if (isinf(limit) || stage->stage == WHOLE_TRACE) {
            continue;
        }
        const char *name = stage_name(stage->stage);
        const char *doubt = describe_doubt(arena, &stage->times, limit);
        if (doubt) {
            int64_t fewest = lesser(stage->wall.before.steps, stage->wall.after.steps);
            const char *steps = "";
            if (fewest < ADVISED_STEPS && !diff->is_watch) {
                steps = format(arena, "`capture --steps %d` on both sides, and ", ADVISED_STEPS);
            }
            VEC_PUSH(arena, diff->warnings,
                     format(arena,
                            "%s: cannot tell whether the steps grew by %g%%, as %s, so the limit "
                            "passes; an answer needs %sa steady load on a quiet machine",
                            name, limit, doubt, steps));
        }
        if (!stage->times.is_unrecorded) {
            VEC_PUSH(arena, diff->warnings,
                     format(arena,
                            "%s: the limit is held against recorded steps, which the profiler "
                            "lengthens for each call; for their true times, take both sides with "
                            "`capture` after some seconds of steady load",
                            name));
        }
    }
}

/** A limit that nothing is held against must not pass. */
static bool check_limits_apply(const TraceDiff *diff, Limits limits, Error *error) {
    if (diff->is_watch && !isinf(limits.device)) {
        return FAIL(error, "use --fail-wall-above, or compare two captures",
                    "--fail-above needs the device's work, which a watch does not record");
    }
    return isinf(limits.wall) || diff->stages.items[0].times.median.before.steps ||
           FAIL(error, "take them with `capture`, or use --fail-above",
                "--fail-wall-above needs traces with steps");
}

static Str draw(const Invocation *invocation, const TraceDiff *diff, size_t top,
                Excesses excesses) {
    Arena *arena = invocation->arena;
    Format chosen = option_format(invocation);
    if (chosen == FORMAT_HTML) {
        return diff_as_html(arena, diff, top, excesses.sentences);
    }
    if (chosen == FORMAT_JSON) {
        Json *json = json_open_report(arena);
        json_string(json, "by", GROUPINGS[diff->by].word);
        json_strings(json, "exceeded", excesses.stages);
        diff_json(json, diff);
        return json_close(json);
    }
    Page page = {.arena = arena};
    add_diff(&page, diff, top);
    page.width = option_value(invocation, OPTION_OUTPUT) ? 0 : terminal_width(STDOUT_FILENO);
    return chosen == FORMAT_TEXT ? page_as_text(&page) : page_as_markdown(&page);
}

static Exit make_diff(const Invocation *invocation, Error *error) {
    Strings paths = operand_paths(invocation);
    DiffRequest request = {
        .before = paths.items[0],
        .after = paths.items[1],
        .by = grouping_named(option_value(invocation, OPTION_BY), BY_KERNEL),
        .stage = option_stage(invocation),
        .with_summary = !option_value(invocation, OPTION_BY),
        .with_stacks = option_format(invocation) == FORMAT_HTML,
        .progress = show_reading_progress,
    };
    Limits limits;
    size_t top = option_format(invocation) == FORMAT_HTML ? ROWS_IN_HTML : DEFAULT_TOP;
    if (!read_limit(invocation, OPTION_FAIL_ABOVE, &limits.device, error) ||
        !read_limit(invocation, OPTION_FAIL_WALL_ABOVE, &limits.wall, error) ||
        !option_top(invocation, &top, error)) {
        return EXIT_USAGE;
    }
    TraceDiff diff;
    bool ok = trace_diff_make(invocation->arena, request, &diff, error);
    progress_end();
    if (!ok || !check_limits_apply(&diff, limits, error)) {
        return EXIT_FAILED;
    }
    warn_of_doubts(invocation->arena, &diff, limits.wall);
    if (option_format(invocation) != FORMAT_JSON) {
        print_file_warnings("", diff.warnings);
    }
    Excesses excesses = find_excesses(invocation->arena, &diff, limits);
    VEC_EACH (sentence, excesses.sentences) {
        print_remark("%s", *sentence);
    }
    if (!deliver_result(invocation, draw(invocation, &diff, top, excesses), diff.paths, error)) {
        return EXIT_FAILED;
    }
    return excesses.stages.count ? EXIT_WORK_TO_DO : EXIT_DONE;
}

static Exit run_diff(const Invocation *invocation) {
    Error error;
    Exit exit = make_diff(invocation, &error);
    if (exit == EXIT_FAILED || exit == EXIT_USAGE) {
        print_error(&error);
    }
    if (exit == EXIT_FAILED && option_format(invocation) == FORMAT_JSON) {
        json_print_report(json_open_report(invocation->arena), &error);
    }
    return exit;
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
