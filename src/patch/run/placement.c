/*
 * Decides which jobs belong in which file of a package.
 *
 * Releases move their profiler about, so a package's recipe lists every file that it has been in.
 * Those under `files`, or those that the user names, are the main files; those under `also` are
 * extra. Each that exists is patched in memory with the whole plan, which shows the jobs that have
 * a place in it, and then again with just those. Two rules keep half an edit from passing:
 *
 *   - In a main file, the jobs of one request stand or fall together. So an executor that has a
 *     place for stacks and none for the guard is an error.
 *   - Each job must belong in some main file.
 *
 * The files under `live` are main files for the jobs of that recipe, and for no others. A job for
 * which a file has been chosen, as the one that defines its function, is tried in that one alone.
 *
 * For example, with `files: [old.py, new.py]` and `also: [worker.py]`, the jobs with-stack and
 * rank-guard, and a release that lacks old.py: new.py gets both jobs, and worker.py, which makes a
 * profiler but has no condition to guard, gets only with-stack.
 *
 * Reverting needs no recipe: it concerns the files that have a receipt.
 */
#include "patch/run/placement.h"

#include "base/map.h"
#include "fs/path.h"
#include "patch/run/named_function.h"
#include "patch/run/step_functions.h"
#include "patch/search/status.h"

#include <assert.h>

typedef enum {
    FILE_MAIN,
    FILE_LIVE, ///< A main file, but only for the jobs of `live`.
    FILE_EXTRA,
} FileRole;

/** Jobs, by their index in the run's plan. */
typedef VEC(size_t) JobNumbers;

typedef struct {
    Run *run;
    bool *job_is_placed; ///< For each job of the run's plan, whether it belongs in a main file.
    Targets main_files;  ///< Those that exist, each with all its candidate jobs run on it.
} Placement;

/** Whether a step of the job found no place in the target, and no other step found one. */
static bool job_is_missing(const Target *target, size_t job) {
    bool missing = false;
    VEC_EACH (step, target->result.steps) {
        if (step->job != job || step->status == STATUS_SKIPPED) {
            continue;
        }
        if (step->status != STATUS_MISSING) {
            return false;
        }
        missing = true;
    }
    return missing;
}

static bool job_belongs(const Target *target, size_t job, FileRole role) {
    if (role == FILE_EXTRA) {
        return !job_is_missing(target, job);
    }
    const Job *jobs = target->plan.items;
    for (size_t other = 0; other < target->plan.count; other++) {
        if (jobs[other].request == jobs[job].request && !job_is_missing(target, other)) {
            return true;
        }
    }
    return false;
}

static bool job_is_live(const Job *job) {
    return same(job->recipe->name, LIVE_RECIPE);
}

static bool job_is_candidate(const Job *job, const char *file, FileRole role) {
    if (job->file) {
        return same(job->file, file);
    }
    return role != FILE_LIVE || job_is_live(job);
}

/** Runs the jobs that may belong in `file` on its target, and returns which those are. */
static JobNumbers try_candidates(Run *run, Target *target, const char *file, FileRole role) {
    JobNumbers numbers = {0};
    Plan candidates = {0};
    for (size_t job = 0; job < run->plan.count; job++) {
        if (job_is_candidate(&run->plan.items[job], file, role)) {
            VEC_PUSH(run->arena, numbers, job);
            VEC_PUSH(run->arena, candidates, run->plan.items[job]);
        }
    }
    target_transform(run, target, candidates);
    return numbers;
}

/** Narrows the target's plan from `candidates` to the jobs that belong. False if none does. */
static bool narrow_plan(Placement *placement, Target *target, JobNumbers candidates,
                        FileRole role) {
    Run *run = placement->run;
    assert(target->plan.count == candidates.count);
    Plan narrowed = {0};
    for (size_t job = 0; job < candidates.count; job++) {
        if (!job_belongs(target, job, role)) {
            continue;
        }
        VEC_PUSH(run->arena, narrowed, target->plan.items[job]);
        if (role != FILE_EXTRA || target->plan.items[job].file) {
            placement->job_is_placed[candidates.items[job]] = true;
        }
    }
    if (narrowed.count > 0 && narrowed.count < candidates.count) {
        target_transform(run, target, narrowed);
        VEC_PUSH(run->arena, run->notes,
                 format(run->arena, "%s has a place for only some of the recipes", target->name));
    }
    return narrowed.count > 0;
}

