/*
 * A trace moves in two stages, so that it survives a failure at any point:
 *
 *   CONTROL/process-ID/REQUEST/trace.json   as the server wrote it
 *   CONTROL/kept-NAME.pt.trace.json         renamed at once, so that it outlasts the process
 *   OUTPUT/NAME.pt.trace.json.gz            compressed and checked, once the attempt is over
 */
#include "capture/collect.h"

#include "capture/control.h"
#include "fs/file.h"
#include "fs/path.h"
#include "trace/analyse/check.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#define KEPT_PREFIX "kept-"

enum { MOST_NAME_COLLISIONS = 1000, SECONDS_TO_MAKE_A_FOLDER = 60, CHUNK_SIZE = 256 << 10 };

static const char *make_file_stem(Arena *arena, const ProcessStatus *status, bool is_watch) {
    char when[32];
    time_t now = time(NULL);
    strftime(when, sizeof when, "%Y%m%dT%H%M%SZ", gmtime(&now));
    char *host = format(arena, "%.64s", status->host);
    for (char *at = host; *at; at++) {
        if (!isalnum((unsigned char)*at) && *at != '-') {
            *at = '_';
        }
    }
    // The rank precedes the host, whose name may hold "rank" too: readers take the first.
    const char *who = status_is_worker(status) ? format(arena, "rank-%lld", (long long)status->rank)
                                               : status->role;
    return format(arena, "%s%s-%s-%s-pid-%lld", when, is_watch ? "-watch" : "", who, host,
                  (long long)status->pid);
}

/** Renames to STEM SUFFIX, or else STEM_2 SUFFIX and so on. Gives that name, or NULL and `errno`.
 */
static const char *rename_to_free_name(Arena *arena, int folder, const char *name, int new_folder,
                                       const char *stem, const char *suffix) {
    for (int count = 1; count <= MOST_NAME_COLLISIONS; count++) {
        const char *number = count == 1 ? "" : format(arena, "_%d", count);
        const char *new_name = format(arena, "%s%s%s", stem, number, suffix);
        if (entry_rename(folder, name, new_folder, new_name)) {
            return new_name;
        }
        if (errno != EEXIST) {
            break;
        }
    }
    return NULL;
}

/** Renames a result to kept-NAME. On failure, `errno` tells whether there was such a result. */
static bool keep_result(Arena *arena, const ControlFolder *control, const Process *process,
                        const Answer *answer, bool is_watch, KeptResult *kept, Error *error) {
    const char *who = process_describe(arena, process);
    const char *help = "look at that server's log, and try again";
    if (!entry_name_is_plain(answer->id) || !entry_name_is_plain(answer->file)) {
        errno = EINVAL;
        return FAIL(error, help, "%s names its result '%s', which is not a plain file name", who,
                    answer->file);
    }
    const char *path =
        format(arena, "%s/%s/%s/%s", control->path, process->folder, answer->id, answer->file);
    AUTO_FD home = entry_open_folder(control->fd, process->folder);
    AUTO_FD folder = home < 0 ? -1 : entry_open_folder(home, answer->id);
    struct stat info;
    if (folder < 0 || fstatat(folder, answer->file, &info, AT_SYMLINK_NOFOLLOW) != 0) {
        error_from_errno(error, format(arena, "find the result of %s", who), path);
        error_help(error, "%s", help);
        return false;
    }
    if (answer->raw ? !S_ISDIR(info.st_mode) : !S_ISREG(info.st_mode)) {
        errno = EINVAL;
        return FAIL_IN(error, path, help, "the result of %s is not a %s", who,
                       answer->raw ? "folder" : "plain file");
    }
    *kept =
        (KeptResult){.stem = make_file_stem(arena, &process->status, is_watch), .raw = answer->raw};
    // A backend may know its raw data by the end of the folder's name.
    kept->suffix = answer->raw ? format(arena, "-%s", answer->file) : ".pt.trace.json";
    const char *stem = format(arena, KEPT_PREFIX "%s", kept->stem);
    kept->name = rename_to_free_name(arena, folder, answer->file, control->fd, stem, kept->suffix);
    if (!kept->name) {
        error_from_errno(error, format(arena, "move the result of %s", who), path);
        error_help(error, "copy it from there yourself");
        return false;
    }
    unlinkat(home, answer->id, AT_REMOVEDIR);
    return true;
}

bool kept_take(Arena *arena, const ControlFolder *control, const Process *process, bool is_watch,
               KeptResult *kept, Error *error) {
    return keep_result(arena, control, process, &process->status.answer, is_watch, kept, error);
}

/** Keeps what a process wrote for earlier captures. False if some of it is still in its folder. */
static bool keep_leftovers(Arena *arena, const ControlFolder *control, const Process *process,
                           Strings *notes) {
    AUTO_FD home = entry_open_folder(control->fd, process->folder);
    Strings names;
    if (!process->has_status || home < 0 || !entry_list(arena, home, &names)) {
        return true;
    }
    const Answer *latest = &process->status.answer;
    bool all_kept = true;
    VEC_EACH (name, names) {
        // The status tells only of the latest request. A trace of an earlier one is complete.
        Answer earlier = {.id = *name, .state = STATE_DONE, .file = "trace.json"};
        const Answer *answer = same(*name, latest->id) ? latest : &earlier;
        KeptResult kept;
        Error error;
        if (answer->state != STATE_DONE ||
            keep_result(arena, control, process, answer, false, &kept, &error)) {
            continue;
        }
        bool is_no_result = errno == ENOENT || errno == EINVAL || errno == ENOTDIR;
        if (!is_no_result) {
            VEC_PUSH(arena, *notes, format(arena, "%s: %s", error.file, error.message));
            all_kept = false;
        }
    }
    return all_kept;
}

