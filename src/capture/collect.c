#include "capture/collect.h"

#include "capture/entry.h"
#include "fs/file.h"
#include "fs/path.h"
#include "trace/analyse/check.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

enum { CHUNK_SIZE = 256 << 10, MOST_NAMESAKES = 1000 };

/** A hidden name, which `trace check` passes over. Containers can share a pid, hence the time. */
static const char *temporary_name(Arena *arena) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return format(arena, ".capture-%d-%ld.partial", getpid(), now.tv_nsec);
}

static int create_file(const Output *output, const char *name) {
    return openat(output->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static bool make_folders(Arena *arena, const char *path) {
    if (mkdir(path, 0777) == 0 || errno == EEXIST) {
        return true;
    }
    return errno == ENOENT && make_folders(arena, path_folder(arena, path)) &&
           mkdir(path, 0777) == 0;
}

static bool can_write(Arena *arena, const Output *output) {
    const char *name = temporary_name(arena);
    AUTO_FD probe = create_file(output, name);
    if (probe < 0) {
        return false;
    }
    unlinkat(output->fd, name, 0);
    return fd_write_all(probe, str("\n"));
}

bool output_open(Arena *arena, const char *path, Output *output, Error *error) {
    output->path = path_resolve(arena, NULL, path, error);
    if (!output->path) {
        return false;
    }
    if (make_folders(arena, output->path)) {
        output->fd = open(output->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (output->fd >= 0 && can_write(arena, output)) {
            return true;
        }
    }
    error_from_errno(error, "write to the output folder", output->path);
    error_help(error, "give --output a folder that you can write, and that has room");
    return false;
}

/** Feeds `size` bytes to the stream: a file that goes on growing cannot keep us for ever. */
static bool feed(gzFile stream, int source, size_t size, const Output *output) {
    AUTO_ARENA arena = {0};
    char *chunk = arena_reserve(&arena, CHUNK_SIZE);
    for (size_t done = 0; done < size;) {
        output->watcher.show_progress(
            format(&arena, "compressing: %zu of %zu MB", done / 1000000, size / 1000000));
        if (output->watcher.interruptions() > 1) {
            errno = ECANCELED;
            return false;
        }
        ssize_t len = read(source, chunk, CHUNK_SIZE);
        if (len <= 0) {
            return len == 0;
        }
        if (gzwrite(stream, chunk, (unsigned)len) != len) {
            return false;
        }
        done += (size_t)len;
    }
    return true;
}

static bool compress_to(int source, const Output *output, const char *name) {
    struct stat info;
    AUTO_FD target = create_file(output, name);
    if (target < 0 || fstat(source, &info) != 0) {
        return false;
    }
    int for_stream = dup(target); // gzclose closes this one, and we have yet to sync.
    if (for_stream < 0) {
        return false;
    }
    gzFile stream = allocated(gzdopen(for_stream, "wb1"));
    gzbuffer(stream, CHUNK_SIZE);
    if (!feed(stream, source, (size_t)info.st_size, output)) {
        int cause = errno;
        gzclose(stream);
        errno = cause;
        return false;
    }
    return gzclose(stream) == Z_OK && fsync(target) == 0;
}

/** Reads a trace as `trace check` does. Fails unless it is whole. */
static bool check_trace(Arena *arena, const char *path, TraceSummary *summary, Error *error) {
    TraceCheck check = check_file(arena, path, NULL);
    *summary = check.summary;
    return check.whole || FAIL(error, "", "%s", check.error.message);
}

/** Gives an entry its lasting name in the output. Returns its path, or NULL with `errno`. */
static const char *place(Arena *arena, int folder, const char *name, const Kept *kept,
                         const Output *output) {
    for (int count = 1; count <= MOST_NAMESAKES; count++) {
        const char *mark = count == 1 ? "" : format(arena, "_%d", count);
        const char *lasting =
            format(arena, "%s%s%s%s", kept->stem, mark, kept->suffix, kept->raw ? "" : ".gz");
        if (entry_rename(folder, name, output->fd, lasting)) {
            return path_join(arena, output->path, lasting);
        }
        if (errno != EEXIST) {
            break;
        }
    }
    return NULL;
}

/** Writes the result into the output, as `temporary`. */
static bool stage(Arena *arena, const Control *control, const Kept *kept, const Output *output,
                  const char *temporary, TraceSummary *summary, Error *error) {
    if (kept->raw) {
        return entry_copy(control->fd, kept->name, output->fd, temporary) ||
               FAIL_ERRNO(error, "copy the raw data", output->path);
    }
    AUTO_FD source = entry_open_file(control->fd, kept->name, O_RDONLY);
    if (source < 0) {
        return FAIL_ERRNO(error, "read the trace", control->path);
    }
    if (!compress_to(source, output, temporary)) {
        return FAIL_ERRNO(error, "write the trace", output->path);
    }
    output->watcher.show_progress("checking the trace");
    return check_trace(arena, path_join(arena, output->path, temporary), summary, error);
}

bool collect(Arena *arena, const Control *control, const Kept *kept, const Output *output,
             const char **path, TraceFacts *facts, Error *error) {
    // On one file system, a raw folder need not be copied.
    *path = kept->raw ? place(arena, control->fd, kept->name, kept, output) : NULL;
    if (*path) {
        return true;
    }
    const char *temporary = temporary_name(arena);
    TraceSummary summary = {.facts = *facts};
    if (stage(arena, control, kept, output, temporary, &summary, error)) {
        *facts = summary.facts;
        *path = place(arena, output->fd, temporary, kept, output);
        if (*path) {
            entry_remove(control->fd, kept->name); // If it stays, the next capture says so.
            return kept->raw || summary.frames || !output->needs_frames ||
                   FAIL_IN(error, *path, "capture again, or use --no-stacks if you need none",
                           "the trace has no Python frames, though stacks were asked for");
        }
        error_from_errno(error, "name the trace", output->path);
    }
    entry_remove(output->fd, temporary);
    error_help(error, "what the server wrote is still at %s; move it or delete it",
               path_join(arena, control->path, kept->name));
    return false;
}
