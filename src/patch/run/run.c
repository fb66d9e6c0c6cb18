#include "patch/run/run.h"

#include "fs/file.h"
#include "fs/path.h"

#include <assert.h>
#include <unistd.h>

bool run_find_package(Run *run) {
    if (run->install.folder) {
        return true;
    }
    Install install = {0};
    if (!package_find(run->arena, run->options.package, run->options.root, &install, &run->error)) {
        return false;
    }
    run->install = install;
    return true;
}

bool run_locate_file(Run *run, const char *file, PackageFile *found) {
    assert(run->install.folder);
    if (file[0] == '/' || str_contains(str(format(run->arena, "/%s/", file)), "/../")) {
        return FAIL(&run->error, "give a path from the package's folder",
                    "%s is not inside the package", file);
    }
    return install_locate(run->arena, &run->install, file, found, &run->error);
}

bool target_set_output(Run *run, Target *target, const char *path) {
    target->alias = path;
    if (same(path, "-")) {
        target->output = path;
        return true;
    }
    if (str_ends(str(path), "/")) {
        return FAIL_IN(&run->error, path, "add the file's name", "the output must be a file");
    }
    target->output = path_resolve(run->arena, NULL, path, &run->error);
    if (!target->output) {
        return false;
    }
    if (same(target->output, format(run->arena, "/proc/%d/fd/1", getpid()))) {
        target->output = "-"; // It was /dev/stdout, or another name for that.
    }
    return true;
}

bool target_read(Run *run, Target *target) {
    if (file_read(run->arena, target->source, LARGEST_SOURCE, &target->text, &run->error)) {
        return true;
    }
    // Name the file as the user did, and not by its resolved path.
    run->error.file[0] = '\0';
    error_in_file(&run->error, target->name);
    return false;
}

void target_transform(const Run *run, Target *target, Plan plan) {
    assert(target->text.data);
    target->plan = plan;
    if (run->options.reverting) {
        target->has_result = patch_revert(run->arena, target->text, &target->result);
    } else {
        target->has_result =
            patch_apply(run->arena, target->text, plan, run->options.patch, &target->result);
    }
    error_in_file(&target->result.error, target->name);
}

bool target_is_printed(const Target *target) {
    return target->output && same(target->output, "-");
}

bool target_has_override(const Target *target) {
    if (target->replaces_link) {
        return false;
    }
    return target_is_printed(target) || (target->output && !same(target->output, target->source));
}

bool target_was_written(const Target *target) {
    return target->write_outcome != WRITE_NOT_DONE && target->write_outcome != WRITE_UP_TO_DATE;
}
