/*
 * A commit must hold nothing but our edits. So where an output differs from HEAD before the run,
 * that difference must be one that this program made, or that loses nobody's work. Receipts show
 * it: two texts that revert to the same original differ only by our edits.
 */
#include "patch/run/committing.h"

#include "base/sha256.h"
#include "fs/path.h"
#include "patch/run/target.h"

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

Commit *committing_prepare(Run *run) {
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

bool committing_finish(Run *run, Commit *commit) {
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
