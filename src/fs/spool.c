#include "fs/spool.h"

#include "fs/file.h"
#include "fs/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/** The mode that a file at `path` has, or that a new one would get. */
static mode_t mode_for(const char *path, mode_t denied) {
    struct stat old;
    if (stat(path, &old) == 0) {
        return old.st_mode & ACCESSPERMS;
    }
    mode_t mask = umask(0);
    umask(mask);
    return DEFFILEMODE & ~mask & ~denied;
}

static int open_target(Arena *arena, Spool *spool, mode_t denied) {
    struct stat old;
    if (path_is_descriptor(spool->path) ||
        (stat(spool->path, &old) == 0 && !S_ISREG(old.st_mode))) {
        return open(spool->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    }
    char *name = format(arena, "%s/.patch-executor.XXXXXX", path_folder(arena, spool->path));
    int fd = mkostemp(name, O_CLOEXEC);
    if (fd >= 0) {
        spool->temporary = name;
        // Where modes cannot be set, it stays private.
        fchmod(fd, mode_for(spool->path, denied));
    }
    return fd;
}

bool spool_open(Arena *arena, const char *path, mode_t denied, Spool *spool, Error *error) {
    bool is_output = same(path, "-");
    *spool = (Spool){.path = is_output ? path : path_resolve(arena, NULL, path, error)};
    if (!spool->path) {
        return false;
    }
    spool->fd = is_output ? dup(STDOUT_FILENO) : open_target(arena, spool, denied);
    // zlib closes its own descriptor, and ours is still needed then, to sync.
    int copy = spool->fd < 0 ? -1 : dup(spool->fd);
    if (copy < 0) {
        error_from_errno(error, "create the file", path);
        spool_abandon(spool);
        return false;
    }
    spool->file = allocated(gzdopen(copy, str_ends(str(path), ".gz") ? "wb" : "wbT"));
    return true;
}

void spool_write(Spool *spool, Str bytes) {
    if (!spool->error_number && gzfwrite(bytes.data, 1, bytes.len, spool->file) != bytes.len) {
        spool->error_number = errno ? errno : EIO;
    }
}

bool spool_finish(Spool *spool, Error *error) {
    bool ok = gzclose(spool->file) == Z_OK && !spool->error_number;
    spool->file = NULL;
    if (ok && spool->temporary) {
        ok = fsync(spool->fd) == 0 && rename(spool->temporary, spool->path) == 0;
    }
    if (ok) {
        spool->temporary = NULL;
    } else {
        errno = spool->error_number ? spool->error_number : errno;
        error_from_errno(error, "write the file", spool->path);
    }
    spool_abandon(spool);
    return ok;
}

void spool_abandon(Spool *spool) {
    if (spool->file) {
        gzclose(spool->file);
    }
    if (spool->temporary) {
        unlink(spool->temporary);
    }
    fd_close(&spool->fd);
    *spool = (Spool){.fd = -1};
}
