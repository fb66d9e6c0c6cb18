#include "cli/run.h"

#include "fs/file.h"

bool target_read(Run *run, Target *target) {
    if (file_read(run->arena, target->source, LARGEST_SOURCE, &target->text, &run->error)) {
        return true;
    }
    run->error.file[0] = '\0';
    error_in_file(&run->error, target->name);
    return false;
}

void target_transform(Run *run, Target *target, Plan plan) {
    target->plan = plan;
    target->patched =
        run->reverting ? patch_revert(run->arena, target->text, &target->result)
                       : patch_apply(run->arena, target->text, plan, run->options, &target->result);
    error_in_file(&target->result.error, target->name);
}

bool target_has_override(const Target *target) {
    return target->output && (same(target->output, "-") || !same(target->output, target->source));
}

bool target_was_written(const Target *target) {
    return target->outcome > WRITE_UP_TO_DATE;
}
