// The commands watch and capture: traces from a running server that has the live recipe.
#include "capture/capture.h"
#include "base/json_write.h"
#include "capture/process.h"
#include "cli/command.h"
#include "cli/print/first_screen.h"
#include "cli/print/terminal.h"
#include "patch/recipe/recipe.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef VEC(const ProcessStatus *) Statuses;

static void print_notes(Strings notes) {
    VEC_EACH (note, notes) {
        print_remark("note: %s", *note);
    }
}

static Json *open_report(Arena *arena, const ControlFolder *control, Strings notes,
                         const Error *error) {
    Json *json = json_open_report(arena);
    json_bool(json, "ok", !error);
    json_string(json, "control", control->path);
    json_strings(json, "notes", notes);
    return json;
}

static void add_identity(Json *json, const ProcessStatus *status) {
    json_string(json, "host", status->host);
    json_int(json, "pid", status->pid, true);
    json_string(json, "role", status->role);
    json_int(json, "rank", status->rank, true);
}

static void add_trace(Json *json, const CapturedTrace *trace) {
    const Answer *answer = &trace->status.answer;
    json_object(json, NULL);
    json_string(json, "path", trace->path);
    json_bool(json, "raw", trace->raw);
    add_identity(json, &trace->status);
    json_int(json, "first_step", answer->first, answer->first != NO_NUMBER);
    json_int(json, "last_step", answer->last, answer->last != NO_NUMBER);
    json_int(json, "steps", answer->recorded, answer->recorded != NO_NUMBER);
    json_double(json, "pause_seconds", answer->pause);
    json_strings(json, "notes", answer->notes);
    if (trace->error) {
        json_error(json, "error", trace->error);
    }
    json_end(json);
}

static void print_summary(const CapturedTrace *trace) {
    const Answer *answer = &trace->status.answer;
    print_remark("%s: recorded %lld step%s, %lld to %lld; paused for %.2f s", trace->who,
                 (long long)answer->recorded, answer->recorded == 1 ? "" : "s",
                 (long long)answer->first, (long long)answer->last, answer->pause);
}

static bool is_watch(const Invocation *invocation) {
    return invocation->command == &WATCH_COMMAND;
}

/** Prints the paths or the report on standard output, and all else on standard error. */
static void print_capture(const Invocation *invocation, const ControlFolder *control,
                          const Capture *capture, const Error *error) {
    bool as_json = option_format(invocation) == FORMAT_JSON;
    VEC_EACH (trace, capture->traces) {
        if (!is_watch(invocation)) {
            print_summary(trace);
        }
        VEC_EACH (note, trace->status.answer.notes) {
            print_remark("note: %s: %s", trace->who, *note);
        }
        if (trace->error && trace->error != error) {
            print_error(trace->error);
        }
        if (trace->path && !as_json) {
            print_line("%s", trace->path);
        }
    }
    print_notes(capture->notes);
    if (error) {
        print_error(error);
    }
    if (as_json) {
        Json *json = open_report(invocation->arena, control, capture->notes, error);
        json_array(json, "traces");
        VEC_EACH (trace, capture->traces) {
            add_trace(json, trace);
        }
        json_print_report(json, error);
    }
}

static int compare_statuses(const void *a, const void *b) {
    return status_compare(*(const ProcessStatus *const *)a, *(const ProcessStatus *const *)b);
}

static void print_table(Arena *arena, Statuses statuses) {
    int width = (int)strlen("HOST");
    VEC_EACH (status, statuses) {
        int len = (int)strnlen((*status)->host, HOST_NAME_MAX);
        width = len > width ? len : width;
    }
    print_line("%-*s  %7s  %4s  %9s  %-5s  %-9s  %s", width, "HOST", "PID", "RANK", "STEPS",
               "STATE", "ROLE", "FUNCTION");
    VEC_EACH (item, statuses) {
        const ProcessStatus *status = *item;
        print_line("%-*.*s  %7lld  %4lld  %9lld  %-5s  %-9s  %s", width, width, status->host,
                   (long long)status->pid, (long long)status->rank, (long long)status->steps,
                   status->idle ? "idle" : "busy", status->role,
                   strings_join(arena, status->functions, ", "));
    }
}

