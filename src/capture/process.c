/*
 * Each server process makes a folder `process-ID` in the control folder. It locks the file `lock`
 * there for as long as it runs, and keeps rewriting `status.json`. Its pid cannot tell whether it
 * is alive, since it may be in another container or on another machine. So:
 *
 *   the lock is held                              alive
 *   the lock is free, and it ran on this machine  dead
 *   anything else, as on a network file system    alive if its status is under a minute old
 */
#include "capture/process.h"

#include "base/clock.h"
#include "base/value.h"
#include "capture/control.h"
#include "fs/file.h"
#include "fs/path.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// Not TMPDIR: the server and a shell beside it seldom agree on that.
#define DEFAULT_PARENT "/tmp"
#define DEFAULT_PREFIX "patch-executor-"
#define FOLDER_PREFIX "process-"

enum {
    LARGEST_STATUS = 256 << 10,
    MOST_PROCESSES = 16384,
    SILENT_SECONDS_UNTIL_DEAD = 60,
    REGISTERING_POLL_MS = 20,
};

static const char *text_or(const Value *map, const char *key, const char *otherwise) {
    const char *text = value_text(map, key);
    return text ? text : otherwise;
}

static int64_t count_of(const Value *map, const char *key) {
    int64_t number;
    return str_to_int(str(text_or(map, key, "")), &number) && number >= 0 ? number : NO_NUMBER;
}

static Strings texts_of(Arena *arena, const Value *map, const char *key) {
    Strings texts = {0};
    Values items = value_items(map, key);
    VEC_EACH (item, items) {
        if (item->text) {
            VEC_PUSH(arena, texts, item->text);
        }
    }
    return texts;
}

static AnswerState state_named(const char *name) {
    static const char *const NAMES[] = {
        [STATE_SILENT] = "",
        [STATE_TIMING] = "timing",
        [STATE_READY] = "ready",
        [STATE_WAITING] = "waiting",
        [STATE_PAUSED] = "paused",
        [STATE_STARTING] = "starting",
        [STATE_RECORDING] = "recording",
        [STATE_WRITING] = "writing",
        [STATE_DONE] = "done",
        [STATE_FAILED] = "failed",
    };
    for (size_t state = 0; state < COUNT_OF(NAMES); state++) {
        if (same(name, NAMES[state])) {
            return (AnswerState)state;
        }
    }
    return STATE_SILENT;
}

static const char *const ROLES[] = {"worker", "scheduler", "frontend"};

/** The index in ROLES. A process that names no role is a worker. */
static size_t role_index(const char *name) {
    for (size_t i = 0; i < COUNT_OF(ROLES); i++) {
        if (same(name, ROLES[i])) {
            return i;
        }
    }
    return 0;
}

static Answer read_answer(Arena *arena, const Value *map) {
    double pause = strtod(text_or(map, "pause", "0"), NULL);
    return (Answer){
        .id = text_or(map, "id", ""),
        .state = state_named(text_or(map, "state", "")),
        .next = count_of(map, "next"),
        .first = count_of(map, "first"),
        .last = count_of(map, "last"),
        .recorded = count_of(map, "recorded"),
        .pause = isfinite(pause) ? pause : 0,
        .file = text_or(map, "file", ""),
        .raw = value_is_true(map, "raw"),
        .attached = value_is_true(map, "attached"),
        .waits_for = text_or(map, "waits_for", ""),
        .notes = texts_of(arena, map, "notes"),
        .cause = text_or(map, "cause", ""),
        .message = text_or(map, "message", ""),
    };
}

/** Reads a status. False if it is not JSON, or lacks what every format has. */
static bool status_parse(Arena *arena, Str text, ProcessStatus *status) {
    const Value *map = json_value_parse(arena, text);
    *status = (ProcessStatus){
        .host = text_or(map, "host", ""),
        .boot = text_or(map, "boot", ""),
        .role = ROLES[role_index(text_or(map, "role", ""))],
        .pid = count_of(map, "pid"),
        .rank = count_of(map, "rank"),
        .steps = count_of(map, "steps"),
        .world = count_of(map, "world"),
        .helper = count_of(map, "helper"),
        .functions = texts_of(arena, map, "functions"),
        .idle = value_is_true(map, "idle"),
        .problem = text_or(map, "problem", NULL),
        .answer = read_answer(arena, value_get(map, "capture")),
    };
    if (status->rank == NO_NUMBER) {
        status->rank = 0; // A process that no launcher gave a rank is on its own.
    }
    bool lacks_next = status->answer.state == STATE_READY && status->answer.next == NO_NUMBER;
    return count_of(map, "format") >= 1 && status->pid != NO_NUMBER && status->steps != NO_NUMBER &&
           !lacks_next;
}

