#include "cli/packages.h"

#include "cli/deliver.h"
#include "fs/package.h"
#include "fs/path.h"
#include "recipe/builtin.h"

static bool describes(const Recipe *recipe, const char *name) {
    const char *described = recipe ? value_text(value_get(&recipe->root, "package"), "name") : NULL;
    return described && same(described, name);
}

const Recipe *package_recipe(Arena *arena, const char *name, Requests requests) {
    VEC_EACH (request, requests) {
        if (describes(request->recipe, name)) {
            return request->recipe;
        }
    }
    const Recipe *builtin = builtin_recipe(name) ? recipe_load(arena, name, IGNORE_ERROR) : NULL;
    return describes(builtin, name) ? builtin : NULL;
}

typedef struct {
    Run *run;
    const char *name;
    Install install;
    bool *placed;         ///< For each job, whether a required file has a place for it.
    VEC(Target) required; ///< The required files that exist, with all jobs run on them.
} Package;

static bool job_is_missing(const Target *target, size_t job) {
    bool missing = false, found = false;
    VEC_EACH (step, target->result.steps) {
        missing |= step->job == job && step->status == STATUS_MISSING;
        found |= step->job == job && step->status > STATUS_SKIPPED;
    }
    return missing && !found;
}

/** In a required file, the jobs of one --patch stand or fall together: no stacks without a guard.
 */
static bool job_belongs(const Target *target, size_t job, bool required) {
    bool belongs = false;
    for (size_t i = 0; i < target->plan.count; i++) {
        bool related = i == job || (required && target->plan.items[i].request ==
                                                    target->plan.items[job].request);
        belongs |= related && !job_is_missing(target, i);
    }
    return belongs;
}

/** Narrows the plan to the jobs that have a place in the target. False if none has. */
static bool fit_plan(Package *package, Target *target, bool required) {
    Run *run = package->run;
    Plan fitting = {0};
    for (size_t i = 0; i < run->plan.count; i++) {
        if (job_belongs(target, i, required)) {
            VEC_PUSH(run->arena, fitting, run->plan.items[i]);
            package->placed[i] |= required;
        }
    }
    if (fitting.count && fitting.count < run->plan.count) {
        target_transform(run, target, fitting);
        VEC_PUSH(run->arena, run->notes,
                 format(run->arena, "%s has a place for only some of the recipes", target->name));
    }
    return fitting.count;
}

static bool set_output(Package *package, Target *target, const char *file) {
    Run *run = package->run;
    const char *folder = option_path(run->invocation, "output");
    if (folder) {
        return deliver_set_output(run, target,
                                  format(run->arena, "%s/%s/%s", folder, package->name, file));
    }
    if (option_value(run->invocation, "in-place")) {
        const char *holder =
            install_file(run->arena, &package->install, path_folder(run->arena, file), &run->error);
        target->output = target->source;
        target->alias = holder ? path_join(run->arena, holder, path_name(file)) : NULL;
    }
    return true;
}

static bool add_file(Package *package, const char *file, bool required) {
    Run *run = package->run;
    if (file[0] == '/' || str_contains(str(format(run->arena, "/%s/", file)), "/../")) {
        return FAIL(&run->error, "give a path from the package's folder",
                    "%s is not inside the package", file);
    }
    const char *path = install_file(run->arena, &package->install, file, &run->error);
    if (!path || !path_is_file(path)) {
        return path;
    }
    Target target = {path, path, install_inner_path(&package->install, path)};
    if (!set_output(package, &target, file) || !target_read(run, &target)) {
        return false;
    }
    target_transform(run, &target, run->plan);
    if (required) {
        VEC_PUSH(run->arena, package->required, target);
    }
    bool concerned = run->reverting ? !target.patched || target.result.changed
                                    : fit_plan(package, &target, required);
    // An override left from a release that needed one would go on being mounted over this file.
    bool left_over = !concerned && target_has_override(&target) && path_is_file(target.output);
    if (left_over) {
        target_transform(run, &target, (Plan){0});
    }
    if (concerned || left_over) {
        VEC_PUSH(run->arena, run->targets, target);
    }
    return true;
}

/** If some job found no place, the report is of each required file with the whole plan. */
static void require_all_placed(Package *package) {
    Run *run = package->run;
    for (size_t i = 0; i < run->plan.count; i++) {
        if (!package->placed[i]) {
            run->targets.count = 0;
            VEC_EACH (target, package->required) {
                VEC_PUSH(run->arena, run->targets, *target);
            }
            return;
        }
    }
}

Exit package_transform(Run *run, const Recipe *recipe) {
    Arena *arena = run->arena;
    const Value *described = recipe ? value_get(&recipe->root, "package") : NULL;
    Package package = {run, option_value(run->invocation, "package"),
                       .placed = NEW_ARRAY(arena, bool, run->plan.count)};
    Strings files = option_values(run->invocation, "file"), optional = {0};
    bool named = files.count;
    if (!named) {
        files = value_strings(arena, described, "files");
        optional = value_strings(arena, described, "also");
    }
    if (!package_find(arena, package.name, option_path(run->invocation, "root"), &package.install,
                      &run->error)) {
        return EXIT_FAILED;
    }
    run->root = package.install.root;
    run->version = package.install.version;
    for (size_t i = 0; i < files.count + optional.count; i++) {
        bool required = i < files.count;
        if (!add_file(&package, required ? files.items[i] : optional.items[i - files.count],
                      required)) {
            return EXIT_FAILED;
        }
    }
    if (package.required.count < (named ? files.count : 1)) {
        error_set(&run->error,
                  "`scan` on the package's folder finds its profiler; name that file with --file",
                  "%s in %s %s: %s", package.name, package.install.folder,
                  named ? "lacks one of these files" : "has none of the files known for it",
                  strings_join(arena, files, ", "));
        return EXIT_FAILED;
    }
    require_all_placed(&package);
    if (!run->targets.count) {
        VEC_PUSH(arena, run->notes, "no file has a receipt, so there is nothing to revert");
    }
    return EXIT_DONE;
}
