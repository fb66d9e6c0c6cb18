// The command trace repair: a copy of a trace that viewers accept.
#include "base/json_write.h"
#include "cli/command.h"
#include "cli/print/terminal.h"
#include "cli/print/trace_output.h"
#include "fs/path.h"
#include "fs/spool.h"
#include "trace/analyse/repair.h"
#include "trace/read/input.h"

static const Option OPTIONS[] = {
    {.id = OPTION_OUTPUT,
     .letter = 'o',
     .value = "FILE",
     .help = "Write the copy here, as gzip if the name ends in .gz; - is standard output"},
    {0},
};

static void write_to_spool(void *spool, Str bytes) {
    spool_write(spool, bytes);
}

static bool repair_file(Arena *arena, const char *from, const char *to, Repair *repair,
                        Error *error) {
    AUTO_INPUT *input = input_open(from, error);
    Spool spool;
    if (!input || !spool_open(arena, to, file_denied_modes(&from, 1), &spool, error)) {
        return false;
    }
    RepairOutput output = {
        .write = write_to_spool, .context = &spool, .progress = show_reading_progress};
    bool ok = repair_trace(arena, input_source(input), from, output, repair, error);
    progress_end();
    if (!ok) {
        spool_abandon(&spool);
        return false;
    }
    return spool_finish(&spool, error);
}

static bool require_usage(const Invocation *invocation, const char *from, const char *to,
                          Error *error) {
    if (!to) {
        return FAIL(error, "add -o FILE", "trace repair needs --output");
    }
    if (same(to, "-") && option_format(invocation) == FORMAT_JSON) {
        return FAIL(error, "write the trace to a file",
                    "the trace and the JSON report cannot both go to standard output");
    }
    if (path_is_same_file(same(from, "-") ? "/dev/stdin" : from, to)) {
        return FAIL(error, "give another name, since damaged parts are left out of the copy",
                    "the output is the input");
    }
    return true;
}

static Exit run_repair(const Invocation *invocation) {
    const char *from = operand_paths(invocation).items[0];
    const char *to = option_path(invocation, OPTION_OUTPUT);
    Repair repair = {0};
    Error error;
    Exit exit = EXIT_DONE;
    if (!require_usage(invocation, from, to, &error)) {
        exit = EXIT_USAGE;
    } else if (!repair_file(invocation->arena, from, to, &repair, &error)) {
        exit = EXIT_FAILED;
    }
    if (exit == EXIT_DONE) {
        print_file_warnings(from, repair.warnings);
        print_remark("%s: %zu %s%s", to, repair.events, repair.events == 1 ? "event" : "events",
                     repair.is_partial ? "; what was not whole is left out" : "");
    } else {
        print_error(&error);
    }
    if (option_format(invocation) == FORMAT_JSON) {
        Json *json = json_open_report(invocation->arena);
        json_bool(json, "ok", exit == EXIT_DONE);
        json_int(json, "events", (int64_t)repair.events, exit == EXIT_DONE);
        json_bool(json, "partial", repair.is_partial);
        json_strings(json, "warnings", repair.warnings);
        json_print_report(json, exit == EXIT_DONE ? NULL : &error);
    }
    return exit;
}

const Command TRACE_REPAIR_COMMAND = {
    .name = "trace repair",
    .summary = "Copy a faulty or cut-short Chrome trace as valid JSON",
    .usage = "FILE --output FILE [OPTION]...",
    .examples = "trace repair trace.json -o valid.json\n"
                "trace repair cut-short.json.gz -o saved.json.gz",
    .option_tables = {OPTIONS, FORMAT_OPTIONS},
    .least_operands = 1,
    .most_operands = 1,
    .run = run_repair,
};
