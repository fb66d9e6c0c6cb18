#include "patch/run/deliver.h"

#include "fs/file.h"
#include "fs/path.h"
#include "patch/run/committing.h"
#include "patch/run/target.h"

#include <assert.h>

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

Outcome deliver_check(Run *run) {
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
    CLEANUP(commit_close) Commit *commit = committing_prepare(run);
    if (!commit || !write_targets(run)) {
        return false;
    }
    return committing_finish(run, commit);
}

bool deliver_write(Run *run) {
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
