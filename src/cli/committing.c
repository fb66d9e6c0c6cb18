#include "cli/committing.h"

#include "base/sha256.h"
#include "fs/path.h"

typedef struct {
    Run *run;
    const Target *target;
} Output;

static Str unpatched(Arena *arena, Str text) {
    PatchResult result;
    return patch_revert(arena, text, &result) ? result.text : text;
}

static bool is_ours(const void *context, const Str *committed, Str present) {
    const Output *output = context;
    const Target *target = output->target;
    Arena *arena = output->run->arena;
    Str original = unpatched(arena, present);
    if (committed && str_equal(original, unpatched(arena, *committed))) {
        return true;
    }
    if (target_has_override(target)) {
        return str_equal(present, target->result.text) ||
               str_equal(original, unpatched(arena, target->text));
    }
    if (!committed) {
        return true; // The whole file is new to git, and nothing in it is overwritten.
    }
    // With no receipt to tell, they are ours if this run would make them of the committed file.
    Target again = {.name = target->name, .text = *committed};
    target_transform(output->run, &again, target->plan);
    return again.patched && str_equal(again.result.text, target->result.text);
}

Commit *committing_prepare(Run *run) {
    CommitFiles files = {0};
    VEC_EACH (target, run->targets) {
        Output *output = NEW(run->arena, Output);
        *output = (Output){run, target};
        VEC_PUSH(run->arena, files, (CommitFile){target->output, is_ours, output});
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
    return format(run->arena, "%s %s\n\n%s", run->reverting ? "Revert" : "Apply",
                  recipes.count ? strings_join(run->arena, recipes, ", ") : "patch-executor",
                  buffer_str(&body).data);
}

bool committing_finish(Run *run, Commit *commit) {
    const char *message = option_value(run->invocation, "message");
    if (!commit_make(commit, message ? message : default_message(run), &run->commit, &run->error)) {
        return false;
    }
    VEC_PUSH(run->arena, run->notes,
             run->commit ? format(run->arena, "committed %s", run->commit)
                         : "HEAD has these files as they are, so there is no commit");
    Strings hooks = commit_hooks(commit);
    if (run->commit && hooks.count) {
        VEC_PUSH(run->arena, run->notes,
                 format(run->arena, "these git hooks were not run: %s",
                        strings_join(run->arena, hooks, ", ")));
    }
    return true;
}
