#include "capture/locate.h"

#include "base/clock.h"
#include "capture/process.h"
#include "fs/path.h"

#include <stdlib.h>
#include <unistd.h>

// Not TMPDIR: the server and a shell beside it seldom agree on that.
#define DEFAULT_PARENT "/tmp"
#define DEFAULT_PREFIX "patch-executor-"

static const char *default_folder(Arena *arena, uid_t user) {
    return format(arena, DEFAULT_PARENT "/" DEFAULT_PREFIX "%u", user);
}

static bool has_live_process(const Control *control) {
    AUTO_ARENA arena = {0};
    AUTO_PROCESSES processes = {.arena = &arena};
    return processes_find(&processes, control, IGNORE_ERROR) && processes_count_live(&processes);
}

/** The safe default folders of users other than root that have a live process. */
static Strings find_folders_in_use(Arena *arena) {
    Strings in_use = {0};
    Strings names = path_list(arena, DEFAULT_PARENT, DEFAULT_PREFIX "[1-9]*");
    VEC_EACH (name, names) {
        const char *path = path_join(arena, DEFAULT_PARENT, *name);
        AUTO_CONTROL control = {.fd = -1};
        if (control_open(path, LINK_REFUSED, &control, IGNORE_ERROR) &&
            same(path, default_folder(arena, control.owner)) && has_live_process(&control)) {
            VEC_PUSH(arena, in_use, path);
        }
    }
    return in_use;
}

static bool locate(Arena *arena, const char *given, Control *control, Error *error) {
    const char *named = given ? given : getenv("PATCH_EXECUTOR_CONTROL");
    if (named && named[0]) {
        return control_open(named, LINK_FOLLOWED, control, error);
    }
    if (!control_open(default_folder(arena, geteuid()), LINK_REFUSED, control, error)) {
        return false;
    }
    if (geteuid() != 0 || has_live_process(control)) {
        return true;
    }
    Strings in_use = find_folders_in_use(arena);
    if (in_use.count > 1) {
        return FAIL(error, "choose one with --control", "several users have live processes: %s",
                    strings_join(arena, in_use, ", "));
    }
    if (in_use.count == 1) {
        control_close(control);
        return control_open(in_use.items[0], LINK_REFUSED, control, error);
    }
    return true;
}

bool control_locate(Arena *arena, const char *given, Control *control, Error *error) {
    if (!locate(arena, given, control, error)) {
        return false;
    }
    if (control->fd >= 0) {
        return true;
    }
    clock_sleep_ms(REGISTERING_MS); // If it was deleted under a server, that makes it again.
    return locate(arena, given, control, error);
}
