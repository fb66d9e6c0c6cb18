/*
 * Writing goes in four passes over all the files, so that most failures leave every one as it was:
 *
 *   1. Stage: choose how to write each, and put its content in a synced temporary file beside it.
 *   2. Remove the bytecode that would hide the new content.
 *   3. Put each in place, by a rename, which is all or nothing. A file that cannot be replaced,
 *      such as a mount, is overwritten under a lock instead, and restored if that fails.
 *   4. Write to the streams, which cannot be staged or taken back.
 */
#include "fs/write.h"

#include "fs/file.h"
#include "fs/path.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/** PEP 552: the flags that follow the four bytes of the magic number. */
enum { FLAGS_OFFSET = 4, FLAG_HASH_BASED = 1, FLAG_CHECK_SOURCE = 2 };

/** Whether Python would load this bytecode without looking at its source. */
static bool is_unchecked(const char *path) {
    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    uint8_t header[8];
    if (fd < 0 || read(fd, header, sizeof header) != sizeof header) {
        return false;
    }
    uint8_t flags = header[FLAGS_OFFSET];
    return (flags & FLAG_HASH_BASED) && !(flags & FLAG_CHECK_SOURCE);
}

/**
 * Removes `__pycache__/NAME.*.pyc` for the file `NAME.py`. Fails only if one stays that Python
 * would load without looking at the source. With `only_unchecked`, just those are removed.
 * If `source` is below `root`, which may be NULL, links resolve inside that.
 */
static bool bytecode_remove(const char *root, const char *source, bool only_unchecked,
                            Error *error) {
    AUTO_ARENA arena = {0};
    Str name = str(path_name(source));
    if (!str_ends(name, ".py")) {
        return true;
    }
    name.len -= strlen("py"); // The dot stays, so that a.py does not claim ab.cpython-312.pyc.
    const char *stem = str_copy(&arena, name);
    const char *cache = path_join(&arena, path_folder(&arena, source), "__pycache__");
    const char *inner = root ? path_below(cache, root) : NULL;
    if (inner) {
        cache = path_resolve(&arena, root, inner, error);
        if (!cache) {
            return false;
        }
    }
    Strings cached = path_list(&arena, cache, "*.*.pyc");
    VEC_EACH (entry, cached) {
        if (!str_starts(str(*entry), stem)) {
            continue;
        }
        const char *path = path_join(&arena, cache, *entry);
        bool unchecked = is_unchecked(path);
        if (only_unchecked && !unchecked) {
            continue;
        }
        bool is_gone = unlink(path) == 0 || errno == ENOENT;
        if (!is_gone && unchecked) {
            return FAIL_ERRNO(error, "remove this bytecode, which would hide the edit", path);
        }
    }
    return true;
}

enum { LOCK_TIMEOUT_MS = 10000, LARGEST_OVERWRITTEN = 64 << 20 };

typedef struct {
    Write *write;
    WriteOutcome method; ///< The outcome that it will have, if all goes well.
    bool exists;
    struct stat old;       ///< Only if it exists.
    const char *temporary; ///< NULL unless that file exists.
} Staged;

/** The file that has the old content. Another run may have replaced the link meanwhile. */
static const char *present_file(const Write *write) {
    return write->linked && path_is_link(write->path) ? write->linked : write->path;
}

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
    if (errno == EEXIST) {
        errno = ENOTDIR;
    }
    return FAIL_ERRNO(error, "create the folder", folder);
}

static int open_temporary(Arena *arena, Staged *staged) {
    const char *folder = path_folder(arena, staged->write->path);
    mode_t mode = staged->exists ? 0600 : DEFFILEMODE & ~staged->write->denied;
    for (unsigned attempt = 0;; attempt++) {
        // Processes in different containers can have one id, and share the folder.
        const char *name = format(arena, ".patch-executor.%d.%u.tmp", getpid(), attempt);
        const char *path = path_join(arena, folder, name);
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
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
    if (fstat(fd, &fresh) != 0) {
        return false;
    }
    if (fresh.st_uid == old->st_uid && fresh.st_gid == old->st_gid) {
        return true;
    }
    return fchown(fd, old->st_uid, old->st_gid) == 0;
}

/** Whether `errno` says that the file cannot be replaced, though it may still be overwritten. */
static bool only_replacing_failed(const Staged *staged) {
    return staged->exists && !staged->write->linked &&
           (errno == EBUSY || errno == EACCES || errno == EPERM || errno == EROFS);
}

static bool choose_write_through(Staged *staged, Error *error) {
    const char *path = staged->write->path;
    remove_temporary(staged);
    staged->method = WRITE_THROUGH;
    if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0) {
        return FAIL_ERRNO(error, "write the file", path);
    }
    if (staged->old.st_nlink > 1) {
        return FAIL_IN(
            error, path, "write an override elsewhere with --output, and mount it",
            "the file cannot be replaced, and overwriting it would change its hard links");
    }
    return true;
}

