/*
 * Carries out a run. run_prepare plans it and makes every result in memory; run_deliver then checks
 * the results against the disk, or writes them and perhaps commits them.
 */
#include "patch/run/phases.h"

#include "fs/file.h"
#include "fs/path.h"
#include "patch/edit/receipt.h"
#include "patch/git/commit.h"
#include "patch/run/placement.h"
#include "patch/run/planning.h"

#include <assert.h>

/*
 * A commit must hold nothing but our edits. So where an output differs from HEAD before the run,
 * that difference must be one that this program made, or that loses nobody's work. Receipts show
 * it: two texts that revert to the same original differ only by our edits.
 */

/** What edits_are_ours needs to know of a file. */
typedef struct {
    const Run *run;
    const Target *target;
} Output;

/** The original of `text`; `text` itself if it has no valid receipt. */
static Str unpatched(Arena *arena, Str text) {
    PatchResult result;
    return patch_revert(arena, text, &result) ? result.text : text;
}

static bool edits_are_ours(const void *context, const Str *committed, Str present) {
    const Output *output = context;
    const Target *target = output->target;
    Arena *arena = output->run->arena;
    Str original = unpatched(arena, present);
    if (committed && str_equal(original, unpatched(arena, *committed))) {
        return true;
    }
    if (target_has_override(target)) {
        // An override is ours if it was made of this source, now or with other recipes.
        return str_equal(present, target->result.text) ||
               str_equal(original, unpatched(arena, target->text));
    }
    if (!committed) {
        return true; // The whole file is new to git, and nothing in it is overwritten.
    }
    // With no receipt to tell, they are ours if this run would make them of the committed file.
    Target again = {.name = target->name, .text = *committed};
    target_transform(output->run, &again, target->plan);
    return again.has_result && str_equal(again.result.text, target->result.text);
}

/** Checks that the run's outputs could be committed. NULL on failure. */
static Commit *prepare_commit(Run *run) {
    CommitFiles files = {0};
    VEC_EACH (target, run->targets) {
        Output *output = NEW(run->arena, Output);
        *output = (Output){.run = run, .target = target};
        VEC_PUSH(
            run->arena, files,
            (CommitFile){.path = target->output, .is_ours = edits_are_ours, .context = output});
    }
    return commit_prepare(run->arena, files, &run->error);
}

static const char *default_message(const Run *run) {
    Buffer body = {.arena = run->arena};
    Strings recipes = {0};
    VEC_EACH (target, run->targets) {
        VEC_EACH (step, target->result.steps) {
            if (step->status != STATUS_SKIPPED && !strings_contain(recipes, str(step->recipe))) {
                VEC_PUSH(run->arena, recipes, step->recipe);
            }
        }
        Sha256 hash = sha256_of(target->text);
        buffer_format(&body, "Source of %s: sha256 %s\n", path_name(target->output), hash.hex);
    }
    return format(run->arena, "%s %s\n\n%s", run->options.reverting ? "Revert" : "Apply",
                  recipes.count ? strings_join(run->arena, recipes, ", ") : "patch-executor",
                  buffer_str(&body).data);
}

/** Commits the written outputs, and notes what came of it. */
static bool finish_commit(Run *run, Commit *commit) {
    const char *message = run->options.commit_message;
    if (!message) {
        message = default_message(run);
    }
    if (!commit_make(commit, message, &run->commit_id, &run->error)) {
        return false;
    }
    if (!run->commit_id) {
        VEC_PUSH(run->arena, run->notes, "HEAD has these files as they are, so there is no commit");
        return true;
    }
    VEC_PUSH(run->arena, run->notes, format(run->arena, "committed %s", run->commit_id));
    Strings hooks = commit_hooks(commit);
    if (hooks.count) {
        VEC_PUSH(run->arena, run->notes,
                 format(run->arena, "these git hooks were not run: %s",
                        strings_join(run->arena, hooks, ", ")));
    }
    return true;
}

/** Says why the target needs a run; NULL if it needs none. */
static const char *describe_work(Arena *arena, const Target *target) {
    if (!target_has_override(target)) {
        return target->result.changed ? format(arena, "%s would change", target->name) : NULL;
    }
    if (!path_is_file(target->output)) {
        return format(arena, "%s is absent", target->output);
    }
    if (!file_holds(target->output, target->result.text)) {
        return format(arena, "%s is stale: this source gives another", target->output);
    }
    return NULL;
}

