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

bool fd_lock(int fd, int operation, int timeout_ms) {
    for (int waited_ms = 0; flock(fd, operation | LOCK_NB) != 0; waited_ms++) {
        if (errno != EWOULDBLOCK) {
            return true; // This file system has no locks, so nobody holds one.
        }
        if (waited_ms == timeout_ms) {
            return false;
        }
        usleep(1000);
    }
    return true;
}

bool fd_read_all(Arena *arena, int fd, size_t limit, Str *content) {
    struct stat status;
    size_t expected = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
    if (expected > limit) {
        errno = EFBIG;
        return false;
    }
    Buffer buffer = {.arena = arena};
    buffer_expect(&buffer, expected + 1); // With room for the read that finds the end.
    while (buffer.len <= limit) {
        buffer_reserve(&buffer, 1);
        ssize_t got = read(fd, buffer.data + buffer.len, buffer.capacity - buffer.len - 1);
        if (got == 0) {
            *content = buffer_str(&buffer);
            return true;
        }
        if (got > 0) {
            buffer.len += (size_t)got;
        } else if (errno != EINTR) {
            return false;
        }
    }
    errno = EFBIG;
    return false;
}

bool fd_write_all(int fd, Str content) {
    while (content.len) {
        ssize_t written = write(fd, content.data, content.len);
        if (written >= 0) {
            content = str_from(content, (size_t)written);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

bool file_read(Arena *arena, const char *path, size_t limit, Str *content, Error *error) {
    bool is_stdin = same(path, "-");
    const char *name = is_stdin ? "<stdin>" : path;
    AUTO_FD fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) {
        return FAIL_ERRNO(error, "open the file", name);
    }
    // Another run may be writing through to it. If the lock is someone else's, read all the same.
    if (!is_stdin) {
        fd_lock(fd, LOCK_SH, READER_PATIENCE_MS);
    }
    if (fd_read_all(arena, fd, limit, content)) {
        return true;
    }
    if (errno == EFBIG) {
        return FAIL_IN(error, name, "check that this is the right file",
                       "the file is larger than %zu MiB", limit >> 20);
    }
    return FAIL_ERRNO(error, "read the file", name);
}

bool file_holds(const char *path, Str content) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (size_t)status.st_size != content.len) {
        return false;
    }
    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return false;
    }
    char chunk[32 * 1024];
    ssize_t got;
    while ((got = read(fd, chunk, sizeof chunk)) > 0) {
        if ((size_t)got > content.len || memcmp(chunk, content.data, (size_t)got) != 0) {
            return false;
        }
        content = str_from(content, (size_t)got);
    }
    return got == 0 && content.len == 0;
}

mode_t file_denied_modes(const char *const *inputs, size_t count) {
    mode_t denied = 0;
    for (size_t i = 0; i < count; i++) {
        struct stat input;
        int result = same(inputs[i], "-") ? fstat(STDIN_FILENO, &input) : stat(inputs[i], &input);
        if (result == 0 && S_ISREG(input.st_mode)) {
            denied |= ~input.st_mode & (S_IRWXG | S_IRWXO);
        }
    }
    return denied;
}
