#include "fs/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READER_PATIENCE_MS = 1000 };

void fd_close(int *fd) {
    int saved = errno;
    if (*fd >= 0) {
        close(*fd);
    }
    *fd = -1;
    errno = saved;
}

bool fd_lock(int fd, int operation, int patience_ms) {
    for (int waited_ms = 0; flock(fd, operation | LOCK_NB) != 0; waited_ms++) {
        if (errno != EWOULDBLOCK) {
            return true; // This file system has no locks, so nobody holds one.
        }
        if (waited_ms == patience_ms) {
            return false;
        }
        usleep(1000);
    }
    return true;
}

bool fd_read_all(Arena *arena, int fd, size_t limit, Str *content) {
    struct stat status;
    size_t expected = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
    Buffer buffer = {.arena = arena};
    buffer_expect(&buffer, expected <= limit ? expected + 1 : 0);
    while (expected <= limit && buffer.len <= limit) {
        buffer_reserve(&buffer, 1);
        ssize_t got = read(fd, buffer.data + buffer.len, buffer.capacity - buffer.len - 1);
        if (got == 0) {
            *content = buffer_str(&buffer);
            return true;
        }
        if (got < 0 && errno != EINTR) {
            return false;
        }
        buffer.len += got > 0 ? (size_t)got : 0;
    }
    errno = EFBIG;
    return false;
}

bool fd_write_all(int fd, Str content) {
    while (content.len) {
        ssize_t written = write(fd, content.data, content.len);
        if (written < 0 && errno != EINTR) {
            return false;
        }
        content = str_from(content, written > 0 ? (size_t)written : 0);
    }
    return true;
}

bool file_read(Arena *arena, const char *path, size_t limit, Str *content, Error *error) {
    bool standard = same(path, "-");
    const char *name = standard ? "<stdin>" : path;
    AUTO_FD fd = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) {
        return FAIL_ERRNO(error, "open the file", name);
    }
    // Another run may be writing through to it. If the lock is someone else's, read all the same.
    if (!standard) {
        fd_lock(fd, LOCK_SH, READER_PATIENCE_MS);
    }
    if (fd_read_all(arena, fd, limit, content)) {
        return true;
    }
    return errno == EFBIG ? FAIL_IN(error, name, "check that this is the right file",
                                    "the file is larger than %zu MiB", limit >> 20)
                          : FAIL_ERRNO(error, "read the file", name);
}

bool file_holds(const char *path, Str content) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (size_t)status.st_size != content.len) {
        return false;
    }
    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    char chunk[32 * 1024];
    ssize_t got = -1;
    while (fd >= 0 && (got = read(fd, chunk, sizeof chunk)) > 0) {
        if ((size_t)got > content.len || memcmp(chunk, content.data, (size_t)got) != 0) {
            return false;
        }
        content = str_from(content, (size_t)got);
    }
    return got == 0 && content.len == 0;
}