/** Whether this is the folder of a process that died while it was making it. */
static bool is_abandoned(const ControlFolder *control, const char *name) {
    struct stat info;
    return str_starts(str(name), ".new-") &&
           fstatat(control->fd, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
           info.st_mtime < time(NULL) - SECONDS_TO_MAKE_A_FOLDER;
}

void kept_tidy(Arena *arena, const ControlFolder *control, const Processes *processes,
               Strings *notes) {
    // What cannot be removed or listed does no harm, and the next capture tries again.
    VEC_EACH (process, processes->all) {
        // One that is silent and has lost its lock may only be stopped.
        bool may_live =
            (*process)->alive || ((*process)->gone_reason == GONE_SILENT && (*process)->lacks_lock);
        if (keep_leftovers(arena, control, *process, notes) && !may_live) {
            entry_remove(control->fd, (*process)->folder);
        }
    }
    Strings names;
    entry_list(arena, control->fd, &names);
    VEC_EACH (name, names) {
        if (str_starts(str(*name), KEPT_PREFIX)) {
            VEC_PUSH(arena, *notes,
                     format(arena, "an earlier capture left %s/%s; move it or delete it",
                            control->path, *name));
        } else if (is_abandoned(control, *name)) {
            entry_remove(control->fd, *name);
        }
    }
}

/** A hidden name, which `trace check` passes over. Containers can share a pid, hence the time. */
static const char *temporary_name(Arena *arena) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return format(arena, ".capture-%d-%ld.partial", getpid(), now.tv_nsec);
}

static int create_file(const OutputFolder *output, const char *name) {
    return openat(output->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static bool make_folders(Arena *arena, const char *path) {
    if (mkdir(path, 0777) == 0 || errno == EEXIST) {
        return true;
    }
    return errno == ENOENT && make_folders(arena, path_folder(arena, path)) &&
           mkdir(path, 0777) == 0;
}

static bool can_write(Arena *arena, const OutputFolder *output) {
    const char *name = temporary_name(arena);
    AUTO_FD probe = create_file(output, name);
    if (probe < 0) {
        return false;
    }
    unlinkat(output->fd, name, 0);
    return fd_write_all(probe, str("\n"));
}

bool output_open(Arena *arena, OutputFolder *output, Error *error) {
    output->path = path_resolve(arena, NULL, output->options->output, error);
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

/** Stops after `size` bytes, so that a file that goes on growing cannot keep us for ever. */
static bool compress_stream(gzFile stream, int source, size_t size, const OutputFolder *output) {
    AUTO_ARENA arena = {0};
    char *chunk = arena_reserve(&arena, CHUNK_SIZE);
    for (size_t done = 0; done < size;) {
        output->options->callbacks.show_progress(
            format(&arena, "compressing: %zu of %zu MB", done / 1000000, size / 1000000));
        if (output->options->callbacks.interruptions() > 1) {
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

static bool compress_to(int source, const OutputFolder *output, const char *name) {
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
    if (!compress_stream(stream, source, (size_t)info.st_size, output)) {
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

/** Gives an entry its final name in the output. Returns its path, or NULL with `errno`. */
static const char *rename_into_output(Arena *arena, int folder, const char *name,
                                      const KeptResult *kept, const OutputFolder *output) {
    const char *suffix = kept->raw ? kept->suffix : format(arena, "%s.gz", kept->suffix);
    const char *new_name = rename_to_free_name(arena, folder, name, output->fd, kept->stem, suffix);
    return new_name ? path_join(arena, output->path, new_name) : NULL;
}

/** Writes the result into the output, as `temporary`. */
static bool copy_to_output(Arena *arena, const ControlFolder *control, const KeptResult *kept,
                           const OutputFolder *output, const char *temporary, TraceSummary *summary,
                           Error *error) {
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
    output->options->callbacks.show_progress("checking the trace");
    return check_trace(arena, path_join(arena, output->path, temporary), summary, error);
}

bool collect_result(Arena *arena, const ControlFolder *control, const KeptResult *kept,
                    const OutputFolder *output, const char **path, TraceFacts *facts,
                    Error *error) {
    // On one file system, a raw folder need not be copied.
    *path = kept->raw ? rename_into_output(arena, control->fd, kept->name, kept, output) : NULL;
    if (*path) {
        return true;
    }
    const char *temporary = temporary_name(arena);
    TraceSummary summary = {.facts = *facts};
    if (copy_to_output(arena, control, kept, output, temporary, &summary, error)) {
        *facts = summary.facts;
        *path = rename_into_output(arena, output->fd, temporary, kept, output);
        if (*path) {
            entry_remove(control->fd, kept->name); // If it stays, the next capture says so.
            bool needs_frames = output->options->stacks && !output->options->watch && !kept->raw;
            return summary.frames || !needs_frames ||
                   FAIL_IN(error, *path,
                           "a note on the trace may say why; use --no-stacks if you need none",
                           "the trace has no Python frames, though stacks were asked for");
        }
        error_from_errno(error, "name the trace", output->path);
    }
    entry_remove(output->fd, temporary);
    error_help(error, "what the server wrote is still at %s; move it or delete it",
               path_join(arena, control->path, kept->name));
    return false;
}
