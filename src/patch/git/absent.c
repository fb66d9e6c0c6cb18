// Takes the place of the other files here in a build without libgit2.
#include "patch/git/commit.h"

static bool fail_absent(Error *error) {
    return FAIL(error, "use the default build, or leave --commit out and run git yourself",
                "this build has no --commit: it was made without libgit2");
}

Commit *commit_prepare(Arena *arena, CommitFiles files, Error *error) {
    (void)arena;
    (void)files;
    fail_absent(error);
    return NULL;
}

bool commit_make(Commit *commit, const char *message, const char **id, Error *error) {
    (void)commit;
    (void)message;
    (void)id;
    return fail_absent(error);
}

Strings commit_hooks(const Commit *commit) {
    (void)commit;
    return (Strings){0};
}

void commit_close(Commit **commit) {
    (void)commit;
}