static void add_process(Json *json, const ProcessStatus *status) {
    json_object(json, NULL);
    add_identity(json, status);
    json_strings(json, "functions", status->functions);
    json_int(json, "steps", status->steps, true);
    json_bool(json, "idle", status->idle);
    json_string(json, "problem", status->problem);
    json_end(json);
}

/** Prints the live processes. */
static void print_processes(const Invocation *invocation, const ControlFolder *control,
                            const Processes *processes, const Error *error) {
    Arena *arena = invocation->arena;
    Strings notes = processes_describe_unreadable(arena, processes, control);
    Statuses statuses = {0};
    VEC_EACH (process, processes->all) {
        if (!process_is_live(*process)) {
            continue;
        }
        const ProcessStatus *status = &(*process)->status;
        VEC_PUSH(arena, statuses, status);
        Error mismatch;
        if (!process_check_version(*process, &mismatch)) {
            VEC_PUSH(arena, notes, format(arena, "%s; %s", mismatch.message, mismatch.help));
        } else if (status->problem) {
            VEC_PUSH(arena, notes,
                     format(arena, "%s cannot read the request: %s",
                            process_describe(arena, *process), status->problem));
        }
    }
    VEC_SORT(statuses, compare_statuses);
    if (!statuses.count && !error) {
        VEC_PUSH(arena, notes, format(arena, "no live process in %s", control->path));
    }
    if (option_format(invocation) == FORMAT_JSON) {
        Json *json = open_report(arena, control, notes, error);
        json_array(json, "processes");
        VEC_EACH (status, statuses) {
            add_process(json, *status);
        }
        json_print_report(json, error);
    } else if (statuses.count) {
        print_table(arena, statuses);
    }
    print_notes(notes);
    if (error) {
        print_error(error);
    }
}

enum { LARGEST_COUNT = INT32_MAX, LONGEST_SECONDS = 1000000, LONGEST_WATCH_SECONDS = 3600 };

static const Option CAPTURING_OPTIONS[] = {
    {.id = OPTION_STEPS, .value = "N", .help = "Record this many steps; by default 5"},
    {.id = OPTION_SECONDS, .value = "S", .help = "Record for no longer than this; by default 30"},
    {.id = OPTION_MAX_MEMORY,
     .value = "MB",
     .help = "End early, before a recording takes more memory than this; by default 2048"},
    {.id = OPTION_STAGE,
     .value = "prefill|decode|mixed",
     .help = "Start at a step of this stage, and count only those"},
    {.id = OPTION_RANKS,
     .value = "LIST",
     .help = "The workers that record: rank 0 (the default), 0,3-5 or all"},
    {.id = OPTION_PID, .value = "N", .help = "Only this process, whatever its rank or role"},
    {.id = OPTION_SHAPES, .help = "Record the shapes of operators' inputs"},
    {.id = OPTION_MEMORY, .help = "Record allocations"},
    {.id = OPTION_LINES,
     .help = "Record the line of each call, in one more step, and put its source in the trace"},
    {.id = OPTION_NO_STACKS, .help = "Leave out Python frames, for a shorter pause"},
    {.id = OPTION_DETACH,
     .help = "Detach from the GPU afterwards, so that CUDA launches are not left slower"},
    {.id = OPTION_TIMEOUT,
     .value = "S",
     .help = "Wait this long for the first step, or for a stop; by default 120"},
    {.id = OPTION_LIST, .help = "Show the live processes with their roles, and record nothing"},
    {0},
};

static const Option WATCHING_OPTIONS[] = {
    {.id = OPTION_SECONDS, .value = "S", .help = "Watch for this long, up to 3600; by default 10"},
    {.id = OPTION_RANKS, .value = "LIST", .help = "Only these ranks: 0, 0,3-5 or all"},
    {.id = OPTION_PID, .value = "N", .help = "Only this process, whatever its rank"},
    {0},
};

static const Option FOLDER_OPTIONS[] = {
    {.id = OPTION_OUTPUT,
     .letter = 'o',
     .value = "DIR",
     .help = "Put the traces here; by default ./traces"},
    {.id = OPTION_CONTROL,
     .value = "DIR",
     .help = "The control folder; by default PATCH_EXECUTOR_CONTROL, or one in /tmp"},
    {0},
};

