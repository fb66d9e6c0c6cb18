#include "fs/write.h"

#include "fs/bytecode.h"
#include "fs/file.h"
#include "fs/path.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WRITER_PATIENCE_MS = 10000, LARGEST_OVERWRITTEN = 64 << 20 };

typedef struct {
    Write *write;
    WriteOutcome plan;
    bool exists;
    struct stat old;
    const char *temporary; ///< NULL unless that file exists.
} Staged;

static bool make_folders(Arena *arena, const char *folder, Error *error) {
    if (path_is_folder(folder)) {
        return true;
    }
    if (!same(folder, "/") && !make_folders(arena, path_folder(arena, folder), error)) {
        return false;
    }
    if (mkdir(folder, 0777) == 0 || (errno == EEXIST && path_is_folder(folder))) {
        return true;
    }
    errno = errno == EEXIST ? ENOTDIR : errno;
    return FAIL_ERRNO(error, "create the folder", folder);
}

static int open_temporary(Arena *arena, Staged *staged) {
    const char *folder = path_folder(arena, staged->write->path);
    for (unsigned attempt = 0;; attempt++) {
        // Processes in different containers can have one id, and share the folder.
        const char *name = format(arena, ".patch-executor.%d.%u.tmp", getpid(), attempt);
        const char *path = path_join(arena, folder, name);
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, staged->exists ? 0600 : 0666);
        if (fd >= 0 || errno != EEXIST) {
            staged->temporary = fd >= 0 ? path : NULL;
            return fd;
        }
    }
}

static void remove_temporary(Staged *staged) {
    if (staged->temporary) {
        unlink(staged->temporary);
        staged->temporary = NULL;
    }
}

static bool copy_owner(int fd, const struct stat *old) {
    struct stat fresh;
    return fstat(fd, &fresh) == 0 &&
           ((fresh.st_uid == old->st_uid && fresh.st_gid == old->st_gid) ||
            fchown(fd, old->st_uid, old->st_gid) == 0);
}

/** Whether `errno` says that the file cannot be replaced, though it may still be overwritten. */
static bool only_replacing_failed(const Staged *staged) {
    return staged->exists &&
           (errno == EBUSY || errno == EACCES || errno == EPERM || errno == EROFS);
}

static bool plan_write_through(Staged *staged, Error *error) {
    const char *path = staged->write->path;
    remove_temporary(staged);
    staged->plan = WRITE_THROUGH;
    if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0) {
        return FAIL_ERRNO(error, "write the file", path);
    }
    return staged->old.st_nlink <= 1 ||
           FAIL_IN(error, path, "write an override elsewhere with --output, and mount it",
                   "the file cannot be replaced, and overwriting it would change its hard links");
}

static bool stage(Arena *arena, Staged *staged, Error *error) {
    const Write *write = staged->write;
    staged->exists = stat(write->path, &staged->old) == 0;
    if (staged->exists && S_ISDIR(staged->old.st_mode)) {
        errno = EISDIR;
        return FAIL_ERRNO(error, "write the file", write->path);
    }
    if (path_is_descriptor(write->path) || (staged->exists && !S_ISREG(staged->old.st_mode))) {
        staged->plan = WRITE_STREAMED;
        return true;
    }
    if (file_holds(write->path, write->content)) {
        staged->plan = WRITE_UP_TO_DATE;
        return true;
    }
    if (!make_folders(arena, path_folder(arena, write->path), error)) {
        return false;
    }
    staged->plan = WRITE_RENAMED;
    AUTO_FD fd = open_temporary(arena, staged);
    if (fd < 0 || (staged->exists && !copy_owner(fd, &staged->old))) {
        return only_replacing_failed(staged) ? plan_write_through(staged, error)
                                             : FAIL_ERRNO(error, "create the file", write->path);
    }
    // The mode comes last, because writing and changing the owner can clear some of its bits.
    return (fd_write_all(fd, write->content) &&
            (!staged->exists || fchmod(fd, staged->old.st_mode & 07777) == 0) && fsync(fd) == 0) ||
           FAIL_ERRNO(error, "write the file", write->path);
}