/** Notes each source that would change, and each override that is absent or stale. */
static Outcome deliver_check(Run *run) {
    VEC_PUSH(run->arena, run->notes,
             "--check writes nothing; the steps are those that a run would take");
    Outcome outcome = OUTCOME_DONE;
    VEC_EACH (target, run->targets) {
        const char *work = describe_work(run->arena, target);
        if (work) {
            VEC_PUSH(run->arena, run->notes, format(run->arena, "%s; run without --check", work));
            outcome = OUTCOME_WORK_TO_DO;
        }
    }
    return outcome;
}

static void record_outcomes(Run *run, const Write *writes) {
    for (size_t i = 0; i < run->targets.count; i++) {
        Target *target = &run->targets.items[i];
        target->write_outcome = writes[i].outcome;
        if (target->replaces_link && target_was_written(target)) {
            VEC_PUSH(run->arena, run->notes,
                     format(run->arena, "%s was a link and is now a file; %s is unchanged",
                            target->output, target->source));
        }
        if (target->write_outcome == WRITE_THROUGH) {
            VEC_PUSH(run->arena, run->notes,
                     format(run->arena,
                            "%s cannot be replaced (a mount, a read-only folder or another "
                            "user's file), so it was written through, which is not safe against "
                            "a kill",
                            target->output));
        }
    }
}

static bool write_targets(Run *run) {
    Write *writes = NEW_ARRAY(run->arena, Write, run->targets.count);
    for (size_t i = 0; i < run->targets.count; i++) {
        const Target *target = &run->targets.items[i];
        assert(target->has_result && target->output);
        writes[i] = (Write){
            .path = target->output,
            .alias = target->alias,
            .linked = target->replaces_link ? target->source : NULL,
            .content = target->result.text,
            .replaces = target_has_override(target) ? NULL : &target->text,
            .root = run->install.root,
            .denied = file_denied_modes(&target->source, 1),
        };
    }
    bool ok = write_files(writes, run->targets.count, &run->error);
    record_outcomes(run, writes);
    return ok;
}

static bool write_and_commit(Run *run) {
    if (!run->options.commit) {
        return write_targets(run);
    }
    // Whatever could stop the commit is looked for before anything is written.
    CLEANUP(commit_close) Commit *commit = prepare_commit(run);
    if (!commit || !write_targets(run)) {
        return false;
    }
    return finish_commit(run, commit);
}

/** Writes the results, and commits them if the options ask. */
static bool deliver_write(Run *run) {
    // Only a run of one file can have standard output as its destination.
    if (!run->targets.count || target_is_printed(&run->targets.items[0])) {
        return true;
    }
    if (write_and_commit(run)) {
        return true;
    }
    VEC_EACH (target, run->targets) {
        if (target_was_written(target)) {
            error_prefix(&run->error, "after writing %s: ", target->output);
        }
    }
    return false;
}

/** Adds the one target of a run that is given a file. */
static bool add_source(Run *run) {
    const char *source = run->options.source;
    Target target = {.name = "<stdin>", .source = source};
    if (!same(source, "-")) {
        target.name = source;
        target.source = path_resolve(run->arena, NULL, source, &run->error);
        if (!target.source) {
            return false;
        }
    }
    target.installed = target.source;
    const char *output = run->options.in_place ? source : run->options.output;
    if (output && !target_set_output(run, &target, output)) {
        return false;
    }
    bool was_read = target_read(run, &target);
    if (was_read) {
        target_transform(run, &target, run->plan);
    }
    VEC_PUSH(run->arena, run->targets, target); // A report lists an unreadable file too.
    return was_read;
}

Outcome run_prepare(Run *run) {
    assert((run->options.source == NULL) != (run->options.package == NULL));
    const Recipe *package_recipe = NULL;
    if (!run->options.reverting) {
        Outcome outcome = planning_make_plan(run, &package_recipe);
        if (outcome != OUTCOME_DONE) {
            return outcome;
        }
    }
    bool ok;
    if (run->options.package) {
        ok = placement_add_targets(run, package_recipe);
    } else {
        ok = add_source(run);
    }
    return ok ? OUTCOME_DONE : OUTCOME_FAILED;
}

Outcome run_deliver(Run *run) {
    VEC_EACH (target, run->targets) {
        if (!target->has_result) {
            run->error = target->result.error;
            return OUTCOME_FAILED;
        }
    }
    if (run->options.delivery == DELIVERY_CHECK) {
        return deliver_check(run);
    }
    if (run->options.delivery == DELIVERY_WRITE && !deliver_write(run)) {
        return OUTCOME_FAILED;
    }
    return OUTCOME_DONE;
}