static bool is_this_machine(const char *boot) {
    static char own[64];
    if (!own[0]) {
        AUTO_FD fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
        if (fd < 0 || read(fd, own, sizeof own - 1) <= 0) {
            return false;
        }
    }
    return str_equal(str_trim(str(own)), str(boot));
}

typedef enum { LOCK_HELD, LOCK_FREE, LOCK_MISSING, LOCK_UNKNOWN } LockState;

static LockState test_lock(int folder, pid_t *holder) {
    AUTO_FD fd = entry_open_file(folder, "lock", O_RDONLY);
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fd < 0 || fcntl(fd, F_GETLK, &whole) != 0) {
        return errno == ENOENT ? LOCK_MISSING : LOCK_UNKNOWN;
    }
    *holder = whole.l_pid;
    return whole.l_type == F_UNLCK ? LOCK_FREE : LOCK_HELD;
}

/** Returns why the status cannot be read, or NULL. */
static const char *read_status(Process *process, int folder) {
    AUTO_FD fd = entry_open_file(folder, "status.json", O_RDONLY);
    if (fd < 0) {
        return errno == EINVAL || errno == ELOOP ? "it is not a plain file" : strerror(errno);
    }
    AUTO_ARENA arena = {0};
    Str text;
    ProcessStatus status;
    if (!fd_read_all(&arena, fd, LARGEST_STATUS, &text)) {
        return strerror(errno);
    }
    if (!status_parse(&arena, text, &status)) {
        return "it is damaged";
    }
    arena_free(&process->status_arena);
    arena_adopt(&process->status_arena, &arena);
    process->status = status;
    process->has_status = true;
    return NULL;
}

/** For a process whose lock proves nothing: whether it has written its status lately. */
static bool has_recent_status(const Process *process, int folder) {
    struct stat info;
    if (fstatat(folder, "status.json", &info, AT_SYMLINK_NOFOLLOW) != 0 &&
        fstat(folder, &info) != 0) {
        return false;
    }
    bool is_writing = process->status.answer.state == STATE_WRITING;
    return info.st_mtime >
           time(NULL) - (is_writing ? LONGEST_WRITING_SECONDS : SILENT_SECONDS_UNTIL_DEAD);
}

static void process_refresh(Process *process, const ControlFolder *control) {
    AUTO_FD folder = entry_open_folder(control->fd, process->folder);
    if (folder < 0) {
        process->alive = errno != ENOENT && errno != ENOTDIR && errno != ELOOP;
        process->gone_reason = GONE_UNREGISTERED;
        process->lacks_lock = false;
        process->status_error = strerror(errno);
        return;
    }
    // The lock comes first, so that the status of a process found dead is its last.
    pid_t holder = 0;
    LockState lock = test_lock(folder, &holder);
    process->status_error = read_status(process, folder);
    process->lacks_lock = lock == LOCK_MISSING;
    if (lock == LOCK_HELD) {
        bool is_local = holder > 0 && process->has_status && is_this_machine(process->status.boot);
        process->local_pid = is_local ? holder : 0;
        process->alive = true;
    } else if (lock == LOCK_FREE && process->has_status && is_this_machine(process->status.boot)) {
        process->alive = false;
        process->gone_reason = GONE_DIED;
    } else {
        process->alive = has_recent_status(process, folder);
        process->gone_reason = GONE_SILENT;
    }
}

static bool has_registered_again(const Processes *processes, const Process *process) {
    const ProcessStatus *old = &process->status;
    VEC_EACH (other, processes->all) {
        const ProcessStatus *new = &(*other)->status;
        if (process->has_status && (*other)->has_status && !(*other)->lacks_lock &&
            new->pid == old->pid && same(new->host, old->host) && same(new->boot, old->boot) &&
            (*other)->alive) {
            return true;
        }
    }
    return false;
}

static void add_if_new(Processes *processes, const char *name) {
    if (!str_starts(str(name), FOLDER_PREFIX) || !entry_name_is_plain(name) ||
        map_has(&processes->folders, str(name))) {
        return;
    }
    Process *process = NEW(processes->arena, Process);
    process->folder = str_copy(processes->arena, str(name));
    process->id = process->folder + strlen(FOLDER_PREFIX);
    map_add(&processes->folders, str(process->folder));
    VEC_PUSH(processes->arena, processes->all, process);
}

