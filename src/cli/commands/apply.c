// The commands apply and revert, which differ only in what they do between reading and writing.
#include "base/json_write.h"
#include "cli/command.h"
#include "cli/print/terminal.h"
#include "fs/path.h"
#include "patch/edit/diff.h"
#include "patch/edit/receipt.h"
#include "patch/python/words.h"
#include "patch/run/phases.h"
#include "patch/run/run.h"

#include <unistd.h>

typedef struct {
    Format format;
    bool with_diffs;
    bool folds_helpers; ///< In those diffs.
} ReportOptions;

/** A lone source has its path from the working folder if it is below that; else its last part. */
static const char *name_in_diff(Arena *arena, const Target *target) {
    if (target->diff_name) {
        return target->diff_name;
    }
    if (same(target->source, "-")) {
        return "stdin";
    }
    const char *here = path_resolve(arena, NULL, ".", IGNORE_ERROR);
    const char *relative = here ? path_below(target->source, here) : NULL;
    return relative ? relative : path_name(target->source);
}

static Str diff_of(Arena *arena, const Target *target, ReportOptions options) {
    const char *name = name_in_diff(arena, target);
    if (options.folds_helpers) {
        return diff_folded(arena, name, target->text, target->result.text);
    }
    return diff_unified(arena, name, target->text, target->result.text);
}

/** Where the paths in a package's diffs start; NULL if there are none. */
static const char *diff_folder(const Run *run) {
    if (!run->options.package || !run->targets.count) {
        return NULL;
    }
    return path_folder(run->arena, install_real_folder(run->arena, &run->install));
}

static void print_diff_folder(const Run *run, ReportOptions options) {
    bool has_link = false;
    VEC_EACH (target, run->targets) {
        has_link |= path_is_link(target->name);
    }
    print_remark("the %sdiff applies in %s, with `patch -p1%s`",
                 options.folds_helpers ? "unfolded " : "", diff_folder(run),
                 has_link ? " --follow-symlinks" : "");
}

static void print_notes(Strings notes) {
    VEC_EACH (note, notes) {
        print_remark("note: %s", *note);
    }
}

/** Whether the target's result has reached its destination, or will when the report is printed. */
static bool is_delivered(const Run *run, const Target *target, bool failed) {
    if (target_is_printed(target)) {
        return !failed && run->options.delivery == DELIVERY_WRITE;
    }
    return target->write_outcome != WRITE_NOT_DONE;
}

/** What became of the step. An edit that was only made in memory must not be called applied. */
static const char *describe_step(const Run *run, const StepReport *step, bool delivered) {
    if (status_fails(step->status)) {
        return status_name(step->status); // Its error is printed in full further down.
    }
    if (run->options.reverting) {
        return delivered ? "reverted" : "would revert";
    }
    if (step->status != STATUS_APPLIED || delivered) {
        return format(run->arena, "%s: %s", status_name(step->status), step->detail.message);
    }
    return format(run->arena, "would apply: %s", step->detail.message);
}

static void summarize_target(const Run *run, const Target *target, bool failed) {
    bool delivered = is_delivered(run, target, failed);
    VEC_EACH (step, target->result.steps) {
        const char *line = step->detail.line ? format(run->arena, ":%zu", step->detail.line) : "";
        const char *name = step->recipe;
        if (!same(step->id, step->recipe)) {
            name = format(run->arena, "%s/%s", step->recipe, step->id);
        }
        print_remark("%s%s: %s: %s", target->name, line, name, describe_step(run, step, delivered));
    }
    print_notes(target->result.notes);
    if (target->write_outcome == WRITE_UP_TO_DATE && target_has_override(target)) {
        print_remark("%s is up to date, so it was not written", target->output);
    }
}

static void print_errors(const Run *run) {
    bool printed = false, written = false;
    VEC_EACH (target, run->targets) {
        VEC_EACH (step, target->result.steps) {
            if (status_fails(step->status)) {
                Error error = step->detail;
                error_prefix(&error, "%s: ", step->recipe);
                error_in_file(&error, target->name);
                print_error(&error);
                printed = true;
            }
        }
        if (target_was_written(target)) {
            written = true;
        }
    }
    if (!printed) {
        print_error(&run->error);
    }
    if (run->targets.count && !written) {
        print_remark("nothing was written");
    }
}

static void add_step(Json *json, const StepReport *step) {
    json_object(json, NULL);
    json_string(json, "recipe", step->recipe);
    json_string(json, "id", step->id);
    json_string(json, "status", status_name(step->status));
    json_int(json, "line", (int64_t)step->detail.line, step->detail.line);
    json_string(json, "message", step->detail.message);
    if (status_fails(step->status)) {
        json_string(json, "help", step->detail.help);
    }
    json_end(json);
}

