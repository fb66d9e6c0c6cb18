// The command trace check: whether a capture gave what the patch was for.
#include "base/json_write.h"
#include "cli/command.h"
#include "cli/print/terminal.h"
#include "cli/print/trace_output.h"
#include "trace/analyse/check.h"

static const Option OPTIONS[] = {
    {.id = OPTION_RANKS,
     .value = "LIST",
     .help = "Fail unless the traces are of exactly these ranks: 0, 0,3-5 or all"},
    {0},
};

static void print_text(Arena *arena, const TraceCheck *check) {
    const TraceSummary *summary = &check->summary;
    if (!summary->events) {
        return;
    }
    print_line("%s: %s", check->path, check->ok ? "ok" : "failed");
    print_line("  rank %s; %zu events, %zu GPU kernels, %zu Python frames; %.3f ms",
               summary->facts.rank == UNKNOWN
                   ? "unknown"
                   : format(arena, "%lld", (long long)summary->facts.rank),
               summary->events, summary->kernels, summary->frames, (double)summary->span_ns / 1e6);
    VEC_EACH (source, summary->top_files) {
        print_line("  %10zu  %s", source->frames, source->file);
    }
}

static void add_check(Json *json, const TraceCheck *check) {
    const TraceSummary *summary = &check->summary;
    json_object(json, NULL);
    json_string(json, "path", check->path);
    json_bool(json, "ok", check->ok);
    json_int(json, "rank", summary->facts.rank, summary->facts.rank != UNKNOWN);
    json_int(json, "events", (int64_t)summary->events, true);
    json_int(json, "kernels", (int64_t)summary->kernels, true);
    json_int(json, "python_frames", (int64_t)summary->frames, true);
    json_double(json, "span_us", (double)summary->span_ns / 1e3);
    json_array(json, "top_files");
    VEC_EACH (source, summary->top_files) {
        json_object(json, NULL);
        json_string(json, "file", source->file);
        json_int(json, "frames", (int64_t)source->frames, true);
        json_end(json);
    }
    json_end(json);
    json_strings(json, "warnings", summary->facts.warnings);
    if (!check->ok) {
        json_error(json, "error", &check->error);
    }
    json_end(json);
}

static Exit check_all(const Invocation *invocation, TraceChecks *checks, Error *error) {
    Arena *arena = invocation->arena;
    const char *list = option_value(invocation, OPTION_RANKS);
    Ranks wanted;
    if (list && !ranks_parse(arena, list, &wanted, error)) {
        return EXIT_USAGE;
    }
    bool ok = check_paths(arena, operand_paths(invocation), show_reading_progress, checks, error);
    progress_end();
    return ok && (!list || check_ranks(arena, *checks, wanted, error)) ? EXIT_DONE : EXIT_FAILED;
}

static Exit run_check(const Invocation *invocation) {
    bool as_json = option_format(invocation) == FORMAT_JSON;
    TraceChecks checks = {0};
    Error error;
    Exit exit = check_all(invocation, &checks, &error);
    const Error *first_error = exit == EXIT_DONE ? NULL : &error;
    VEC_EACH (check, checks) {
        if (!as_json) {
            print_text(invocation->arena, check);
        }
        print_file_warnings(check->path, check->summary.facts.warnings);
        if (!check->ok) {
            print_error(&check->error);
            first_error = first_error ? first_error : &check->error;
        }
    }
    if (exit != EXIT_DONE) {
        print_error(&error);
    }
    if (as_json) {
        Json *json = json_open_report(invocation->arena);
        json_bool(json, "ok", !first_error);
        json_array(json, "traces");
        VEC_EACH (check, checks) {
            add_check(json, check);
        }
        json_print_report(json, first_error);
    }
    return exit == EXIT_DONE && first_error ? EXIT_FAILED : exit;
}

const Command TRACE_CHECK_COMMAND = {
    .name = "trace check",
    .summary = "Check that Chrome traces are whole and have Python frames",
    .usage = "PATH... [OPTION]...",
    .examples = "trace check trace.json --ranks 0\n"
                "trace check traces/ --format json",
    .option_tables = {OPTIONS, FORMAT_OPTIONS},
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run_check,
};
