#include "capture/process.h"

#include "base/clock.h"
#include "capture/entry.h"
#include "fs/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER_PREFIX "process-"

enum {
    LARGEST_STATUS = 256 << 10,
    MOST_PROCESSES = 16384,
    SILENT_SECONDS_UNTIL_DEAD = 60,
    MENDING_POLL_MS = 20,
};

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

static LockState test_lock(int folder) {
    AUTO_FD fd = entry_open_file(folder, "lock", O_RDONLY);
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fd < 0 || fcntl(fd, F_GETLK, &whole) != 0) {
        return errno == ENOENT ? LOCK_MISSING : LOCK_UNKNOWN;
    }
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
    Status status;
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

/** For a process whose lock says nothing: whether it has written its status lately. */
static bool has_spoken_lately(const Process *process, int folder) {
    struct stat info;
    if (fstatat(folder, "status.json", &info, AT_SYMLINK_NOFOLLOW) != 0 &&
        fstat(folder, &info) != 0) {
        return false;
    }
    bool is_writing = process->status.answer.state == STATE_WRITING;
    return info.st_mtime >
           time(NULL) - (is_writing ? LONGEST_WRITING_SECONDS : SILENT_SECONDS_UNTIL_DEAD);
}

static void refresh(Process *process, const Control *control) {
    AUTO_FD folder = entry_open_folder(control->fd, process->folder);
    if (folder < 0) {
        process->alive = errno != ENOENT && errno != ENOTDIR && errno != ELOOP;
        process->fate = FATE_UNREGISTERED;
        process->lacks_lock = false;
        process->damage = strerror(errno);
        return;
    }
    // The lock comes first, so that the status of a process found dead is its last.
    LockState lock = test_lock(folder);
    process->damage = read_status(process, folder);
    process->lacks_lock = lock == LOCK_MISSING;
    if (lock == LOCK_HELD) {
        process->alive = true;
    } else if (lock == LOCK_FREE && process->has_status && is_this_machine(process->status.boot)) {
        process->alive = false;
        process->fate = FATE_DIED;
    } else {
        process->alive = has_spoken_lately(process, folder);
        process->fate = FATE_SILENT;
    }
}

static bool has_registered_again(const Processes *processes, const Process *process) {
    const Status *old = &process->status;
    VEC_EACH (other, processes->all) {
        const Status *new = &(*other)->status;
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

bool processes_refresh(Processes *processes, const Control *control, Error *error) {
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
        refresh(*process, control);
    }
    VEC_EACH (process, processes->all) {
        if ((*process)->lacks_lock && has_registered_again(processes, *process)) {
            (*process)->alive = false;
            (*process)->fate = FATE_UNREGISTERED;
        }
    }
    return true;
}

static bool is_unreadable(const Process *process) {
    return process->alive && !process->has_status;
}

static bool are_all_whole(const Processes *processes) {
    VEC_EACH (process, processes->all) {
        if (is_unreadable(*process) || ((*process)->alive && (*process)->lacks_lock)) {
            return false;
        }
    }
    return true;
}

bool processes_find(Processes *processes, const Control *control, Error *error) {
    for (int waited = 0; processes_refresh(processes, control, error); waited += MENDING_POLL_MS) {
        if (waited >= REGISTERING_MS || are_all_whole(processes)) {
            return true;
        }
        clock_sleep_ms(MENDING_POLL_MS);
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

size_t processes_count_live(const Processes *processes) {
    size_t count = 0;
    VEC_EACH (process, processes->all) {
        count += process_is_live(*process);
    }
    return count;
}

Strings processes_describe_damage(Arena *arena, const Processes *processes,
                                  const Control *control) {
    Strings warnings = {0};
    VEC_EACH (process, processes->all) {
        if (is_unreadable(*process)) {
            VEC_PUSH(arena, warnings,
                     format(arena,
                            "a process is left out, since %s/%s/status.json cannot be read: %s",
                            control->path, (*process)->folder, (*process)->damage));
        }
    }
    return warnings;
}

int status_compare(const Status *a, const Status *b) {
    if (a->rank != b->rank) {
        return COMPARE(a->rank, b->rank);
    }
    return same(a->host, b->host) ? COMPARE(a->pid, b->pid) : strcmp(a->host, b->host);
}

const char *process_describe(Arena *arena, const Process *process) {
    const Status *status = &process->status;
    return format(arena, "rank %lld (pid %lld on %.64s)", (long long)status->rank,
                  (long long)status->pid, status->host);
}
