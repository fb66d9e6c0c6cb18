#include "cli/deliver.h"

#include "cli/committing.h"
#include "fs/file.h"
#include "fs/path.h"

#include <unistd.h>

bool deliver_set_output(Run *run, Target *target, const char *path) {
    target->alias = path;
    target->output = same(path, "-") ? path : path_resolve(run->arena, NULL, path, &run->error);
    if (target->output && same(target->output, format(run->arena, "/proc/%d/fd/1", getpid()))) {
        target->output = "-";
    }
    return target->output &&
           (!str_ends(str(path), "/") ||
            FAIL_IN(&run->error, path, "add the file's name", "the output must be a file"));
}

static Exit check(Run *run) {
    Exit exit = EXIT_DONE;
    VEC_EACH (target, run->targets) {
        const char *note = NULL;
        if (!target_has_override(target)) {
            note =
                target->result.changed ? format(run->arena, "%s would change", target->name) : NULL;
        } else if (!file_holds(target->output, target->result.text)) {
            note = format(run->arena, "%s is %s", target->output,
                          path_is_file(target->output) ? "stale: this source gives another"
                                                       : "absent");
        }
        if (note) {
            VEC_PUSH(run->arena, run->notes, format(run->arena, "%s; run without --check", note));
            exit = EXIT_WORK_TO_DO;
        }
    }
    return exit;
}

static void record_outcomes(Run *run, const Write *writes) {
    for (size_t i = 0; i < run->targets.count; i++) {
        Target *target = &run->targets.items[i];
        target->outcome = writes[i].outcome;
        if (target->outcome == WRITE_THROUGH) {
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
        writes[i] = (Write){target->output, target->alias, target->result.text,
                            target_has_override(target) ? NULL : &target->text, run->root};
    }
    bool ok = write_files(writes, run->targets.count, &run->error);
    record_outcomes(run, writes);
    return ok;
}

static bool write_and_commit(Run *run) {
    bool commits = option_value(run->invocation, "commit");
    CLEANUP(commit_close) Commit *commit = commits ? committing_prepare(run) : NULL;
    if ((!commits || commit) && write_targets(run) &&
        (!commits || committing_finish(run, commit))) {
        return true;
    }
    VEC_EACH (target, run->targets) {
        if (target_was_written(target)) {
            error_prefix(&run->error, "after writing %s: ", target->output);
        }
    }
    return false;
}

Exit deliver(Run *run) {
    if (option_value(run->invocation, "check")) {
        VEC_PUSH(run->arena, run->notes,
                 "--check writes nothing; the steps are those that a run would take");
        return check(run);
    }
    if (option_value(run->invocation, "dry-run") || !run->targets.count ||
        same(run->targets.items[0].output, "-")) {
        return EXIT_DONE; // The report prints these.
    }
    return write_and_commit(run) ? EXIT_DONE : EXIT_FAILED;
}