static void add_hash(Json *json, const char *key, Str bytes, bool known) {
    Sha256 hash = known ? sha256_of(bytes) : (Sha256){0};
    json_string(json, key, known ? hash.hex : NULL);
}

static void add_target(Json *json, const Run *run, const Target *target, ReportOptions options) {
    json_object(json, NULL);
    json_string(json, "source", target->source);
    json_string(json, "output", target->output);
    add_hash(json, "source_sha256", target->text, target->text.data);
    add_hash(json, "output_sha256", target->result.text, target->has_result);
    json_bool(json, "written", target_was_written(target));
    json_array(json, "steps");
    VEC_EACH (step, target->result.steps) {
        add_step(json, step);
    }
    json_end(json);
    json_strings(json, "notes", target->result.notes);
    if (options.with_diffs) {
        json_str(json, "diff", target->has_result ? diff_of(run->arena, target, options) : str(""));
    }
    json_end(json);
}

static void print_json(const Run *run, bool failed, ReportOptions options) {
    Json *json = json_open_report(run->arena);
    bool changed = false;
    VEC_EACH (target, run->targets) {
        if (target->result.changed && (!failed || target_was_written(target))) {
            changed = true;
        }
    }
    json_bool(json, "changed", changed);
    json_array(json, "files");
    VEC_EACH (target, run->targets) {
        add_target(json, run, target, options);
    }
    json_end(json);
    if (run->options.package) {
        json_object(json, "package");
        json_string(json, "name", run->options.package);
        json_string(json, "version", run->install.version);
        json_string(json, "capture", run->capture_advice);
        if (options.with_diffs) {
            json_string(json, "diff_folder", diff_folder(run));
        }
        json_end(json);
    }
    json_string(json, "commit", run->commit_id);
    json_strings(json, "notes", run->notes);
    json_print_report(json, failed ? &run->error : NULL);
}

static void print_target(const Run *run, const Target *target, ReportOptions options) {
    if (options.with_diffs) {
        print_diff(diff_of(run->arena, target, options));
    } else if (options.format == FORMAT_MOUNTS) {
        print_bytes(str(format(run->arena, "%s:%s:ro\n", target->output, target->installed)));
    } else if (target_is_printed(target)) {
        print_bytes(target->result.text);
    } else if (run->options.delivery == DELIVERY_WRITE) {
        print_bytes(str(format(run->arena, "%s\n", target->output)));
    }
}

/** Prints the summary and any errors on standard error, and the results on standard output. */
static void print_report(const Run *run, Outcome outcome, ReportOptions options) {
    bool failed = outcome == OUTCOME_FAILED || outcome == OUTCOME_BAD_OPTIONS;
    const char *package = run->options.package;
    if (package && (run->install.version || run->targets.count)) {
        print_remark("%s %s", package,
                     run->install.version ? run->install.version : "(version unknown)");
    }
    VEC_EACH (target, run->targets) {
        summarize_target(run, target, failed);
    }
    print_notes(run->notes);
    if (options.with_diffs && !failed && diff_folder(run)) {
        print_diff_folder(run, options);
    }
    if (failed) {
        print_errors(run);
    } else if (run->capture_advice) {
        print_remark("to capture: %s", run->capture_advice);
    }
    if (options.format == FORMAT_JSON) {
        print_json(run, failed, options);
    } else if (!failed) {
        VEC_EACH (target, run->targets) {
            print_target(run, target, options);
        }
    }
}

static const Option FILE_OPTIONS[] = {
    {.id = OPTION_SOURCE, .value = "FILE", .help = "Read this file; - is standard input"},
    {.id = OPTION_PACKAGE,
     .value = "NAME",
     .help = "Read this installed package; `list` shows those with a recipe"},
    {.id = OPTION_ROOT,
     .value = "DIR",
     .help = "Look for it in this environment, site-packages or unpacked image"},
    {.id = OPTION_FILE,
     .value = "PATH",
     .help = "Read this file of the package, in place of the usual ones; may be repeated"},
    {.id = OPTION_OUTPUT,
     .letter = 'o',
     .value = "PATH",
     .help = "Write here; - is standard output; with --package, a folder"},
    {.id = OPTION_IN_PLACE, .help = "Replace the source"},
    {.id = OPTION_DRY_RUN, .help = "Print the diff, and write nothing"},
    {.id = OPTION_FOLD,
     .value = "auto|always|never",
     .bare = "always",
     .help = "Show each helper in the diff as one line; by default on a terminal"},
    {.id = OPTION_CHECK,
     .help = "Write nothing; exit 3 if the source would change, or --output is stale"},
    {.id = OPTION_COMMIT, .help = "Commit what was written, and nothing else"},
    {.id = OPTION_MESSAGE, .letter = 'm', .value = "TEXT", .help = "The commit's message"},
    {.id = OPTION_FORMAT,
     .value = "text|json|mounts",
     .help = "Print paths, a JSON report, or OVERRIDE:INSTALLED:ro lines"},
    {0},
};

