// The commands apply and revert, which differ only in what they do between reading and writing.
#include "cli/deliver.h"
#include "cli/packages.h"
#include "cli/print/report.h"
#include "cli/requests.h"
#include "fs/path.h"
#include "python/words.h"

static const char *const DEFAULT_RECIPES[] = {"with-stack", "rank-guard"};

static const Option FILE_OPTIONS[] = {
    {"source", "FILE", "Read this file; - is standard input"},
    {"package", "NAME", "Read this installed package; `list` shows those with a recipe"},
    {"root", "DIR", "Look for it in this environment, site-packages or unpacked image"},
    {"file", "PATH", "Read this file of the package, in place of the usual ones"},
    {"output", "PATH", "Write here; - is standard output; with --package, a folder", 'o'},
    {"in-place", NULL, "Replace the source"},
    {"dry-run", NULL, "Print the diff, and write nothing"},
    {"check", NULL, "Write nothing; exit 3 if the source would change, or --output is stale"},
    {"commit", NULL, "Commit what was written, and nothing else"},
    {"message", "TEXT", "The commit's message", 'm'},
    {"format", "text|json|mounts", "Print paths, a JSON report, or OVERRIDE:INSTALLED:ro lines"},
    {0},
};

static const Option RECIPE_OPTIONS[] = {
    {"patch", "RECIPE", "A built-in recipe or a file; by default with-stack, then rank-guard"},
    {"set", "KEY=VALUE", "Set a parameter of the --patch before it; before any, of all"},
    {"ranks", "LIST", "Short for --set ranks=LIST: 0 (the default), 0,3-5 or all"},
    {"force", NULL, "Override a value that the code chooses at run time"},
    {"strict", NULL, "Also parse the code that no step touches"},
    {"no-receipt", NULL, "Leave out the receipt that revert needs"},
    {0},
};

static const struct {
    const char *option, *other;
    bool together; ///< The first needs the other; else they exclude each other.
} PAIRS[] = {
    {"source", "package", false}, {"output", "in-place", false}, {"commit", "check", false},
    {"root", "package", true},    {"file", "package", true},     {"message", "commit", true},
};

static bool check_usage(const Invocation *invocation, Error *error) {
    for (size_t i = 0; i < COUNT_OF(PAIRS); i++) {
        bool together = PAIRS[i].together;
        if (option_value(invocation, PAIRS[i].option) &&
            !option_value(invocation, PAIRS[i].other) == together) {
            return FAIL(error, together ? "give both" : "give one of them",
                        together ? "--%s needs --%s" : "--%s and --%s exclude each other",
                        PAIRS[i].option, PAIRS[i].other);
        }
    }
    const char *package = option_value(invocation, "package");
    if (!package && !option_value(invocation, "source")) {
        return FAIL(error, "give --source FILE or --package NAME; --help has examples",
                    "there is no input");
    }
    if (package && !is_identifier(str(package))) {
        return FAIL(error, "write it as Python imports it, with _ and not -",
                    "'%s' is not a package's name", package);
    }
    if (package && option_is(invocation, "output", "-")) {
        return FAIL(error, "give --output a folder", "a package cannot go to standard output");
    }
    if (!option_value(invocation, "output") && !option_value(invocation, "in-place") &&
        !option_value(invocation, "dry-run") && !option_value(invocation, "check")) {
        return FAIL(error, "give --output PATH, --in-place, --dry-run or --check",
                    "there is no destination");
    }
    if (option_is(invocation, "source", "-") && option_value(invocation, "in-place")) {
        return FAIL(error, "use --output", "standard input cannot be edited in place");
    }
    return true;
}

static bool check_output_usage(const Invocation *invocation, const Target *target, Error *error) {
    bool mounts = option_is(invocation, "format", "mounts");
    if (target->output && same(target->output, "-") &&
        (mounts || option_is(invocation, "format", "json") || option_value(invocation, "check") ||
         option_value(invocation, "commit"))) {
        return FAIL(error, "give --output a path",
                    "standard output cannot take the result with --format, --check or --commit");
    }
    if (mounts && (!target->output || !target_has_override(target) || same(target->source, "-"))) {
        return FAIL(error, "give an input file, and --output another",
                    "--format mounts needs an override and the file that it stands for");
    }
    return !mounts || (!strpbrk(target->output, ":\n") && !strpbrk(target->installed, ":\n")) ||
           FAIL(error, "use other paths", "a path in a mount cannot have a colon or a line break");
}