/** Opens and locks the file that is at `path` now, though others may be replacing it. */
static int open_locked(const char *path, int mode) {
    for (;;) {
        int fd = open(path, mode | O_CLOEXEC);
        struct stat opened, named;
        bool ok = fd >= 0 && fd_lock(fd, LOCK_EX, WRITER_PATIENCE_MS) && fstat(fd, &opened) == 0 &&
                  stat(path, &named) == 0;
        if (ok && opened.st_ino == named.st_ino) {
            return fd;
        }
        fd_close(&fd);
        if (!ok) {
            return -1;
        }
    }
}

static bool require_unchanged(const Write *write, Error *error) {
    return !write->replaces || file_holds(write->path, *write->replaces) ||
           file_holds(write->path, write->content) ||
           FAIL_IN(error, write->path, "run again", "another process changed the file meanwhile");
}

static bool overwrite(int fd, Str content) {
    return lseek(fd, 0, SEEK_SET) == 0 && fd_write_all(fd, content) &&
           ftruncate(fd, (off_t)content.len) == 0 && fsync(fd) == 0;
}

static bool write_through(const Write *write, Error *error) {
    AUTO_ARENA arena = {0};
    AUTO_FD fd = open_locked(write->path, O_RDWR);
    Str old;
    if (fd < 0 || !fd_read_all(&arena, fd, LARGEST_OVERWRITTEN, &old)) {
        return FAIL_ERRNO(error, "lock and read the file", write->path);
    }
    if (!require_unchanged(write, error)) {
        return false;
    }
    if (str_equal(old, write->content) || overwrite(fd, write->content)) {
        return true;
    }
    error_from_errno(error, "write the file", write->path);
    if (!overwrite(fd, old) && !file_holds(write->path, old)) {
        error_help(error, "the old content could not be put back either: restore the file");
    }
    return false;
}

static bool rename_into_place(Staged *staged, Error *error) {
    const Write *write = staged->write;
    // Without the lock, two runs with different recipes could both succeed and one edit be lost.
    AUTO_FD lock = write->replaces ? open_locked(write->path, O_RDONLY) : -1;
    if (write->replaces && lock < 0) {
        return FAIL_ERRNO(error, "lock the file", write->path);
    }
    if (!require_unchanged(write, error)) {
        return false;
    }
    if (rename(staged->temporary, write->path) == 0) {
        staged->temporary = NULL;
        return true;
    }
    return only_replacing_failed(staged) ? plan_write_through(staged, error)
                                         : FAIL_ERRNO(error, "replace the file", write->path);
}

static bool remove_bytecode(const Staged *staged, Error *error) {
    const Write *write = staged->write;
    bool untouched = staged->plan == WRITE_UP_TO_DATE;
    return staged->plan == WRITE_STREAMED ||
           (bytecode_remove(write->root, write->path, untouched, error) &&
            (!write->alias || bytecode_remove(write->root, write->alias, untouched, error)));
}

static bool put_in_place(Staged *staged, Error *error) {
    if ((staged->plan == WRITE_RENAMED && !rename_into_place(staged, error)) ||
        (staged->plan == WRITE_THROUGH && !write_through(staged->write, error))) {
        return false;
    }
    staged->write->outcome = staged->plan == WRITE_STREAMED ? WRITE_NOT_DONE : staged->plan;
    return true;
}

static bool stream(Write *write, Error *error) {
    AUTO_FD fd = open(write->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 || !fd_write_all(fd, write->content)) {
        return FAIL_ERRNO(error, "write", write->path);
    }
    write->outcome = WRITE_STREAMED;
    return true;
}

bool write_files(Write *writes, size_t count, Error *error) {
    AUTO_ARENA arena = {0};
    Staged *staged = NEW_ARRAY(&arena, Staged, count);
    // Hold back the signals that can be, until no temporary or half-written file is left.
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        staged[i].write = &writes[i];
        ok = stage(&arena, &staged[i], error);
    }
    for (size_t i = 0; ok && i < count; i++) {
        ok = remove_bytecode(&staged[i], error);
    }
    for (size_t i = 0; i < count; i++) {
        ok = ok && put_in_place(&staged[i], error);
        remove_temporary(&staged[i]);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    // A FIFO can keep us waiting for ever, so signals must get through again.
    for (size_t i = 0; ok && i < count; i++) {
        ok = staged[i].plan != WRITE_STREAMED || stream(&writes[i], error);
    }
    return ok;
}