static const Option RECIPE_OPTIONS[] = {
    {.id = OPTION_PATCH,
     .value = "RECIPE",
     .help = "A built-in recipe or a file; by default with-stack and rank-guard, or the package's"},
    {.id = OPTION_SET,
     .value = "KEY=VALUE",
     .help = "Set a parameter of the --patch before it, or of every recipe if there is none"},
    {.id = OPTION_RANKS,
     .value = "LIST",
     .help = "Short for --set ranks=LIST: 0 (the default), 0,3-5 or all"},
    {.id = OPTION_FORCE, .help = "Override a value that the code chooses at run time"},
    {.id = OPTION_STRICT, .help = "Also parse the code that no step touches"},
    {.id = OPTION_NO_RECEIPT, .help = "Leave out the receipt that revert needs"},
    {0},
};

typedef struct {
    OptionId first, second;
} OptionPair;

static const OptionPair EXCLUDE_EACH_OTHER[] = {
    {OPTION_SOURCE, OPTION_PACKAGE},
    {OPTION_OUTPUT, OPTION_IN_PLACE},
    {OPTION_COMMIT, OPTION_CHECK},
};

static const OptionPair FIRST_NEEDS_SECOND[] = {
    {OPTION_ROOT, OPTION_PACKAGE},
    {OPTION_FILE, OPTION_PACKAGE},
    {OPTION_MESSAGE, OPTION_COMMIT},
    {OPTION_FOLD, OPTION_DRY_RUN},
};

static bool check_pairs(const Invocation *invocation, Error *error) {
    for (size_t i = 0; i < COUNT_OF(EXCLUDE_EACH_OTHER); i++) {
        OptionPair pair = EXCLUDE_EACH_OTHER[i];
        if (option_given(invocation, pair.first) && option_given(invocation, pair.second)) {
            return FAIL(error, "give one of them", "--%s and --%s exclude each other",
                        option_name(pair.first), option_name(pair.second));
        }
    }
    for (size_t i = 0; i < COUNT_OF(FIRST_NEEDS_SECOND); i++) {
        OptionPair pair = FIRST_NEEDS_SECOND[i];
        if (option_given(invocation, pair.first) && !option_given(invocation, pair.second)) {
            return FAIL(error, "give both", "--%s needs --%s", option_name(pair.first),
                        option_name(pair.second));
        }
    }
    return true;
}

static bool check_input_and_destination(const RunOptions *options, Error *error) {
    if (!options->package && !options->source) {
        return FAIL(error, "give --source FILE or --package NAME; --help has examples",
                    "there is no input");
    }
    if (options->package && !is_identifier(str(options->package))) {
        return FAIL(error, "write it as Python imports it, with _ and not -",
                    "'%s' is not a package's name", options->package);
    }
    if (options->package && options->output && same(options->output, "-")) {
        return FAIL(error, "give --output a folder", "a package cannot go to standard output");
    }
    if (options->delivery == DELIVERY_WRITE && !options->output && !options->in_place) {
        return FAIL(error, "give --output PATH, --in-place, --dry-run or --check",
                    "there is no destination");
    }
    if (options->in_place && options->source && same(options->source, "-")) {
        return FAIL(error, "use --output", "standard input cannot be edited in place");
    }
    return true;
}

/** Reads --patch, --set and --ranks. A setting is for the recipe before it; before any, for all. */
static bool read_recipes(const Invocation *invocation, RunOptions *options, Error *error) {
    Arena *arena = invocation->arena;
    Settings *settings = &options->shared_settings;
    VEC_EACH (given, invocation->options) {
        if (given->id == OPTION_PATCH) {
            RecipeChoice choice = {.reference = path_expand_home(arena, given->value)};
            VEC_PUSH(arena, options->recipes, choice);
            settings = &VEC_LAST(options->recipes)->settings;
        } else if (given->id == OPTION_RANKS) {
            VEC_PUSH(arena, *settings, (Setting){.key = "ranks", .value = given->value});
        } else if (given->id == OPTION_SET) {
            if (!strchr(given->value, '=')) {
                return FAIL(error, "write --set KEY=VALUE", "--set %s has no value", given->value);
            }
            Str rest = str(given->value);
            const char *key = str_copy(arena, str_cut(&rest, '='));
            VEC_PUSH(arena, *settings, (Setting){.key = key, .value = rest.data});
        }
    }
    return true;
}