static bool set_output(Placement *placement, Target *target, const char *file,
                       PackageFile located) {
    Run *run = placement->run;
    const RunOptions *options = &run->options;
    if (options->output) {
        const char *path = format(run->arena, "%s/%s/%s", options->output, options->package, file);
        return target_set_output(run, target, path);
    }
    if (options->in_place) {
        // What such a link leads to is shared with other installs. Reverting does follow it,
        // since the edits to undo are there.
        target->replaces_link = located.leaves_package && !options->reverting;
        target->output = target->replaces_link ? located.entry : located.source;
        target->alias = located.entry;
    }
    return true;
}

/** Adds the target, unless the run has it already under another name. */
static void add_target(Run *run, const Target *target) {
    VEC_EACH (other, run->targets) {
        bool is_another_link = target->replaces_link && !same(other->output, target->output);
        if (!same(other->source, target->source) || target_has_override(target) ||
            is_another_link) {
            continue;
        }
        if (target->alias && !same(target->alias, target->source)) {
            other->alias = target->alias; // The link has bytecode of its own.
        }
        return;
    }
    VEC_PUSH(run->arena, run->targets, *target);
}

static bool is_chosen(const Run *run, const char *file) {
    VEC_EACH (job, run->plan) {
        if (job->file && same(job->file, file)) {
            return true;
        }
    }
    return false;
}

/** Makes a target of `file`, a path from the package's folder, if it exists and is affected. */
static bool add_file(Placement *placement, const char *file, FileRole role) {
    Run *run = placement->run;
    PackageFile located;
    if (!run_locate_file(run, file, &located)) {
        return false;
    }
    if (!path_is_file(located.source)) {
        return true;
    }
    const char *path = located.leaves_package ? located.entry : located.source;
    const char *folder = install_real_folder(run->arena, &run->install);
    const char *inner = path_below(path, folder); // NULL if a linked folder leads elsewhere.
    Target target = {
        .name = path,
        .source = located.source,
        .installed = install_served_path(run->arena, &run->install, path),
        .diff_name = path_join(run->arena, path_name(folder), inner ? inner : file),
    };
    if (!set_output(placement, &target, file, located) || !target_read(run, &target)) {
        return false;
    }
    JobNumbers candidates = try_candidates(run, &target, file, role);
    if (role != FILE_EXTRA || is_chosen(run, file)) {
        VEC_PUSH(run->arena, placement->main_files, target);
    }
    bool is_affected;
    if (run->options.reverting) {
        is_affected = !target.has_result || target.result.changed;
    } else {
        is_affected = narrow_plan(placement, &target, candidates, role);
    }
    // An override left from a release that needed one would go on being mounted over this file.
    if (!is_affected && target_has_override(&target) && path_is_file(target.output)) {
        target_transform(run, &target, (Plan){0});
        is_affected = true;
    }
    if (is_affected) {
        add_target(run, &target);
    }
    return true;
}

static bool add_files(Placement *placement, Strings files, FileRole role) {
    VEC_EACH (file, files) {
        if (!add_file(placement, *file, role)) {
            return false;
        }
    }
    return true;
}

static bool fail_for_absent_files(const Placement *placement, const char *problem, Strings files) {
    Run *run = placement->run;
    return FAIL(&run->error,
                "`scan` on the package's folder finds its profiler; name that file with --file",
                "%s in %s %s: %s", run->options.package, run->install.folder, problem,
                strings_join(run->arena, files, ", "));
}

/** Adds the files that the user named, all of which must exist. */
static bool add_named_files(Placement *placement) {
    Strings files = placement->run->options.files;
    if (!add_files(placement, files, FILE_MAIN)) {
        return false;
    }
    if (placement->main_files.count < files.count) {
        return fail_for_absent_files(placement, "lacks one of these files", files);
    }
    return true;
}

/** Adds a file for `live` or for the jobs bound to it, unless it is among those `added` already. */
static bool add_function_file(Placement *placement, const char *file, Strings *added) {
    if (strings_contain(*added, str(file))) {
        return true;
    }
    VEC_PUSH(placement->run->arena, *added, file);
    return add_file(placement, file, FILE_LIVE);
}

/** Adds the files that the recipe lists, and those chosen for jobs. One main file must exist. */
static bool add_listed_files(Placement *placement, const Recipe *recipe) {
    Run *run = placement->run;
    const Value *description = recipe ? value_get(&recipe->root, "package") : NULL;
    Strings files = {0}, extra = {0};
    bool has_live_job = false, needs_listed_files = false;
    VEC_EACH (job, run->plan) {
        has_live_job |= job_is_live(job);
        needs_listed_files |= !job->file;
    }
    if (needs_listed_files && recipe) {
        files = value_strings(run->arena, description, "files");
        extra = value_strings(run->arena, description, "also");
        if (!add_files(placement, files, FILE_MAIN) || !add_files(placement, extra, FILE_EXTRA)) {
            return false;
        }
    }
    Values alternatives = has_live_job ? step_function_alternatives(recipe) : (Values){0};
    VEC_EACH (alternative, alternatives) {
        if (!add_function_file(placement, value_text(alternative, "file"), &files)) {
            return false;
        }
    }
    VEC_EACH (job, run->plan) {
        if (job->file && !strings_contain(extra, str(job->file)) &&
            !add_function_file(placement, job->file, &files)) {
            return false;
        }
    }
    if (!files.count) {
        return FAIL(&run->error, "name one with --file, or use --patch live",
                    "no file of %s is known for these recipes", run->options.package);
    }
    if (!placement->main_files.count) {
        return fail_for_absent_files(placement, "has none of the files known for it", files);
    }
    return true;
}

