// The command scan: every profiler call in some trees.
#include "patch/search/scan.h"
#include "base/json_write.h"
#include "cli/command.h"
#include "cli/print/terminal.h"

static const struct {
    const char *in_json, *in_text;
} STATE_NAMES[] = {
    [KEYWORD_OFF] = {.in_json = "off", .in_text = "off"},
    [KEYWORD_ON] = {.in_json = "on", .in_text = "on"},
    [KEYWORD_RUN_TIME] = {.in_json = "run-time", .in_text = "decided at run time"},
};

static void show_progress(size_t files_read) {
    progress_show("scanned %zu files", files_read);
}

static void print_text(const ScanResult *result) {
    VEC_EACH (call, result->calls) {
        print_line("%s:%zu: %s in %s: stacks %s, %s", call->file, call->line, call->callee,
                   call->function, STATE_NAMES[call->state].in_text,
                   call->has_receipt ? "has a receipt" : "no receipt");
    }
}

static void print_json(Arena *arena, const ScanResult *result, const Error *error) {
    Json *json = json_open_report(arena);
    json_array(json, "calls");
    VEC_EACH (call, result->calls) {
        json_object(json, NULL);
        json_string(json, "file", call->file);
        json_int(json, "line", (int64_t)call->line, true);
        json_string(json, "callee", call->callee);
        json_string(json, "function", call->function);
        json_string(json, "stacks", STATE_NAMES[call->state].in_json);
        json_bool(json, "receipt", call->has_receipt);
        json_end(json);
    }
    json_end(json);
    json_array(json, "warnings");
    VEC_EACH (warning, result->warnings) {
        json_error(json, NULL, warning);
    }
    json_end(json);
    json_print_report(json, error);
}

static Exit run_scan(const Invocation *invocation) {
    ScanOptions options = {.paths = operand_paths(invocation), .show_progress = show_progress};
    ScanResult result;
    Error error;
    bool ok = scan_paths(invocation->arena, options, &result, &error);
    progress_end();
    VEC_EACH (warning, result.warnings) {
        print_warning(warning);
    }
    if (option_format(invocation) == FORMAT_JSON) {
        print_json(invocation->arena, &result, ok ? NULL : &error);
    } else {
        print_text(&result);
    }
    print_remark("profiler calls: %zu; files read: %zu", result.calls.count, result.files_read);
    if (!ok) {
        print_error(&error);
        return EXIT_FAILED;
    }
    return EXIT_DONE;
}

const Command SCAN_COMMAND = {
    .name = "scan",
    .summary = "List the profiler calls in files and trees",
    .usage = "PATH... [OPTION]...",
    .examples = "scan .venv/lib/python3.12/site-packages",
    .option_tables = {FORMAT_OPTIONS},
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run_scan,
};
