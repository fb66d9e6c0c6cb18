#include "patch/run/installed.h"

#include <assert.h>

bool installed_locate(Run *run) {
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

bool installed_resolve(Run *run, const char *file, PackageFile *found) {
    assert(run->install.folder);
    if (file[0] == '/' || str_contains(str(format(run->arena, "/%s/", file)), "/../")) {
        return FAIL(&run->error, "give a path from the package's folder",
                    "%s is not inside the package", file);
    }
    return install_locate(run->arena, &run->install, file, found, &run->error);
}
