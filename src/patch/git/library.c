#include "patch/git/library.h"

#include <dlfcn.h>
#include <errno.h>

#define TEXT_OF(number) #number
#define SONAME_OF(major, minor) "libgit2.so." TEXT_OF(major) "." TEXT_OF(minor)
// Each minor release has an ABI of its own, so it must be the one whose headers were used.
#define SONAME SONAME_OF(LIBGIT2_VER_MAJOR, LIBGIT2_VER_MINOR)

struct GitLibrary git;

static bool load_functions(void *library) {
#define LOAD(name)                                                                                 \
    git.name = (__typeof__(git.name))dlsym(library, "git_" #name);                                 \
    if (!git.name) {                                                                               \
        return false;                                                                              \
    }
    GIT_FUNCTIONS(LOAD)
    return true;
}

bool git_library_open(Error *error) {
    void *library = dlopen(LIBGIT2_FOLDER "/" SONAME, RTLD_NOW);
    if (!library) {
        library = dlopen(SONAME, RTLD_NOW);
    }
    if (!library || !load_functions(library)) {
        return FAIL(error, "install libgit2, or leave --commit out and run git yourself",
                    "--commit needs %s", dlerror());
    }
    return git_succeeded(git.libgit2_init(), "start libgit2", error);
}

bool git_succeeded(int code, const char *action, Error *error) {
    if (code >= 0) {
        return true;
    }
    const git_error *last = git.error_last();
    const char *reason = last && last->klass != GIT_ERROR_NONE ? last->message : "unknown error";
    bool disk_full = str_contains(str(reason), strerror(ENOSPC));
    return FAIL(error, disk_full ? "free some space, and run again" : USE_GIT, "cannot %s: %s",
                action, reason);
}
