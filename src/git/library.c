#include "git/library.h"

#include <dlfcn.h>

#define TEXT_OF(number) #number
#define SONAME_OF(major, minor) "libgit2.so." TEXT_OF(major) "." TEXT_OF(minor)
// Each minor release has an ABI of its own, so it must be the one whose headers were used.
#define SONAME SONAME_OF(LIBGIT2_VER_MAJOR, LIBGIT2_VER_MINOR)

struct GitLibrary git;

bool git_library_open(Error *error) {
    void *library = dlopen(LIBGIT2_FOLDER "/" SONAME, RTLD_NOW);
    library = library ? library : dlopen(SONAME, RTLD_NOW);
    bool ok = library;
#define LOAD(name) ok = ok && (git.name = (__typeof__(git.name))dlsym(library, "git_" #name));
    GIT_FUNCTIONS(LOAD)
    if (!ok) {
        return FAIL(error, "install libgit2, or leave --commit out and run git yourself",
                    "--commit needs %s", dlerror());
    }
    return git_succeeded(git.libgit2_init(), "start libgit2", error);
}

bool git_succeeded(int code, const char *action, Error *error) {
    const git_error *reason = code < 0 ? git.error_last() : NULL;
    return code >= 0 || FAIL(error, USE_GIT, "cannot %s: %s", action,
                             reason ? reason->message : "unknown error");
}