/** Adds each file that has a receipt, and each whose override in the output folder has one. */
static bool add_patched_files(Placement *placement) {
    Run *run = placement->run;
    const Install *install = &run->install;
    Strings files = {0};
    if (!patched_files_find(run->arena, install->root, install->folder, &files, &run->error)) {
        return false;
    }
    if (run->options.output) {
        const char *named = path_join(run->arena, run->options.output, run->options.package);
        const char *overrides = path_resolve(run->arena, NULL, named, &run->error);
        if (!overrides) {
            return false;
        }
        if (path_is_folder(overrides) &&
            !patched_files_find(run->arena, "/", overrides, &files, &run->error)) {
            return false;
        }
    }
    Map distinct = {.arena = run->arena};
    VEC_EACH (file, files) {
        map_add(&distinct, str(*file));
    }
    VEC_EACH (file, distinct.keys) {
        if (!add_file(placement, file->data, FILE_EXTRA)) {
            return false;
        }
    }
    return true;
}

static bool all_jobs_are_placed(const Placement *placement) {
    for (size_t job = 0; job < placement->run->plan.count; job++) {
        if (!placement->job_is_placed[job]) {
            return false;
        }
    }
    return true;
}

static bool some_main_file_failed(const Placement *placement) {
    VEC_EACH (target, placement->main_files) {
        if (!target->has_result) {
            return true;
        }
    }
    return false;
}

/** If a file failed with settings that the user never gave, says where those came from. */
static void explain_supplied_settings(Run *run) {
    VEC_EACH (target, run->targets) {
        VEC_EACH (step, target->result.steps) {
            if (step->status == STATUS_REFUSED && target->plan.items[step->job].file) {
                VEC_PUSH(run->arena, run->notes,
                         "the package's recipe chose this function; --set stage=EXPR replaces its "
                         "stage, --set role=worker leaves out the other roles' functions, and "
                         "--file with --set function= names another");
                return;
            }
        }
    }
}

/** Says which of the files that the user named are left alone. */
static void note_unaffected_files(const Placement *placement) {
    Run *run = placement->run;
    const char *lacks = run->options.reverting ? "no receipt" : "no place for any of the recipes";
    VEC_EACH (file, placement->main_files) {
        bool is_target = false;
        VEC_EACH (target, run->targets) {
            is_target |= same(target->source, file->source);
        }
        if (!is_target) {
            VEC_PUSH(run->arena, run->notes,
                     format(run->arena, "%s has %s, so it is left as it is", file->name, lacks));
        }
    }
}

bool placement_add_targets(Run *run, const Recipe *recipe) {
    const RunOptions *options = &run->options;
    Placement placement = {
        .run = run,
        .job_is_placed = NEW_ARRAY(run->arena, bool, run->plan.count),
    };
    if (!run_find_package(run)) {
        return false;
    }
    bool ok;
    if (options->files.count) {
        ok = add_named_files(&placement);
    } else if (options->reverting) {
        ok = add_patched_files(&placement);
    } else {
        ok = named_function_choose_files(run, recipe) && add_listed_files(&placement, recipe);
    }
    if (!ok) {
        return false;
    }
    if (!all_jobs_are_placed(&placement)) {
        if (!some_main_file_failed(&placement)) {
            // A job was not tried at all: only files that are for other jobs exist.
            return FAIL(&run->error, "name the files with --file",
                        "%s in %s has no known file for some of these recipes", options->package,
                        run->install.folder);
        }
        // In each of these that job's steps are missing, which fails the run and says why.
        run->targets = placement.main_files;
    }
    if (run->has_supplied_function) {
        explain_supplied_settings(run);
    }
    if (options->files.count && run->targets.count) {
        note_unaffected_files(&placement);
    }
    if (!run->targets.count) {
        const char *which = options->files.count ? "none of these files" : "no file";
        VEC_PUSH(run->arena, run->notes,
                 format(run->arena, "%s has a receipt, so there is nothing to revert", which));
    }
    return true;
}