/** On failure `errno` is set. */
static bool fill_temporary(int fd, const Staged *staged) {
    if (!fd_write_all(fd, staged->write->content)) {
        return false;
    }
    // The mode comes last, because writing and changing the owner can clear some of its bits.
    if (staged->exists && fchmod(fd, staged->old.st_mode & ALLPERMS) != 0) {
        return false;
    }
    return fsync(fd) == 0;
}

static bool stage(Arena *arena, Staged *staged, Error *error) {
    const Write *write = staged->write;
    staged->exists = stat(present_file(write), &staged->old) == 0;
    if (staged->exists && S_ISDIR(staged->old.st_mode)) {
        errno = EISDIR;
        return FAIL_ERRNO(error, "write the file", write->path);
    }
    if (path_is_descriptor(write->path) || (staged->exists && !S_ISREG(staged->old.st_mode))) {
        staged->method = WRITE_STREAMED;
        return true;
    }
    if (file_holds(present_file(write), write->content)) {
        staged->method = WRITE_UP_TO_DATE;
        return true;
    }
    if (!make_folders(arena, path_folder(arena, write->path), error)) {
        return false;
    }
    staged->method = WRITE_RENAMED;
    AUTO_FD fd = open_temporary(arena, staged);
    if (fd < 0 || (staged->exists && !write->linked && !copy_owner(fd, &staged->old))) {
        if (only_replacing_failed(staged)) {
            return choose_write_through(staged, error);
        }
        return FAIL_ERRNO(error, "create the file", write->path);
    }
    if (!fill_temporary(fd, staged)) {
        return FAIL_ERRNO(error, "write the file", write->path);
    }
    return true;
}

/** Opens and locks the file that is at `path` now, though others may be replacing it. */
static int open_locked(const char *path, int mode) {
    for (;;) {
        int fd = open(path, mode | O_CLOEXEC);
        if (fd < 0) {
            return -1;
        }
        struct stat opened, named;
        if (!fd_lock(fd, LOCK_EX, LOCK_TIMEOUT_MS) || fstat(fd, &opened) != 0 ||
            stat(path, &named) != 0) {
            fd_close(&fd);
            return -1;
        }
        if (opened.st_ino == named.st_ino) {
            return fd;
        }
        fd_close(&fd); // It was replaced while we waited for the lock.
    }
}

static bool require_unchanged(const Write *write, Error *error) {
    if (!write->replaces) {
        return true;
    }
    // A run like this one may have come first, which is no harm.
    const char *present = present_file(write);
    if (file_holds(present, *write->replaces) || file_holds(present, write->content)) {
        return true;
    }
    return FAIL_IN(error, write->path, "run again", "another process changed the file meanwhile");
}

static bool overwrite(int fd, Str content) {
    if (lseek(fd, 0, SEEK_SET) != 0 || !fd_write_all(fd, content)) {
        return false;
    }
    return ftruncate(fd, (off_t)content.len) == 0 && fsync(fd) == 0;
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
    assert(staged->temporary);
    // Without the lock, two runs with different recipes could both succeed and one edit be lost.
    AUTO_FD lock = write->replaces ? open_locked(present_file(write), O_RDONLY) : -1;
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
    if (only_replacing_failed(staged)) {
        return choose_write_through(staged, error);
    }
    return FAIL_ERRNO(error, "replace the file", write->path);
}

static bool remove_bytecode(const Staged *staged, Error *error) {
    const Write *write = staged->write;
    if (staged->method == WRITE_STREAMED) {
        return true;
    }
    bool only_unchecked = staged->method == WRITE_UP_TO_DATE;
    if (write->alias && !bytecode_remove(write->root, write->alias, only_unchecked, error)) {
        return false;
    }
    return bytecode_remove(write->root, write->path, only_unchecked, error);
}

static bool put_in_place(Staged *staged, Error *error) {
    if (staged->method == WRITE_STREAMED) {
        return true;
    }
    if (staged->method == WRITE_RENAMED && !rename_into_place(staged, error)) {
        return false;
    }
    // Not an `else`: a rename that was refused has just changed the method to this.
    if (staged->method == WRITE_THROUGH && !write_through(staged->write, error)) {
        return false;
    }
    staged->write->outcome = staged->method;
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
    for (size_t i = 0; ok && i < count; i++) {
        ok = put_in_place(&staged[i], error);
    }
    for (size_t i = 0; i < count; i++) {
        remove_temporary(&staged[i]);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    // A FIFO can keep us waiting for ever, so signals must get through again.
    for (size_t i = 0; ok && i < count; i++) {
        if (staged[i].method == WRITE_STREAMED) {
            ok = stream(&writes[i], error);
        }
    }
    return ok;
}
