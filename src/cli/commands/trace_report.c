// The command trace report: where the time goes, and which code launched the work.
#include "base/json_write.h"
#include "cli/command.h"
#include "cli/print/terminal.h"
#include "cli/print/trace_output.h"
#include "cli/trace_options.h"
#include "trace/render/render.h"

#include <unistd.h>

static const Option OPTIONS[] = {
    {.id = OPTION_BY,
     .value = "kernel|frame|op|layer|category|range|idle|host|wait|sequence|step|rank",
     .help = "Show this one table in place of the overview"},
    {.id = OPTION_STAGE,
     .value = "prefill|decode|mixed|unknown",
     .help = "Count only the steps of this stage"},
    {.id = OPTION_TOP, .value = "N", .help = "Show this many rows; of steps, the slowest"},
    {.id = OPTION_STACKS_FROM,
     .value = "FILE",
     .help = "Lend CUDA graphs the stacks of this eager or graph-capture trace"},
    {.id = OPTION_SKIP,
     .value = "PREFIX",
     .help = "Show no call site in files under this path; may be repeated"},
    {.id = OPTION_FORMAT,
     .value = "text|markdown|json|folded|html",
     .help = "Tables, all the figures, stacks for a flame graph, or a web page"},
    {.id = OPTION_OUTPUT, .letter = 'o', .value = "FILE", .help = "Write the report to this file"},
    {0},
};

static ReportRequest read_request(const Invocation *invocation) {
    Format chosen = option_format(invocation);
    return (ReportRequest){
        .options = {.stage = option_stage(invocation),
                    .with_stacks = chosen == FORMAT_FOLDED || chosen == FORMAT_HTML},
        .stacks_from = option_path(invocation, OPTION_STACKS_FROM),
        .skipped_paths = option_values(invocation, OPTION_SKIP),
        .progress = show_reading_progress,
    };
}

static bool check_stage_occurs(const Reports *reports, Stage stage, Error *error) {
    VEC_EACH (report, reports->traces) {
        if (stage == ALL_STAGES || report->steps.count) {
            return true;
        }
    }
    return FAIL(error, "leave out --stage to see which stages there are",
                "no step is of the stage %s", stage_name(stage));
}

static Str draw(Arena *arena, const Reports *reports, Format chosen, ScreenOptions screen) {
    if (chosen == FORMAT_JSON) {
        Json *json = json_open_report(arena);
        reports_json(json, reports);
        return json_close(json);
    }
    if (chosen == FORMAT_FOLDED) {
        return reports_as_folded(arena, reports, screen.by);
    }
    if (chosen == FORMAT_HTML) {
        return reports_as_html(arena, reports, screen.top ? screen.top : ROWS_IN_HTML);
    }
    Page page = screen_make(arena, reports, screen);
    return chosen == FORMAT_MARKDOWN ? page_as_markdown(&page) : page_as_text(&page);
}

static Strings files_read(Arena *arena, const Reports *reports, ReportRequest request) {
    Strings paths = {0};
    VEC_EACH (report, reports->traces) {
        VEC_PUSH(arena, paths, report->path);
    }
    VEC_EACH (path, reports->earlier_paths) {
        VEC_PUSH(arena, paths, *path);
    }
    if (request.stacks_from) {
        VEC_PUSH(arena, paths, request.stacks_from);
    }
    return paths;
}

static Exit make_report(const Invocation *invocation, Error *error) {
    Arena *arena = invocation->arena;
    ScreenOptions screen = {.by = grouping_named(option_value(invocation, OPTION_BY), BY_SITE),
                            .with_warnings = option_format(invocation) == FORMAT_MARKDOWN};
    screen.width = option_value(invocation, OPTION_OUTPUT) ? 0 : terminal_width(STDOUT_FILENO);
    if (!option_top(invocation, &screen.top, error)) {
        return EXIT_USAGE;
    }
    ReportRequest request = read_request(invocation);
    Reports reports = {0};
    bool was_read = reports_make(arena, operand_paths(invocation), request, &reports, error);
    progress_end();
    if (!was_read || !check_stage_occurs(&reports, request.options.stage, error)) {
        return EXIT_FAILED;
    }
    print_trace_warnings(&reports);
    Str result = draw(arena, &reports, option_format(invocation), screen);
    bool ok = deliver_result(invocation, result, files_read(arena, &reports, request), error);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

static Exit run_report(const Invocation *invocation) {
    Error error;
    Exit exit = make_report(invocation, &error);
    if (exit != EXIT_DONE) {
        print_error(&error);
        if (option_format(invocation) == FORMAT_JSON) {
            json_print_report(json_open_report(invocation->arena), &error);
        }
    }
    return exit;
}

const Command TRACE_REPORT_COMMAND = {
    .name = "trace report",
    .summary = "Say what to fix: host or device, at which code, and what it can save",
    .usage = "PATH... [OPTION]...",
    .examples = "trace report traces/\n"
                "trace report trace.json.gz --stage decode --by layer\n"
                "trace report graphs.json.gz --stacks-from eager.json.gz\n"
                "trace report trace.json.gz --format html -o report.html",
    .option_tables = {OPTIONS},
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run_report,
};