static Exit add_default_requests(Run *run, const Recipe *package, Requests *requests) {
    if (package) {
        VEC_PUSH(run->arena, *requests, (Request){package});
        return EXIT_DONE;
    }
    Exit exit = EXIT_DONE;
    for (size_t i = 0; exit == EXIT_DONE && i < COUNT_OF(DEFAULT_RECIPES); i++) {
        VEC_PUSH(run->arena, *requests, (Request){0});
        exit = requests_load(run->arena, DEFAULT_RECIPES[i], &VEC_LAST(*requests)->recipe,
                             &run->error);
    }
    return exit;
}

/** Makes the plan, and sets `*package` to the recipe that describes --package. */
static Exit make_plan(Run *run, const Recipe **package) {
    Requests requests = {0};
    Settings shared = {0};
    Exit exit = requests_read(run->invocation, &requests, &shared, &run->error);
    if (exit != EXIT_DONE) {
        return exit;
    }
    const char *name = option_value(run->invocation, "package");
    *package = name ? package_recipe(run->arena, name, requests) : NULL;
    if (name && !*package && !option_value(run->invocation, "file")) {
        error_set(&run->error,
                  "name its file with --file and the recipes with --patch; `list` shows the known "
                  "packages",
                  "there is no recipe for the package %s", name);
        return EXIT_USAGE;
    }
    if (run->reverting) {
        return EXIT_DONE;
    }
    if (!requests.count && (exit = add_default_requests(run, *package, &requests)) != EXIT_DONE) {
        return exit;
    }
    VEC_EACH (request, requests) {
        if (!recipe_require_steps(request->recipe, &run->error)) {
            return EXIT_FAILED;
        }
        const char *capture = value_text(value_get(&request->recipe->root, "package"), "capture");
        run->capture = capture ? capture : run->capture;
    }
    return plan_build(run->arena, requests, shared, &run->plan, &run->error) ? EXIT_DONE
                                                                             : EXIT_USAGE;
}

static Exit transform_source(Run *run) {
    const char *source = option_path(run->invocation, "source");
    const char *output =
        option_value(run->invocation, "in-place") ? source : option_path(run->invocation, "output");
    bool standard = same(source, "-");
    Target target = {standard ? "<stdin>" : source};
    target.source = standard ? source : path_resolve(run->arena, NULL, source, &run->error);
    target.installed = target.source;
    if (!target.source || (output && !deliver_set_output(run, &target, output))) {
        return EXIT_FAILED;
    }
    if (target_read(run, &target)) {
        target_transform(run, &target, run->plan);
    }
    VEC_PUSH(run->arena, run->targets, target);
    return target.text.data ? EXIT_DONE : EXIT_FAILED;
}

static Exit execute(Run *run) {
    if (!check_usage(run->invocation, &run->error)) {
        return EXIT_USAGE;
    }
    const Recipe *package = NULL;
    Exit exit = make_plan(run, &package);
    if (exit == EXIT_DONE) {
        exit = option_value(run->invocation, "package") ? package_transform(run, package)
                                                        : transform_source(run);
    }
    if (exit != EXIT_DONE) {
        return exit;
    }
    VEC_EACH (target, run->targets) {
        if (!check_output_usage(run->invocation, target, &run->error)) {
            run->targets.count = 0;
            return EXIT_USAGE;
        }
        if (!target->patched) {
            run->error = target->result.error;
            return EXIT_FAILED;
        }
    }
    return deliver(run);
}

static Exit run_command(const Invocation *invocation) {
    Run run = {invocation, invocation->arena, invocation->command != &APPLY_COMMAND};
    run.options =
        (PatchOptions){option_value(invocation, "force"), option_value(invocation, "strict"),
                       option_value(invocation, "no-receipt")};
    Exit exit = execute(&run);
    report_print(&run, exit);
    return exit;
}

const Command APPLY_COMMAND = {
    "apply",
    "Make small, verified edits to Python code, for profiling",
    "INPUT DESTINATION [--patch RECIPE]... [--set KEY=VALUE]... [OPTION]...",
    "--source py_executor.py --output override.py\n"
    "--source py_executor.py --dry-run --ranks 1\n"
    "--package NAME --in-place\n"
    "--package NAME --root rootfs --output overrides --format mounts",
    {FILE_OPTIONS, RECIPE_OPTIONS},
    .run = run_command,
};

const Command REVERT_COMMAND = {
    "revert",
    "Undo the edits that a file's receipt lists",
    "INPUT DESTINATION [OPTION]...",
    "revert --source py_executor.py --in-place",
    {FILE_OPTIONS},
    .run = run_command,
};