static Delivery read_delivery(const Invocation *invocation) {
    if (option_given(invocation, OPTION_CHECK)) {
        return DELIVERY_CHECK;
    }
    return option_given(invocation, OPTION_DRY_RUN) ? DELIVERY_PREVIEW : DELIVERY_WRITE;
}

static bool read_options(const Invocation *invocation, RunOptions *options, Error *error) {
    *options = (RunOptions){
        .reverting = invocation->command == &REVERT_COMMAND,
        .source = option_path(invocation, OPTION_SOURCE),
        .package = option_value(invocation, OPTION_PACKAGE),
        .root = option_path(invocation, OPTION_ROOT),
        .files = option_values(invocation, OPTION_FILE),
        .patch.force = option_given(invocation, OPTION_FORCE),
        .patch.strict = option_given(invocation, OPTION_STRICT),
        .patch.no_receipt = option_given(invocation, OPTION_NO_RECEIPT),
        .delivery = read_delivery(invocation),
        .output = option_path(invocation, OPTION_OUTPUT),
        .in_place = option_given(invocation, OPTION_IN_PLACE),
        .commit = option_given(invocation, OPTION_COMMIT),
        .commit_message = option_value(invocation, OPTION_MESSAGE),
    };
    if (!check_pairs(invocation, error) || !check_input_and_destination(options, error)) {
        return false;
    }
    return read_recipes(invocation, options, error);
}

/** Checks the usage that shows only once the target's paths are resolved. */
static bool check_output(Run *run, const Target *target, Format report_format) {
    Error *error = &run->error;
    bool needs_a_file = report_format != FORMAT_TEXT || run->options.delivery == DELIVERY_CHECK ||
                        run->options.commit;
    if (needs_a_file && target_is_printed(target)) {
        return FAIL(error, "give --output a path",
                    "standard output cannot take the result with --format, --check or --commit");
    }
    if (report_format != FORMAT_MOUNTS) {
        return true;
    }
    if (!target_has_override(target) || same(target->source, "-")) {
        return FAIL(error, "give an input file, and --output another",
                    "--format mounts needs an override and the file that it stands for");
    }
    if (!target->installed) {
        return FAIL(error,
                    "give --root the top folder of the unpacked image; or, if the server imports "
                    "from this very path, activate that environment",
                    "--root is not a whole image, so the path at which the server imports %s is "
                    "not known",
                    run->options.package);
    }
    if (strpbrk(target->output, ":\n") || strpbrk(target->installed, ":\n")) {
        return FAIL(error, "use other paths",
                    "a path in a mount cannot have a colon or a line break");
    }
    return true;
}

static Outcome parse_and_run(const Invocation *invocation, Run *run) {
    if (!read_options(invocation, &run->options, &run->error)) {
        return OUTCOME_BAD_OPTIONS;
    }
    Outcome outcome = run_prepare(run);
    if (outcome != OUTCOME_DONE) {
        return outcome;
    }
    VEC_EACH (target, run->targets) {
        if (!check_output(run, target, option_format(invocation))) {
            run->targets.count = 0; // Wrong usage is reported alone, without the steps.
            return OUTCOME_BAD_OPTIONS;
        }
    }
    return run_deliver(run);
}

static bool folds_helpers(const Invocation *invocation) {
    const char *choice = option_value(invocation, OPTION_FOLD);
    if (choice && !same(choice, "auto")) {
        return same(choice, "always");
    }
    return option_format(invocation) != FORMAT_JSON && isatty(STDOUT_FILENO);
}

static Exit run_command(const Invocation *invocation) {
    Run run = {.arena = invocation->arena};
    Outcome outcome = parse_and_run(invocation, &run);
    ReportOptions report = {
        .format = option_format(invocation),
        .with_diffs = option_given(invocation, OPTION_DRY_RUN),
        .folds_helpers = folds_helpers(invocation),
    };
    print_report(&run, outcome, report);
    return exit_for(outcome);
}

const Command APPLY_COMMAND = {
    .name = "apply",
    .summary = "Make small, verified edits to Python code, for profiling",
    .usage = "INPUT DESTINATION [--patch RECIPE]... [--set KEY=VALUE]... [OPTION]...",
    .examples = "--source py_executor.py --output override.py\n"
                "--source py_executor.py --dry-run --ranks 1\n"
                "--package NAME --in-place\n"
                "--package NAME --root rootfs --output overrides --format mounts",
    .option_tables = {FILE_OPTIONS, RECIPE_OPTIONS},
    .run = run_command,
};

const Command REVERT_COMMAND = {
    .name = "revert",
    .summary = "Undo the edits that a file's receipt lists",
    .usage = "INPUT DESTINATION [OPTION]...",
    .examples = "revert --source py_executor.py --in-place",
    .option_tables = {FILE_OPTIONS},
    .run = run_command,
};