bool processes_refresh(Processes *processes, const ControlFolder *control, Error *error) {
    if (control->fd < 0) {
        return true;
    }
    AUTO_ARENA scratch = {0};
    Strings names;
    if (!entry_list(&scratch, control->fd, &names)) {
        return FAIL_ERRNO(error, "read the control folder", control->path);
    }
    processes->folders.arena = processes->arena;
    VEC_EACH (name, names) {
        add_if_new(processes, *name);
    }
    if (processes->all.count > MOST_PROCESSES) {
        return FAIL_IN(error, control->path, "remove the folders of processes that have ended",
                       "the control folder has more than %d processes", MOST_PROCESSES);
    }
    VEC_EACH (process, processes->all) {
        process_refresh(*process, control);
    }
    VEC_EACH (process, processes->all) {
        if ((*process)->lacks_lock && has_registered_again(processes, *process)) {
            (*process)->alive = false;
            (*process)->gone_reason = GONE_UNREGISTERED;
        }
    }
    return true;
}

static bool is_unreadable(const Process *process) {
    return process->alive && !process->has_status;
}

static bool are_all_registered(const Processes *processes) {
    VEC_EACH (process, processes->all) {
        if (is_unreadable(*process) || ((*process)->alive && (*process)->lacks_lock)) {
            return false;
        }
    }
    return true;
}

bool processes_find(Processes *processes, const ControlFolder *control, Error *error) {
    for (int waited = 0; processes_refresh(processes, control, error);
         waited += REGISTERING_POLL_MS) {
        if (waited >= REGISTERING_MS || are_all_registered(processes)) {
            return true;
        }
        clock_sleep_ms(REGISTERING_POLL_MS);
    }
    return false;
}

void processes_free(Processes *processes) {
    VEC_EACH (process, processes->all) {
        arena_free(&(*process)->status_arena);
    }
}

bool process_is_live(const Process *process) {
    return process->alive && process->has_status;
}

/** How many are live. */
static size_t processes_count_live(const Processes *processes) {
    size_t count = 0;
    VEC_EACH (process, processes->all) {
        count += process_is_live(*process);
    }
    return count;
}

Strings processes_describe_unreadable(Arena *arena, const Processes *processes,
                                      const ControlFolder *control) {
    Strings warnings = {0};
    VEC_EACH (process, processes->all) {
        if (is_unreadable(*process)) {
            VEC_PUSH(arena, warnings,
                     format(arena,
                            "a process is left out, since %s/%s/status.json cannot be read: %s",
                            control->path, (*process)->folder, (*process)->status_error));
        }
    }
    return warnings;
}

bool process_check_version(const Process *process, Error *error) {
    AUTO_ARENA arena = {0};
    int64_t version = process->status.helper;
    return version == HELPER_VERSION ||
           FAIL(error, "patch the server again with this patch-executor, and restart it",
                "%s was patched by %s version of patch-executor", process_describe(&arena, process),
                version < HELPER_VERSION ? "an earlier" : "a later");
}

bool status_is_worker(const ProcessStatus *status) {
    return same(status->role, "worker");
}

int status_compare(const ProcessStatus *a, const ProcessStatus *b) {
    if (!same(a->role, b->role)) {
        return COMPARE(role_index(a->role), role_index(b->role));
    }
    if (a->rank != b->rank) {
        return COMPARE(a->rank, b->rank);
    }
    return same(a->host, b->host) ? COMPARE(a->pid, b->pid) : strcmp(a->host, b->host);
}

const char *process_describe(Arena *arena, const Process *process) {
    const ProcessStatus *status = &process->status;
    const char *name = same(status->role, "scheduler") ? "the scheduler" : "the front end";
    if (status_is_worker(status)) {
        name = format(arena, "rank %lld", (long long)status->rank);
    }
    return format(arena, "%s (pid %lld on %.64s)", name, (long long)status->pid, status->host);
}

static const char *default_folder(Arena *arena, uid_t user) {
    return format(arena, DEFAULT_PARENT "/" DEFAULT_PREFIX "%u", user);
}

static bool has_live_process(const ControlFolder *control) {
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

static bool locate(Arena *arena, const char *given, ControlFolder *control, Error *error) {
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

bool control_locate(Arena *arena, const char *given, ControlFolder *control, Error *error) {
    if (!locate(arena, given, control, error)) {
        return false;
    }
    if (control->fd >= 0) {
        return true;
    }
    clock_sleep_ms(REGISTERING_MS); // A running server recreates a folder that was deleted.
    return locate(arena, given, control, error);
}
