#include "patch/git/index_lock.h"

#include "fs/file.h"
#include "fs/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_MS = 2000, RETRY_MS = 5, LARGEST_INDEX = 1 << 30 };

bool fail_locked(const char *path, Error *error) {
    return FAIL_IN(error, path, "wait for the other git command; if none runs, remove this file",
                   "the repository is locked");
}

static int create_new(const char *path) {
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static bool try_lock(IndexLock *lock, const char *path) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &lock->signals);
    AUTO_FD fd = create_new(path);
    if (fd < 0) {
        sigprocmask(SIG_SETMASK, &lock->signals, NULL);
        return false;
    }
    lock->held = path;
    return true;
}

static bool copy_index(Arena *arena, const IndexLock *lock, Error *error) {
    // A run that was killed may have left these.
    unlink(lock->copy);
    unlink(format(arena, "%s.lock", lock->copy));

    AUTO_FD from = open(lock->index, O_RDONLY | O_CLOEXEC);
    if (from < 0 && errno == ENOENT) {
        return true; // Nothing was ever staged.
    }
    struct stat status;
    Str content;
    if (from < 0 || fstat(from, &status) != 0 ||
        !fd_read_all(arena, from, LARGEST_INDEX, &content)) {
        return FAIL_ERRNO(error, "read the repository's index", lock->index);
    }
    // The index's own time tells which of its entries are too recent to be trusted.
    const struct timespec times[] = {status.st_atim, status.st_mtim};
    AUTO_FD to = create_new(lock->copy);
    return (to >= 0 && fd_write_all(to, content) && futimens(to, times) == 0) ||
           FAIL_ERRNO(error, "write to the repository", lock->copy);
}

bool index_lock_take(Arena *arena, const char *git_folder, IndexLock *lock, Error *error) {
    *lock = (IndexLock){.index = path_join(arena, git_folder, "index"),
                        .copy = path_join(arena, git_folder, "index.patch-executor")};
    const char *path = path_join(arena, git_folder, "index.lock");
    for (int waited_ms = 0; !try_lock(lock, path); waited_ms += RETRY_MS) {
        if (errno != EEXIST) {
            return FAIL_ERRNO(error, "write to the repository", git_folder);
        }
        if (waited_ms >= PATIENCE_MS) {
            return fail_locked(path, error);
        }
        usleep(RETRY_MS * 1000);
    }
    return copy_index(arena, lock, error);
}

bool index_lock_publish(const IndexLock *lock, Error *error) {
    return rename(lock->copy, lock->index) == 0 ||
           FAIL_ERRNO(error, "write the index", lock->index);
}

void index_lock_release(IndexLock *lock) {
    if (lock->held) {
        unlink(lock->copy);
        unlink(lock->held);
        lock->held = NULL;
        sigprocmask(SIG_SETMASK, &lock->signals, NULL);
    }
}
