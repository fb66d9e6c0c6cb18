// The command status: which files are patched, with what, and whether that still holds.
#include "patch/search/status.h"
#include "base/json_write.h"
#include "cli/command.h"
#include "cli/print/terminal.h"
#include "fs/package.h"
#include "patch/python/words.h"

static const Option STATUS_OPTIONS[] = {
    {.id = OPTION_PACKAGE, .value = "NAME", .help = "Look in this installed package"},
    {.id = OPTION_ROOT,
     .value = "DIR",
     .help = "Look for it in this environment, site-packages or unpacked image"},
    {0},
};

static const struct {
    const char *in_json, *in_text;
} STATE_NAMES[] = {
    [RECEIPT_VALID] = {.in_json = "intact", .in_text = "intact"},
    [RECEIPT_STALE] = {.in_json = "edited",
                       .in_text = "edited since it was patched, so it cannot be reverted"},
    [RECEIPT_NEWER] = {.in_json = "unknown-format",
                       .in_text = "its receipt is in a format that this release does not know"},
};

static void print_text(Arena *arena, FileStatuses files) {
    VEC_EACH (file, files) {
        print_line("%s: %s", file->path, STATE_NAMES[file->state].in_text);
        VEC_EACH (recipe, file->recipes) {
            Buffer settings = {.arena = arena};
            VEC_EACH (setting, recipe->settings) {
                buffer_format(&settings, " %s=%s", setting->key, setting->value);
            }
            print_line("  %s%s%s", recipe->name, buffer_str(&settings).data,
                       recipe->has_older_helper ? " (has an older helper: apply it again)" : "");
        }
    }
}

static void add_recipe(Json *json, const AppliedRecipe *recipe) {
    json_object(json, NULL);
    json_string(json, "name", recipe->name);
    json_object(json, "parameters");
    VEC_EACH (setting, recipe->settings) {
        json_string(json, setting->key, setting->value);
    }
    json_end(json);
    json_bool(json, "older_helper", recipe->has_older_helper);
    json_end(json);
}

static void print_json(Arena *arena, FileStatuses files, const Error *error) {
    Json *json = json_open_report(arena);
    json_array(json, "files");
    VEC_EACH (file, files) {
        json_object(json, NULL);
        json_string(json, "file", file->path);
        json_string(json, "state", STATE_NAMES[file->state].in_json);
        json_array(json, "recipes");
        VEC_EACH (recipe, file->recipes) {
            add_recipe(json, recipe);
        }
        json_end(json);
        json_end(json);
    }
    json_end(json);
    json_print_report(json, error);
}

static bool check_usage(const Invocation *invocation, Error *error) {
    const char *package = option_value(invocation, OPTION_PACKAGE);
    if (!package && option_given(invocation, OPTION_ROOT)) {
        return FAIL(error, "give both", "--root needs --package");
    }
    if (!package && !invocation->operands.count) {
        return FAIL(error, "give a PATH or --package NAME", "there is no input");
    }
    if (package && invocation->operands.count) {
        return FAIL(error, "give one of them", "a PATH and --package exclude each other");
    }
    if (package && !is_identifier(str(package))) {
        return FAIL(error, "write it as Python imports it, with _ and not -",
                    "'%s' is not a package's name", package);
    }
    return true;
}

static int compare_paths(const void *left, const void *right) {
    const FileStatus *a = left, *b = right;
    return strcmp(a->path, b->path);
}

static Outcome collect(const Invocation *invocation, FileStatuses *files, Error *error) {
    Arena *arena = invocation->arena;
    if (!check_usage(invocation, error)) {
        return OUTCOME_BAD_OPTIONS;
    }
    const char *package = option_value(invocation, OPTION_PACKAGE);
    if (package) {
        Install install;
        if (!package_find(arena, package, option_path(invocation, OPTION_ROOT), &install, error) ||
            !status_of_package(arena, &install, files, error)) {
            return OUTCOME_FAILED;
        }
    }
    Outcome outcome = OUTCOME_DONE;
    Strings paths = operand_paths(invocation);
    VEC_EACH (path, paths) {
        if (!status_of_path(arena, *path, files, error)) {
            outcome = OUTCOME_FAILED; // The other paths are still reported.
        }
    }
    VEC_SORT_UNIQUE(*files, compare_paths); // The paths may overlap.
    return outcome;
}

static Exit run_status(const Invocation *invocation) {
    FileStatuses files = {0};
    Error error;
    Outcome outcome = collect(invocation, &files, &error);
    if (option_format(invocation) == FORMAT_JSON) {
        print_json(invocation->arena, files, outcome == OUTCOME_DONE ? NULL : &error);
    } else {
        print_text(invocation->arena, files);
    }
    if (outcome == OUTCOME_DONE) {
        print_remark("files with a receipt: %zu", files.count);
    } else {
        print_error(&error);
    }
    return exit_for(outcome);
}

const Command STATUS_COMMAND = {
    .name = "status",
    .summary = "List the patched files, with their recipes and parameters",
    .usage = "PATH... | --package NAME [OPTION]...",
    .examples = "status overrides\n"
                "status --package NAME --root rootfs --format json",
    .option_tables = {STATUS_OPTIONS, FORMAT_OPTIONS},
    .most_operands = SIZE_MAX,
    .run = run_status,
};