static volatile sig_atomic_t interruption_count;

static void count_interruption(int number) {
    (void)number;
    interruption_count++;
}

static int interruptions(void) {
    return interruption_count;
}

static void catch_interruptions(void) {
    struct sigaction action = {.sa_handler = count_interruption, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static void show_progress(const char *line) {
    progress_show("%s", line);
}

static void print_notice(const char *line) {
    progress_end();
    print_remark("%s", line);
}

/** Leaves `count` as it is if the option was not given. */
static bool read_count(const Invocation *invocation, OptionId id, int64_t *count, Error *error) {
    const char *text = option_value(invocation, id);
    if (text && (!str_to_int(str(text), count) || *count < 1 || *count > LARGEST_COUNT)) {
        return FAIL(error, "give a whole number, such as 5", "--%s must be from 1 to %d, not '%s'",
                    option_name(id), LARGEST_COUNT, text);
    }
    return true;
}

/** Leaves `seconds` as it is if the option was not given. */
static bool read_seconds(const Invocation *invocation, OptionId id, int longest, double *seconds,
                         Error *error) {
    const char *text = option_value(invocation, id);
    if (!text) {
        return true;
    }
    char *end;
    *seconds = strtod(text, &end);
    if (!*end && *seconds > 0 && *seconds <= longest) {
        return true;
    }
    return FAIL(error, "give a number of seconds, such as 30 or 0.5",
                "--%s must be above 0 and at most %d, not '%s'", option_name(id), longest, text);
}

static bool check_folder_name(const Invocation *invocation, OptionId id, Error *error) {
    const char *text = option_value(invocation, id);
    if (text && (!text[0] || same(text, "-"))) {
        return FAIL(error, "name a folder", "--%s cannot be '%s'", option_name(id), text);
    }
    return true;
}

static bool read_options(const Invocation *invocation, CaptureOptions *options, Error *error) {
    const char *output = option_path(invocation, OPTION_OUTPUT);
    const char *ranks = option_value(invocation, OPTION_RANKS);
    bool watch = is_watch(invocation);
    *options = (CaptureOptions){
        .watch = watch,
        .pid = NO_NUMBER,
        .steps = DEFAULT_STEPS,
        .seconds = watch ? 10 : 30,
        .megabytes = 2048,
        .stage = option_value(invocation, OPTION_STAGE),
        .stacks = !option_given(invocation, OPTION_NO_STACKS),
        .shapes = option_given(invocation, OPTION_SHAPES),
        .memory = option_given(invocation, OPTION_MEMORY),
        .detach = option_given(invocation, OPTION_DETACH),
        .lines = option_given(invocation, OPTION_LINES),

        .is_rank_default = !ranks,
        .timeout = 120,
        .output = output ? output : "traces",
        .callbacks = {.show_progress = show_progress,
                      .print_notice = print_notice,
                      .interruptions = interruptions,
                      .serving_advice = recipe_serving_advice},
    };
    if (options->lines && !options->stacks) {
        return FAIL(error, "leave out one of them",
                    "--lines needs the frames that --no-stacks leaves out");
    }
    if (!read_seconds(invocation, OPTION_SECONDS, watch ? LONGEST_WATCH_SECONDS : LONGEST_SECONDS,
                      &options->seconds, error)) {
        return false;
    }
    if (watch) {
        options->timeout = options->seconds;
    }
    if (!ranks) {
        ranks = watch || option_given(invocation, OPTION_PID) ? "all" : "0";
    }
    return ranks_parse(invocation->arena, ranks, &options->ranks, error) &&
           read_count(invocation, OPTION_PID, &options->pid, error) &&
           read_count(invocation, OPTION_STEPS, &options->steps, error) &&
           read_count(invocation, OPTION_MAX_MEMORY, &options->megabytes, error) &&
           read_seconds(invocation, OPTION_TIMEOUT, LONGEST_SECONDS, &options->timeout, error) &&
           check_folder_name(invocation, OPTION_OUTPUT, error) &&
           check_folder_name(invocation, OPTION_CONTROL, error);
}

static bool check_list_options(const Invocation *invocation, Error *error) {
    OptionId unused = option_given(invocation, OPTION_OUTPUT) ? OPTION_OUTPUT : OPTION_NONE;
    for (const Option *option = CAPTURING_OPTIONS; option->id != OPTION_NONE; option++) {
        if (option->id != OPTION_LIST && option_given(invocation, option->id)) {
            unused = option->id;
        }
    }
    if (unused != OPTION_NONE) {
        return FAIL(error, "leave out one of them", "--list records nothing, so it takes no --%s",
                    option_name(unused));
    }
    return check_folder_name(invocation, OPTION_CONTROL, error);
}

static bool open_control(const Invocation *invocation, ControlFolder *control, Error *error) {
    return control_locate(invocation->arena, option_path(invocation, OPTION_CONTROL), control,
                          error);
}

static Exit list_processes(const Invocation *invocation) {
    AUTO_CONTROL control = {.fd = -1};
    AUTO_PROCESSES processes = {.arena = invocation->arena};
    Error error;
    Exit exit = EXIT_DONE;
    if (!check_list_options(invocation, &error)) {
        exit = EXIT_USAGE;
    } else if (!open_control(invocation, &control, &error) ||
               !processes_find(&processes, &control, &error)) {
        exit = EXIT_FAILED;
    }
    print_processes(invocation, &control, &processes, exit == EXIT_DONE ? NULL : &error);
    return exit;
}

/**
 * The screen is what a watch is for, so it comes even if some process gave no trace. After a
 * capture it is only for a person at a terminal.
 */
static bool wants_report(const Invocation *invocation, Exit exit) {
    if (option_given(invocation, OPTION_QUIET) || option_format(invocation) != FORMAT_TEXT) {
        return false;
    }
    return is_watch(invocation) ? interruptions() < 2 : exit == EXIT_DONE && isatty(STDERR_FILENO);
}

/** It goes to standard error, so that a script still gets only the paths. */
static void show_report(const Invocation *invocation, const Capture *capture) {
    Strings paths = {0};
    VEC_EACH (trace, capture->traces) {
        if (trace->path && !trace->raw) {
            VEC_PUSH(invocation->arena, paths, trace->path);
        }
    }
    // The traces are safe and their paths are out, so Ctrl-C may end a long read.
    fflush(stdout);
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    if (paths.count) {
        print_first_screen(paths);
    }
}

static Exit take_traces(const Invocation *invocation) {
    AUTO_CONTROL control = {.fd = -1};
    CaptureOptions options;
    Capture capture = {0};
    Error error;
    Exit exit = EXIT_DONE;
    catch_interruptions();
    if (!read_options(invocation, &options, &error)) {
        exit = EXIT_USAGE;
    } else if (!open_control(invocation, &control, &error) ||
               !capture_run(invocation->arena, &control, &options, &capture, &error)) {
        exit = EXIT_FAILED;
    }
    progress_end();
    print_capture(invocation, &control, &capture, exit == EXIT_DONE ? NULL : &error);
    if (wants_report(invocation, exit)) {
        show_report(invocation, &capture);
    }
    return exit;
}

static Exit run_capture(const Invocation *invocation) {
    return option_given(invocation, OPTION_LIST) ? list_processes(invocation)
                                                 : take_traces(invocation);
}

const Command WATCH_COMMAND = {
    .name = "watch",
    .summary = "Find what slows a running server, in any process, with no profiler",
    .usage = "[OPTION]...",
    .examples = "watch\n"
                "watch --seconds 600 --output traces/",
    .option_tables = {WATCHING_OPTIONS, FOLDER_OPTIONS, FORMAT_OPTIONS},
    .run = take_traces,
};

const Command CAPTURE_COMMAND = {
    .name = "capture",
    .summary = "Profile a few steps of a running server, with their operators and kernels",
    .usage = "[OPTION]...",
    .examples = "capture --steps 5\n"
                "capture --stage decode --ranks all --output traces/\n"
                "capture --list",
    .option_tables = {CAPTURING_OPTIONS, FOLDER_OPTIONS, FORMAT_OPTIONS},
    .run = run_capture,
};
