#include "trace/analyse/check.h"

#include "fs/file.h"
#include "fs/path.h"
#include "fs/walk.h"
#include "trace/stream.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#define EXPORT_PREFIX ".patch-executor-export-"

enum { FILES_KEPT = 5 };

typedef struct {
    ChromeReader *reader;
    CheckProgress *progress;
    size_t total;
    Error *error;
} Feed;

static bool feed_reader(void *context, char *bytes, size_t len) {
    Feed *feed = context;
    feed->progress(feed->total += len);
    return chrome_feed(feed->reader, bytes, len, feed->error);
}

static bool read_trace(const char *path, Feed feed) {
    AUTO_FD fd = same(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    switch (fd < 0 ? STREAM_UNREADABLE : stream_read(fd, feed_reader, &feed)) {
    case STREAM_WHOLE:
        return chrome_finish(feed.reader, feed.error);
    case STREAM_UNREADABLE:
        return FAIL_ERRNO(feed.error, "read the file", path);
    case STREAM_CUT_SHORT:
        return chrome_fail_cut_short(feed.error);
    case STREAM_DAMAGED:
        return chrome_fail_damaged(feed.total, feed.error);
    default:
        return false;
    }
}

static int64_t rank_in_name(Str name) {
    for (size_t at = 0; (at = str_find(name, at, str("rank"))) != NOT_FOUND; at++) {
        Str rest = str_from(name, at + strlen("rank"));
        int64_t rank;
        str_take(&rest, "-");
        if (str_take_number(&rest, &rank)) {
            return rank;
        }
    }
    return UNKNOWN;
}

static TraceCheck check_file(Arena *arena, const char *path, CheckProgress *progress) {
    AUTO_ARENA scratch = {0};
    TraceCheck check = {path};
    ChromeSummary *summary = &check.summary;
    ChromeReader *reader = chrome_open(&scratch, summary);
    check.ok = check.whole = read_trace(path, (Feed){reader, progress, 0, &check.error});
    chrome_close(reader);
    if (check.ok && !summary->frames) {
        check.ok = FAIL(&check.error,
                        "patch with with-stack and capture again; with_modules alone gives none",
                        "the trace has no Python frames: it was taken with no stacks");
    }
    error_in_file(&check.error, path);
    summary->rank = summary->rank == UNKNOWN ? rank_in_name(str(path_name(path))) : summary->rank;

    ChromeSummary whole = *summary;
    summary->files = (__typeof__(summary->files)){0};
    for (size_t i = 0; i < whole.files.count && i < FILES_KEPT; i++) {
        SourceFile source = whole.files.items[i];
        VEC_PUSH(arena, summary->files,
                 (SourceFile){str_copy(arena, str(source.file)), source.frames});
    }
    return check;
}

typedef struct {
    pthread_mutex_t lock;
    Arena *arena;
    Strings paths;
    Error *error;
    bool failed;
} Listing;

static bool may_be_trace(const char *name) {
    return name[0] != '.' && (str_ends(str(name), ".json") || str_ends(str(name), ".gz"));
}

static void add_path(void *context, const char *path) {
    Listing *listing = context;
    pthread_mutex_lock(&listing->lock);
    VEC_PUSH(listing->arena, listing->paths, str_copy(listing->arena, str(path)));
    pthread_mutex_unlock(&listing->lock);
}

static void keep_error(void *context, const Error *error) {
    Listing *listing = context;
    pthread_mutex_lock(&listing->lock);
    *listing->error = *error;
    listing->failed = true;
    pthread_mutex_unlock(&listing->lock);
}

/** Adds a failure for each temporary folder that the window recipe left when it was killed. */
static void add_unfinished_exports(Arena *arena, const char *folder, TraceChecks *checks) {
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        if (str_starts(str(entry->d_name), EXPORT_PREFIX)) {
            TraceCheck check = {.path = path_join(arena, folder, entry->d_name),
                                .summary = {.rank = UNKNOWN, .world_size = UNKNOWN}};
            check.ok =
                FAIL_IN(&check.error, check.path,
                        "unless the process is still writing, capture again and delete this folder",
                        "this is an export that did not finish");
            VEC_PUSH(arena, *checks, check);
        }
    }
    if (listing) {
        closedir(listing);
    }
}

bool check_path(Arena *arena, const char *path, CheckProgress *progress, TraceChecks *checks,
                Error *error) {
    if (!path_is_folder(path)) {
        VEC_PUSH(arena, *checks, check_file(arena, path, progress));
        return true;
    }
    Listing listing = {PTHREAD_MUTEX_INITIALIZER, arena, .error = error};
    walk((Strings){&path, 1},
         &(Visitor){
             .wants = may_be_trace, .visit = add_path, .warn = keep_error, .context = &listing});
    strings_sort(&listing.paths);
    size_t before = checks->count;
    add_unfinished_exports(arena, path, checks);
    VEC_EACH (file, listing.paths) {
        if (str_contains(str(*file + strlen(path)), EXPORT_PREFIX)) {
            continue;
        }
        TraceCheck check = check_file(arena, *file, progress);
        // Profilers leave other files beside their traces, but one named like a trace must be one.
        if (!check.summary.is_other || check.summary.rank != UNKNOWN ||
            str_contains(str(path_name(*file)), "trace")) {
            VEC_PUSH(arena, *checks, check);
        }
    }
    return !listing.failed &&
           (checks->count > before ||
            FAIL_IN(error, path, "check that the capture ran, and where it wrote",
                    "there is no trace (*.json or *.gz) in this folder"));
}

bool check_ranks(Arena *arena, TraceChecks checks, Ranks wanted, Error *error) {
    Ranks found = {0};
    size_t unknown = 0;
    int64_t world_size = UNKNOWN;
    VEC_EACH (check, checks) {
        unknown += check->summary.rank == UNKNOWN;
        if (check->summary.rank != UNKNOWN) {
            VEC_PUSH(arena, found.numbers, check->summary.rank);
        }
        world_size =
            check->summary.world_size > world_size ? check->summary.world_size : world_size;
    }
    ranks_normalize(&found);
    // Where no trace tells the world's size, all ranks are those up to the highest.
    int64_t count = (int64_t)found.numbers.count;
    bool complete = count && *VEC_LAST(found.numbers) == count - 1 && count >= world_size;
    bool lone = checks.count == 1 && unknown &&
                (wanted.numbers.count == 1 || (wanted.all && world_size <= 1));
    if (lone || (!unknown && (wanted.all ? complete : ranks_equal(found, wanted)))) {
        return true;
    }
    return FAIL(error, "check the ranks that the patch was made for, and each rank's log",
                "expected ranks %s%s, but found %s%s", ranks_format(arena, wanted),
                wanted.all && world_size > 0 ? format(arena, " (%lld)", (long long)world_size) : "",
                count ? ranks_format(arena, found) : "none",
                unknown ? format(arena, ", and %zu of unknown rank", unknown) : "");
}
