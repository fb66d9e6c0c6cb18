#include "capture/kept.h"

#include "capture/entry.h"
#include "fs/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MOST_NAMESAKES = 1000, SECONDS_TO_MAKE_A_FOLDER = 60 };

static const char *make_stem(Arena *arena, const Status *status) {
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
    return format(arena, "%s-rank-%lld-%s-pid-%lld", when, (long long)status->rank, host,
                  (long long)status->pid);
}

static bool rename_to_free_name(Arena *arena, int folder, const char *file, const Control *control,
                                Kept *kept) {
    for (int count = 1; count <= MOST_NAMESAKES; count++) {
        const char *mark = count == 1 ? "" : format(arena, "_%d", count);
        kept->name = format(arena, KEPT_PREFIX "%s%s%s", kept->stem, mark, kept->suffix);
        if (entry_rename(folder, file, control->fd, kept->name)) {
            return true;
        }
        if (errno != EEXIST) {
            break;
        }
    }
    return false;
}

/** On failure, `errno` tells whether there was such a result. */
static bool take(Arena *arena, const Control *control, const Process *process, const Answer *answer,
                 Kept *kept, Error *error) {
    const char *who = process_describe(arena, process);
    const char *help = "look at that server's log, and capture again";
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
    *kept = (Kept){
        .stem = make_stem(arena, &process->status),
        // A backend may know its raw data by the end of the folder's name.
        .suffix = answer->raw ? format(arena, "-%s", answer->file) : ".pt.trace.json",
        .raw = answer->raw,
    };
    if (!rename_to_free_name(arena, folder, answer->file, control, kept)) {
        error_from_errno(error, format(arena, "move the result of %s", who), path);
        error_help(error, "copy it from there yourself");
        return false;
    }
    unlinkat(home, answer->id, AT_REMOVEDIR);
    return true;
}

bool kept_take(Arena *arena, const Control *control, const Process *process, Kept *kept,
               Error *error) {
    return take(arena, control, process, &process->status.answer, kept, error);
}

/** Keeps what a process wrote for earlier captures. False if some of it is still in its folder. */
static bool keep_leftovers(Arena *arena, const Control *control, const Process *process,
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
        Kept kept;
        Error error;
        if (answer->state != STATE_DONE || take(arena, control, process, answer, &kept, &error)) {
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
static bool is_abandoned(const Control *control, const char *name) {
    struct stat info;
    return str_starts(str(name), ".new-") &&
           fstatat(control->fd, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
           info.st_mtime < time(NULL) - SECONDS_TO_MAKE_A_FOLDER;
}

void kept_tidy(Arena *arena, const Control *control, const Processes *processes, Strings *notes) {
    // What cannot be removed or listed does no harm, and the next capture tries again.
    VEC_EACH (process, processes->all) {
        // One that is silent and has lost its lock may only be stopped.
        bool may_live =
            (*process)->alive || ((*process)->fate == FATE_SILENT && (*process)->lacks_lock);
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
